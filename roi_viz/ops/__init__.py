"""Box -> plan -> pooled values, gradients and quantization error. NumPy and SciPy only."""
