"""Computes the inputs that pages request. Each module registers the requests of one domain with `compute_input`."""
