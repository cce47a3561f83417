"""A page to translate on, and its endpoint."""
