"""The description of what is on screen, as plain data. Needs only NumPy and the standard library."""
