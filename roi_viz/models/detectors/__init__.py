"""The networks of two-stage detectors. `roi_viz.detection` holds the arithmetic between them."""
