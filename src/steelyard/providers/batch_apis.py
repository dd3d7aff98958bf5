"""OpenAI's and Anthropic's batch APIs: how each takes requests, tells of its progress and gives back replies."""

import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar
from urllib.parse import quote

from steelyard.core.errors import SampleError
from steelyard.formats.parts import dig
from steelyard.providers.protocols import Json
from steelyard.providers.served import ServedModel
from steelyard.providers.transport import Response
from steelyard.store.batches import Batch

_CLOCKS_DIFFER = 3600  # seconds, at most, between our clock and the provider's
_ANTHROPIC_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
}


class NotFoundError(SampleError):
    """The provider has no such batch or file, or no batches at all."""


@dataclass(frozen=True)
class Status:
    ended: bool
    done: int
    results: Sequence[str]
    """The paths to download the replies from."""
    cancelled: bool = False
    refusal: str | None = None
    """Why the provider ran none of it."""


class BatchApi(ABC):
    path: ClassVar[str]
    most_requests: ClassVar[int]
    most_bytes: ClassVar[int]
    _next_page: ClassVar[str]

    def __init__(self, model: ServedModel) -> None:
        self._model = model

    @abstractmethod
    def line(self, id: str, path: str, body: Json) -> Json:
        """One request of a batch. `path` is where it would be sent by itself."""

    async def upload(self, batch: Batch, lines: Sequence[bytes]) -> str | None:
        """The id of the file that holds the requests, if the provider needs one."""
        return None

    @abstractmethod
    async def create(self, batch: Batch, path: str, lines: Sequence[bytes]) -> str:
        """Start the batch, and return its id. From here on it is paid for."""

    @abstractmethod
    async def status(self, id: str) -> Status: ...

    @abstractmethod
    async def remove(self, batch: Batch) -> None:
        """Delete the requests and the replies that the provider holds."""

    @abstractmethod
    def _reply(self, line: object) -> tuple[int, object] | None:
        """The status and body that the request would have got by itself. None if it was never answered."""

    @abstractmethod
    def _created(self, listed: Json) -> float: ...

    @abstractmethod
    def _could_be(self, listed: Json, batch: Batch) -> bool: ...

    async def find(self, batch: Batch) -> list[str]:
        """The ids that a batch may have been given, if the answer to `create` never arrived. The likeliest is first."""
        found = [listed async for listed in self._since(batch.sent - _CLOCKS_DIFFER) if self._could_be(listed, batch)]
        return [each["id"] for each in sorted(found, key=lambda each: abs(self._created(each) - batch.sent))]

    async def replies(self, status: Status) -> dict[str, Response]:
        """By the id of the request. A line that cannot be read counts as no reply."""
        replies = {}
        for path in status.results:
            for text in (await self._send("GET", path)).body.splitlines():
                with suppress(ValueError, RecursionError):
                    if reply := self._reply(line := json.loads(text)):
                        body = json.dumps(reply[1]).encode()
                        replies[str(dig(line, "custom_id"))] = Response(reply[0], {}, "application/json", None, body)
        return replies

    def path_of(self, id: str) -> str:
        return f"{self.path}/{quote(id, '')}"

    async def _since(self, time: float) -> AsyncIterator[Json]:
        """The account's batches, from the newest back to the page that reaches this time."""
        query = {"limit": "100"}
        while listed := (page := await self._object("GET", self.path, "data", query=query))["data"]:
            for each in listed:
                yield each
            if not page.get("has_more") or self._created(listed[-1]) < time:
                return
            query[self._next_page] = listed[-1]["id"]

    async def _object(self, method: str, path: str, field: str, body: bytes | None = None, **options: Any) -> Json:
        """The JSON object that the provider answers with, which must have this field."""
        response = await self._send(method, path, body, **options)
        with suppress(ValueError):
            if dig(found := json.loads(response.body), field) is not None:
                return dict(found)
        raise SampleError(f"the answer to {method} {path} has no `{field}`")

    async def _send(self, method: str, path: str, body: bytes | None = None, **options: Any) -> Response:
        response = await self._model.send(method, path, body, any_size=True, **options)
        if response.status in (404, 405):
            raise NotFoundError(f"{method} {path} was answered with HTTP {response.status}")
        if response.status >= 300:
            raise self._model.failure(response)
        return response


