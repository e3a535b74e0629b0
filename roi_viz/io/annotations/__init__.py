"""Annotation files: one reader a format, behind `loading.load_boxes`."""
