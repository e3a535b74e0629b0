"""The server in this process, without Streamlit, and a client that does what the viewer and the script do."""

import io
from contextlib import ExitStack, asynccontextmanager

import numpy as np
import pytest
from PIL import Image
from starlette.applications import Starlette
from starlette.testclient import TestClient

from roi_viz.app.client_session import ClientSession
from roi_viz.app.live_route import create_live_route
from roi_viz.app.options import ServerOptions
from roi_viz.app.server import SERVERS, Server
from roi_viz.resolvers.base import UploadedData
from scripts.harness import wait_until


def encode_png(seed, size=(96, 128)):
    file = io.BytesIO()
    Image.fromarray(np.random.default_rng(seed).integers(256, size=(*size, 3), dtype=np.uint8)).save(file, "png")
    return file.getvalue()


class TabClient:
    def __init__(self, client, server, token):
        self.client, self.token, self.query = client, token, "image=scene&backbone=vgg16&resize=none"
        self.session = ClientSession(server, token=token)
        self._close_session = server.open_session(token)

    def close_session(self):
        self._close_session()
        self.client.head("/roi-viz/live")  # returns after the event loop has closed it

    def send_message(self, **message):
        """Return the reply to a request over the session."""
        self.session.replies = {}
        self.session.answer_requests({"id": message})
        return self.session.replies["id"]

    def request_frame(self, **fields):
        response = self.client.post("/roi-viz/live", json={"token": self.token, "query": self.query, **fields})
        assert response.status_code == 200, response.text
        if not fields.get("is_preview"):
            self.query = response.json()["query"]
        return response.json()

    def wait_for_frame(self, **fields):
        """Send one action, and poll as the viewer does until nothing is pending."""
        self.request_frame(**fields)
        return wait_until(lambda: not (frame := self.request_frame(should_wait=True))["is_pending"] and frame)

    def store_upload(self, content, name="image.png", kind="image"):
        return self.session.store_upload(kind, [UploadedData(name, content)])

    def attach_upload(self, content, name="image.png", kind="image"):
        upload_id = self.store_upload(content, name, kind)
        self.wait_for_frame(attached_upload=upload_id)
        return upload_id

    def request_image(self, key, size=(96, 128), area=None):
        return self.send_message(image={"key": key, "size": size, "area": area})

    def build_export(self, name, query):
        self.session.query = query
        return self.session.build_export(name)


@pytest.fixture
def start_server(monkeypatch):
    """Return a function that starts a server, and returns its services and a function that opens a tab by token."""
    with ExitStack() as stack:

        def start_services(**options):
            server = Server(ServerOptions(**options))
            monkeypatch.setitem(SERVERS, "", server)

            @asynccontextmanager
            async def run_lifespan(_app):
                async with server.run_services():
                    yield

            app = Starlette(routes=[create_live_route()], lifespan=run_lifespan)
            client = stack.enter_context(TestClient(app, "http://localhost"))
            return server.services, lambda token: TabClient(client, server, token)

        yield start_services
