"""Runs the exporters without a server."""

from functools import cache

from roi_viz.export.registry import EXPORTERS
from roi_viz.i18n import use_language
from roi_viz.io.sample_catalog import SAMPLES
from roi_viz.models.runtime import ModelRuntime
from roi_viz.pages.frames import get_state_language, read_state
from roi_viz.pages.inputs import Environment, SampleInfo
from roi_viz.resolvers.base import compute_input
from roi_viz.resolvers.registry import register_resolvers

ENVIRONMENT = Environment({key: SampleInfo(each.title, each.size, each.box) for key, each in SAMPLES.items()})
# A small image that is not enlarged keeps the backbone quick.
CAT_QUERY = "image=cat&resize=none&backbone=zf"


class LocalContext:
    runtime = ModelRuntime()
    user_model = image_directory = None

    @cache  # noqa: B019  (there is one instance)
    def resolve_input(self, request):
        register_resolvers(type(request))
        return compute_input(request, self)

    def report_progress(self, fraction):
        assert 0 <= fraction <= 1


CONTEXT = LocalContext()


def parse_state(query):
    state, errors = read_state(query, ENVIRONMENT)
    assert list(map(str, errors)) == []
    return state


def export_file(name, query):
    state = parse_state(query)
    with use_language(get_state_language(state, "en")):
        return EXPORTERS[name].build(state, CONTEXT, ENVIRONMENT)
