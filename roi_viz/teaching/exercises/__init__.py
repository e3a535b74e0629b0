"""Practice problems: their generators, the readers of their answers, and the score."""
