"""The page on which a user keeps, edits or drops the cases that `coverage` proposes."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from aiohttp import web
from pydantic import BaseModel, TypeAdapter, ValidationError

from steelyard import loopback
from steelyard.case_tools.coverage import Coverage
from steelyard.case_tools.target import Target
from steelyard.case_tools.unique import UniqueCases
from steelyard.core.case import Case, as_text
from steelyard.core.errors import SteelyardError
from steelyard.files.json import BadJson, parse_json

_FILES = {"": "index.html", "review.css": "review.css", "review.js": "review.js"}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_SOURCES = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:"


class _Kept(BaseModel):
    """A proposal as the user left it."""

    number: int
    input: str
    expected: str
    tags: str


class Review:
    def __init__(self, coverage: Coverage, target: Target) -> None:
        self._coverage = coverage
        self.target = target
        self._examples = dict(enumerate(example for gap in coverage.gaps for example in gap.examples))
        self._saved: dict[int, dict[str, Any]] = {}
        self.added: list[Case] = []

    def view(self) -> dict[str, Any]:
        return self._coverage.to_json() | {"file": self.target.path.name, "saved": self._saved}

    def save(self, kept: list[_Kept]) -> int:
        """Add them all or none, and return how many were new. The file is read again, since it may have been edited."""
        target = Target(self.target.loaded, self.target.path)
        unique = UniqueCases(target)
        for each in kept:
            unique.offer(self._fields(each))
        self.added += target.add(unique.kept)
        self._saved |= {each.number: each.model_dump() for each in kept}
        return len(unique.kept)

    def _fields(self, kept: _Kept) -> dict[str, Any]:
        if (example := self._examples.get(kept.number)) is None or not kept.input.strip():
            raise SteelyardError("A kept case has no question.")
        try:
            asked = kept.input if isinstance(example.input, str) else parse_json(kept.input)
        except BadJson as error:
            raise SteelyardError(f"The input that was {as_text(example.input)[:40]}... {error}") from None
        tags = list(dict.fromkeys(filter(None, map(str.strip, kept.tags.split(",")))))
        return {"id": example.id, "input": asked, "expected": kept.expected.strip() or None, "tags": tags}


async def serve(review: Review, port: int, ready: Callable[[str], None]) -> None:
    """Serve the page until it is cancelled. `ready` is told its address."""

    async def file(request: web.Request) -> web.Response:
        path = Path(__file__).with_name("page") / _FILES[request.path.rpartition("/")[2]]
        return web.Response(text=path.read_text(encoding="utf-8"), content_type=_TYPES[path.suffix])

    async def view(_: web.Request) -> web.Response:
        return web.json_response(review.view())

    async def save(request: web.Request) -> web.Response:
        try:
            return web.json_response(
                {"added": review.save(TypeAdapter(list[_Kept]).validate_json(await request.read()))}
            )
        except ValidationError:
            return web.json_response({"error": "The page sent something other than a list of cases."}, status=400)
        except SteelyardError as error:
            return web.json_response({"error": str(error)}, status=400)

    routes = [*(web.get(f"/{name}", file) for name in _FILES), web.get("/view", view), web.post("/save", save)]
    await loopback.serve(routes, port, ready, command="steelyard coverage --review", sources=_SOURCES)
