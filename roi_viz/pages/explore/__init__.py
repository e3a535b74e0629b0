"""The Explore page: one box on the image, on the feature map, pooled and classified."""
