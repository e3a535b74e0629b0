"""How detector settings treat the boxes of a dataset, and which settings to choose."""
