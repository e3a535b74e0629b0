"""Annotation files, behind `loading.load_boxes`."""
