"""Word vectors, their mapping into one space, and the lexicon that it gives."""
