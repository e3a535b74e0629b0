"""Builds frames without a server or a browser."""

from roi_viz.export.snapshot import BlockingSource
from roi_viz.pages.frames import build_frame, build_query_chrome
from roi_viz.pages.inputs import Inputs
from roi_viz.pages.protocol import FrameRequest
from roi_viz.scene.blocks import Group, Text, iterate_blocks
from roi_viz.scene.text import flatten_text
from tests.export.exporting import CONTEXT, ENVIRONMENT

STANDARD_QUERY = "image=scene&backbone=vgg16&method=roi_pool&grid=7x7"


def request_frame(query, environment=ENVIRONMENT, **fields):
    return build_frame(FrameRequest(query, **fields), BlockingSource(CONTEXT, environment)).frame


class PendingSource:
    environment = ENVIRONMENT

    def get_inputs(self, requests):
        return Inputs(ENVIRONMENT, progress=dict.fromkeys(requests, 0))


def request_chrome(query, language="en"):
    """Return the chrome of a state without computing its inputs."""
    return build_query_chrome(query, PendingSource(), language)


def index_blocks(frame):
    """Return the blocks of the body, the lesson's card and the toolbar, by id."""
    roots = [frame.body, frame.lesson_card, frame.chrome and frame.chrome.toolbar]
    return {block.id: block for block in iterate_blocks(Group("column", list(filter(None, roots))))}


def read_text(group):
    texts = (block for block in iterate_blocks(group) if isinstance(block, Text))
    return " ".join(flatten_text(paragraph.text) for block in texts for paragraph in block.paragraphs)
