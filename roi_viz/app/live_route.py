"""The route `roi-viz/live`. It answers the frame requests that a session can also carry, in a third of the time."""

from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from roi_viz import limits
from roi_viz.app.frames import parse_frame_request
from roi_viz.app.server import find_server
from roi_viz.errors import InputError

NO_SESSION_STATUS = 409


def create_live_route() -> Route:
    """Return the route, under any path prefix. `HEAD` with the header `X-Token` tells a tab whether it can use it."""
    return Route(
        "/{prefix:path}roi-viz/live",
        _answer_request,
        methods=["HEAD", "POST"],
        max_body_size=limits.MAX_FRAME_REQUEST_BYTES,
    )


async def _answer_request(request: Request) -> Response:
    # Only a tab with a session is served. It has passed the session's checks, and this replica holds its uploads.
    server = find_server(request.url.path)
    visitors = server.services.visitors
    if request.method == "HEAD":
        return Response(
            status_code=204 if visitors.has_session(request.headers.get("x-token", "")) else NO_SESSION_STATUS
        )
    try:
        frame_request = parse_frame_request(await request.body())
        if not visitors.has_session(frame_request.token):
            return PlainTextResponse("This token has no open session.", NO_SESSION_STATUS)
        with visitors.open_request(frame_request.token) as visitor:
            body = await server.frames.answer_request(frame_request, visitor)
    except InputError as error:
        return PlainTextResponse(str(error).encode(errors="replace"), 400)
    except ClientDisconnect:
        return PlainTextResponse("The request was not completed.", 408)
    return Response(
        body, headers={"X-Pace-Ms": str(server.frames.compute_pace_ms(visitor))}, media_type="application/json"
    )
