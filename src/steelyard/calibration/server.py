"""The labelling page's server, which shows outputs only as text."""

from collections.abc import Callable
from pathlib import Path

from aiohttp import web

from steelyard import loopback
from steelyard.calibration.label_queue import LabelQueue

_FILES = {"": "index.html", "label.css": "label.css", "label.js": "label.js"}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_LABELS: dict[str, bool | tuple[bool, bool] | None] = {
    "pass": True,
    "fail": False,
    "skip": None,
    "first": (True, False),
    "second": (False, True),
}
"""By action. Of a pair, `first` and `second` name the only output that passes."""
_SOURCES = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; frame-src blob:"


async def serve(queue: LabelQueue, port: int, ready: Callable[[str], None]) -> None:
    """Until it is cancelled. `ready` is told the page's address."""
    await loopback.serve(_routes(queue), port, ready, command="steelyard label", sources=_SOURCES)


def _routes(queue: LabelQueue) -> list[web.RouteDef]:
    async def file(request: web.Request) -> web.Response:
        path = Path(__file__).with_name("page") / _FILES[request.path.rpartition("/")[2]]
        return web.Response(text=path.read_text(encoding="utf-8"), content_type=_TYPES[path.suffix])

    async def view(request: web.Request) -> web.Response:
        return web.json_response(queue.view(drawn=request.query.get("key")))

    async def act(request: web.Request) -> web.Response:
        action, note = request.match_info["action"], await request.text()
        # A second tab may be behind, and its label is then about another output than the one in view.
        if request.query.get("key") != (queue.current or ""):
            return web.json_response(queue.view() | {"error": "Not saved: another tab had moved on."}, status=409)
        if action == "undo":
            queue.undo()
        elif queue.current:
            queue.answer(_LABELS[action], note, request.query.get("kind", ""))
        return web.json_response(queue.view())

    files = [web.get(f"/{name}", file) for name in _FILES]
    return [*files, web.get("/view", view), web.post(f"/{{action:{'|'.join([*_LABELS, 'undo'])}}}", act)]
