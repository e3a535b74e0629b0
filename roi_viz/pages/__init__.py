"""The pages: pure functions from a state and its inputs to a scene. Needs only NumPy and the standard library."""
