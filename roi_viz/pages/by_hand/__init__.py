"""By hand: forward and backward on a small matrix, and practice problems."""
