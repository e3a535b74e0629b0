"""The sub-commands of `roi-viz`, one module each."""
