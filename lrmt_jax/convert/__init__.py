"""Other toolkits' checkpoints."""
