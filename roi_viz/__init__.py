"""See how a detector turns a box on an image into a fixed-size feature."""

import os

import lazy_loader

__version__ = "0.2.0"

# ONNX Runtime writes a device id and starts uploading events on import, unless this is set before.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# The names in __init__.pyi load on first use, so `rv.roi_pool` does not import pandas or ONNX Runtime.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
