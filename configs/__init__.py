"""One config for each system. They are installed as `lrmt_jax.configs`."""
