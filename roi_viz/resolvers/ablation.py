"""Resolves `AblationRequest`."""

from roi_viz import limits
from roi_viz.analysis.ablation_experiment import compute_ablation
from roi_viz.analysis.ablation_results import AblationResult
from roi_viz.pages.quantization.requests import AblationRequest
from roi_viz.resolvers.base import ResolverContext, compute_input, estimate_peak_bytes


@compute_input.register
def resolve_ablation(request: AblationRequest, context: ResolverContext) -> AblationResult:
    return compute_ablation(request.settings, context.runtime, context.report_progress)


@estimate_peak_bytes.register
def estimate_ablation_bytes(request: AblationRequest, context: ResolverContext) -> int:
    """The heads' training matrices, and with trained features also three networks and their maps."""
    return (450 if request.settings.is_trained else 128) * limits.MB
