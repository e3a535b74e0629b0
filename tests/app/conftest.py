"""The server in this process, without Streamlit, and a client that sends what the viewer sends."""

import io
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass

import numpy as np
import pytest
from PIL import Image
from starlette.applications import Starlette
from starlette.testclient import TestClient

from roi_viz.app.options import ServerOptions
from roi_viz.app.server import Server
from scripts.harness import wait_until


def encode_png(seed, size=(96, 128)):
    file = io.BytesIO()
    Image.fromarray(np.random.default_rng(seed).integers(256, size=(*size, 3), dtype=np.uint8)).save(file, "png")
    return file.getvalue()


@dataclass
class TabClient:
    client: TestClient
    token: str
    query: str = "image=scene&backbone=vgg16&resize=none"

    def post_route(self, path, **arguments):
        return self.client.post(f"/roi-viz/{path}", params={"token": self.token}, **arguments)

    def request_frame(self, **fields):
        response = self.post_route("live", json={"token": self.token, "query": self.query, **fields})
        assert response.status_code == 200, response.text
        if not fields.get("is_preview"):
            self.query = response.json()["query"]
        return response.json()

    def wait_for_frame(self, **fields):
        """Send one action, and poll as the viewer does until nothing is pending."""
        self.request_frame(**fields)
        return wait_until(lambda: not (frame := self.request_frame(should_wait=True))["is_pending"] and frame)

    def post_upload(self, content, name="image.png", kind="image"):
        return self.post_route(f"upload/{kind}", files=[("files", (name, content))])

    def attach_upload(self, content, name="image.png", kind="image"):
        upload_id = self.post_upload(content, name, kind).json()["upload_id"]
        self.wait_for_frame(attached_upload=upload_id)
        return upload_id

    def get_image(self, key):
        return self.client.get("/roi-viz/image", params={"token": self.token, "key": key})


@pytest.fixture
def start_server():
    """Return a function that starts a server, and returns its services and a function that opens a tab by token."""
    with ExitStack() as stack:

        def start_services(**options):
            server = Server(ServerOptions(**options))

            @asynccontextmanager
            async def run_lifespan(_app):
                async with server.run_services():
                    yield

            client = stack.enter_context(
                TestClient(server.wrap_app(Starlette(lifespan=run_lifespan)), "http://localhost")
            )
            return server.services, lambda token: TabClient(client, token)

        yield start_services
