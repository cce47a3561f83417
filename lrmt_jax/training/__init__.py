"""The training step, its optimisers and the loop around it."""
