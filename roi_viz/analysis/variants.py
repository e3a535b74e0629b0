"""The methods and strides that comparisons offer."""

from roi_viz.ops.methods import METHODS, Method, get_method, set_options

# RoIAlign's options change its result as much as another method does, so they have names of their own.
VARIANTS = {
    **METHODS,
    "roi_align_aligned": get_method("roi_align", aligned=True),
    "roi_align_max": get_method("roi_align", aligned=True, mode="max"),
    "roi_align_onnx_max": get_method("roi_align", aligned=True, mode="onnx_max"),
}
STRIDES = (4, 8, 16, 32)


def get_variant(name: str, sampling_ratio: int = -1) -> Method:
    """Return `VARIANTS[name]`, with `sampling_ratio` set if the method has that option."""
    method = VARIANTS[name]
    return set_options(method, {"sampling_ratio": sampling_ratio}) if "sampling_ratio" in method.options else method
