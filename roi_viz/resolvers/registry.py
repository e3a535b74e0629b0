"""The modules that register resolvers."""

from importlib import import_module

from roi_viz.resolvers.base import compute_input

RESOLVER_MODULES = (
    "images",
    "features",
    "user_model",
    "pipeline",
    "receptive_field",
    "detectors",
    "quantization",
    "ablation",
    "annotations",
    "diagnosis",
)


def register_resolvers(request_type: type | None = None) -> None:
    """Import the resolver modules in order, until `compute_input` can dispatch `request_type`, or all of them.

    Stopping early spares the first screen the import of pandas and SciPy.
    """
    for name in RESOLVER_MODULES:
        if request_type in compute_input.registry:
            return
        import_module(f"{__package__}.{name}")