class OpenAiBatches(BatchApi):
    path, most_requests, most_bytes, _next_page = "/batches", 50_000, 200_000_000, "after"

    def line(self, id: str, path: str, body: Json) -> Json:
        return {"custom_id": id, "method": "POST", "url": f"/v1{path}", "body": body}

    async def upload(self, batch: Batch, lines: Sequence[bytes]) -> str:
        boundary = f"steelyard-{batch.token}"  # it cannot begin a line of JSON
        field = f"--{boundary}\r\nContent-Disposition: form-data; name="
        head = f'{field}"purpose"\r\n\r\nbatch\r\n{field}"file"; filename="{_file_name(batch)}"\r\n'
        head += "Content-Type: application/octet-stream\r\n\r\n"
        form = b"".join([head.encode(), b"\n".join(lines), f"\n\r\n--{boundary}--\r\n".encode()])
        content_type = f"multipart/form-data; boundary={boundary}"
        return str((await self._object("POST", "/files", "id", form, content_type=content_type))["id"])

    async def create(self, batch: Batch, path: str, lines: Sequence[bytes]) -> str:
        body = {"input_file_id": batch.file, "endpoint": f"/v1{path}", "completion_window": "24h"}
        return str((await self._object("POST", self.path, "id", json.dumps(body).encode()))["id"])

    async def status(self, id: str) -> Status:
        found = await self._object("GET", self.path_of(id), "status")
        reasons = dict.fromkeys(str(dig(error, "message")) for error in dig(found, "errors", "data") or ())
        return Status(
            ended=found["status"] in ("completed", "failed", "expired", "cancelled"),
            done=sum(dig(found, "request_counts", name) or 0 for name in ("completed", "failed")),
            results=[
                f"{_file(found[name])}/content" for name in ("output_file_id", "error_file_id") if found.get(name)
            ],
            cancelled=found["status"] == "cancelled",
            refusal=(" ".join(reasons) or "It gave no reason.") if found["status"] == "failed" else None,
        )

    async def remove(self, batch: Batch) -> None:
        if batch.file:
            files = [_file(batch.file)]
        else:  # the upload may have arrived, though its answer did not
            listed = (await self._object("GET", "/files", "data", query={"purpose": "batch"}))["data"]
            files = [_file(each["id"]) for each in listed if each.get("filename") == _file_name(batch)]
        if batch.id:
            with suppress(NotFoundError):
                files += [path.removesuffix("/content") for path in (await self.status(batch.id)).results]
        for path in files:
            with suppress(NotFoundError):
                await self._send("DELETE", path)

    def _reply(self, line: object) -> tuple[int, object] | None:
        if isinstance(status := dig(line, "response", "status_code"), int):
            return status, dig(line, "response", "body")
        return None if dig(line, "error", "code") in (None, "batch_expired", "batch_cancelled") else (500, line)

    def _created(self, listed: Json) -> float:
        return float(listed["created_at"])

    def _could_be(self, listed: Json, batch: Batch) -> bool:
        return bool(listed.get("input_file_id") == batch.file)


class AnthropicBatches(BatchApi):
    path, most_requests, most_bytes, _next_page = "/v1/messages/batches", 100_000, 256_000_000, "after_id"

    def line(self, id: str, path: str, body: Json) -> Json:
        return {"custom_id": id, "params": body}

    async def create(self, batch: Batch, path: str, lines: Sequence[bytes]) -> str:
        return str((await self._object("POST", self.path, "id", b'{"requests":[%b]}' % b",".join(lines)))["id"])

    async def status(self, id: str) -> Status:
        found = await self._object("GET", self.path_of(id), "processing_status")
        counts = found.get("request_counts") or {}
        # The key goes only to the model's own address, which may be a gateway that `results_url` knows nothing of.
        results = self._model.path_in(found.get("results_url") or "") or f"{self.path_of(id)}/results"
        return Status(
            ended=found["processing_status"] == "ended",
            done=sum(counts.values()) - counts.get("processing", 0),
            results=[results],
            cancelled=bool(found.get("cancel_initiated_at")),
        )

    async def remove(self, batch: Batch) -> None:
        if batch.id:
            with suppress(NotFoundError):
                await self._send("DELETE", self.path_of(batch.id))

    def _reply(self, line: object) -> tuple[int, object] | None:
        match dig(line, "result"):
            case {"type": "succeeded", "message": message}:
                return 200, message
            case {"type": "errored", "error": error}:
                return _ANTHROPIC_STATUSES.get(str(dig(error, "error", "type")), 500), error
        return None

    def _created(self, listed: Json) -> float:
        return datetime.fromisoformat(listed["created_at"]).timestamp()

    def _could_be(self, listed: Json, batch: Batch) -> bool:
        """A batch carries no name of ours. Only the ids in its replies prove whose it is."""
        is_as_large = sum(listed["request_counts"].values()) == len(batch.keys)
        return is_as_large and abs(self._created(listed) - batch.sent) < _CLOCKS_DIFFER


def _file(id: str) -> str:
    return f"/files/{quote(id, '')}"


def _file_name(batch: Batch) -> str:
    return f"steelyard-{batch.token}.jsonl"


BATCH_APIS: dict[str, type[BatchApi]] = {"openai": OpenAiBatches, "anthropic": AnthropicBatches}
