"""A Streamlit session without the browser. It speaks Streamlit's protocol, as far as the viewer and an uploader do."""

import asyncio
import json
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ClientState_pb2 import ClientState
from streamlit.proto.Common_pb2 import FileURLs, FileURLsRequest
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.WidgetStates_pb2 import WidgetState
from websockets.asyncio.client import ClientConnection, connect

# This client sends no cookies.
SERVER_ARGUMENTS = ("--server.enableXsrfProtection", "false")
RETRY_INTERVAL_SECONDS = 5


class StreamlitSession:
    def __init__(self, token: str) -> None:
        self._inbox: dict[str, Any] = {"token": token, "requests": {}}
        self._link: dict[str, Any] = {"revision": 0}
        self._data: dict[str, Any] = {}
        self._uploader_ids: dict[str, str] = {}
        self._file_urls: list[FileURLs] = []
        self._session_id = self._viewer_id = self._link_id = self._fragment_id = ""
        self._has_changed = asyncio.Event()
        self._connection: ClientConnection
        self._reader: asyncio.Task[None]

    async def open_session(self, port: int) -> None:
        self._connection = await connect(f"ws://127.0.0.1:{port}/_stcore/stream", proxy=None, max_size=None)
        self._reader = asyncio.create_task(self._read_messages())
        await self._request_run()
        await self._wait_until(lambda: self._viewer_id)
        await self._request_run(self._fragment_id)
        await self._wait_until(lambda: self._data["has_token"])

    async def close_session(self) -> None:
        self._reader.cancel()
        await self._connection.close()

    async def send_link(self, query: str) -> None:
        """Make the script redraw its widgets, as the viewer does after each action."""
        self._link |= {"query": query, "revision": self._link["revision"] + 1}
        await self._request_run()

    async def send_request(self, message: dict[str, Any]) -> dict[str, Any]:
        self._inbox["requests"][request_id := secrets.token_hex(4)] = message
        await self._request_run(self._fragment_id)
        reply: dict[str, Any] = await self._wait_until(lambda: self._data["replies"].get(request_id))
        del self._inbox["requests"][request_id]
        return reply

    async def request_file_urls(self, name: str) -> FileURLs:
        request = FileURLsRequest(request_id=name, file_names=[name], session_id=self._session_id)
        while not self._file_urls:  # as in `frontend/streamlit/uploader.js`
            await self._connection.send(BackMsg(file_urls_request=request).SerializeToString())
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wait_until(lambda: self._file_urls), RETRY_INTERVAL_SECONDS)
        return self._file_urls.pop()

    async def submit_file(self, kind: str, name: str, urls: FileURLs) -> str:
        """Give the uploader of `kind` a file that was sent to `urls`, and return its upload id."""
        uploader = WidgetState(id=await self._wait_until(lambda: self._uploader_ids.get(f"upload-{kind}")))
        uploader.file_uploader_state_value.uploaded_file_info.add(name=name, file_id=urls.file_id, file_urls=urls)
        await self._request_run("", uploader)
        ((event_id, event),) = (await self._wait_until(lambda: self._data["events"])).items()
        self._link["received_event_ids"] = [event_id]
        if "error" in event:
            raise RuntimeError(event["error"])
        return str(event["upload_id"])

    async def _request_run(self, fragment_id: str = "", *widgets: WidgetState) -> None:
        message = BackMsg(rerun_script=ClientState(fragment_id=fragment_id))
        if self._viewer_id:
            viewer = WidgetState(id=self._viewer_id, json_value=json.dumps({"inbox": self._inbox}))
            link = WidgetState(id=self._link_id, json_value=json.dumps({"link": self._link}))
            message.rerun_script.widget_states.widgets.extend([viewer, link, *widgets])
        await self._connection.send(message.SerializeToString())

    async def _wait_until(self, get_value: Callable[[], Any]) -> Any:
        while not (value := get_value()):
            self._has_changed.clear()
            await self._has_changed.wait()
        return value

    async def _read_messages(self) -> None:
        async for content in self._connection:
            assert isinstance(content, bytes)
            message = ForwardMsg.FromString(content)
            element = message.delta.new_element
            self._session_id = message.new_session.initialize.session_id or self._session_id
            self._file_urls += message.file_urls_response.file_urls
            if message.delta.fragment_id and element.HasField("bidi_component"):
                self._viewer_id, self._fragment_id = element.bidi_component.id, message.delta.fragment_id
                self._data = json.loads(element.bidi_component.json)
            elif element.bidi_component.id.endswith("roi-link"):
                self._link_id = element.bidi_component.id
            elif element.HasField("file_uploader"):
                self._uploader_ids[element.file_uploader.id.split("-", 2)[2]] = element.file_uploader.id
            self._has_changed.set()
