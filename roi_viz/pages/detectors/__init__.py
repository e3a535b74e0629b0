"""The Detectors page: one box through each member of the R-CNN family."""
