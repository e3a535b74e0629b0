"""The exporters of the Audit tab."""

from roi_viz.analysis.audit.records import AuditOverview, Comparison
from roi_viz.errors import InputError
from roi_viz.export.audit_report import render_html_report
from roi_viz.pages.inputs import Environment
from roi_viz.pages.quantization import datasets
from roi_viz.pages.quantization.datasets import AuditRequest, CropsRequest, PerBoxTableRequest
from roi_viz.pages.state import AppState
from roi_viz.resolvers.annotations import resolve_box_set
from roi_viz.resolvers.base import ResolverContext


def export_per_box_table(state: AppState, context: ResolverContext, environment: Environment) -> bytes:
    return context.resolve_input(PerBoxTableRequest(_get_request(state, environment)))


def export_report(state: AppState, context: ResolverContext, environment: Environment) -> bytes:
    request = _get_request(state, environment)
    resolve_box_set(request.boxes, context)
    overview = context.resolve_input(request)
    comparison = context.resolve_input(datasets.get_comparison_request(request))
    assert isinstance(overview, AuditOverview) and isinstance(comparison, Comparison)  # the boxes were read
    names = [environment.uploads[upload_id].name for upload_id in request.boxes.dataset_ids]
    crops = context.resolve_input(CropsRequest(request))
    return render_html_report(names or [state[datasets.DATASET]], overview, comparison, crops).encode()


def _get_request(state: AppState, environment: Environment) -> AuditRequest:
    if request := datasets.get_audit_request(state, environment):
        return request
    raise InputError("Upload annotation files to audit them. A link does not hold them.")
