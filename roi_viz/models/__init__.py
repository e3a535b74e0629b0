"""Layer descriptions -> geometry, and -> feature maps."""
