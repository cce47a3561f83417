"""Several systems as one: merged n-best lists, their features, and the weights that rank them."""
