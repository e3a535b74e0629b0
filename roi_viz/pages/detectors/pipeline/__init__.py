"""The tab that follows an image through a two-stage detector, one stage at a time."""
