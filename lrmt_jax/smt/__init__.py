"""Phrase-based translation, supervised and unsupervised. Only `induction` imports JAX."""
