"""An LlmServer that also takes batches, in both protocols. All that it gets and gives is held to the SDKs' types.

`respond` answers each request of a batch as it would a live one, and `Drop()` makes that request expire. Results come
in reverse order. `after(method, path)` is called once a step has taken effect, and may return a Status or Drop to send
in place of the answer.
"""

import json
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from email import message_from_bytes, policy
from itertools import count
from urllib.parse import urlsplit

import anthropic.types.messages as anthropic
import openai.types as openai
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

from support.llm import Body, Drop, LlmServer, Status, _Handler, error
from support.sdk_types import fits

_BODIES = {
    "/v1/chat/completions": CompletionCreateParamsNonStreaming,
    "/v1/responses": ResponseCreateParamsNonStreaming,
}
_ERRORS = {400: "invalid_request_error", 402: "billing_error", 429: "rate_limit_error", 500: "api_error"}


@dataclass
class Job:
    id: str
    results: list
    """The id of each request, with its Status, or None if it expired."""
    file: str | None = None
    endpoint: str = ""
    looks: int = 0
    deleted: bool = False


class BatchServer(LlmServer):
    def __init__(self, respond="ok"):
        super().__init__(respond)
        self._server.RequestHandlerClass = _BatchHandler
        self.jobs, self.files, self.batched, self.faults = {}, {}, [], []
        self.after = lambda method, path: None
        self.ending = "completed"
        """OpenAI's word for how every batch ends, or `in_progress` for never."""
        self._numbers, self._began = count(), time.time()

    def __exit__(self, *_):
        super().__exit__()
        assert not self.faults

    @property
    def sizes(self):
        return [len(job.results) for job in self.jobs.values()]

    @property
    def live(self):
        return len(self.requests) - len(self.batched)

    @property
    def is_tidy(self):
        return not self.files and all(job.deleted or job.file for job in self.jobs.values())

    def route(self, method, path, headers, data):
        match method, path.strip("/").split("/")[1:]:
            case "POST", ["files"]:
                form = message_from_bytes(
                    f"Content-Type: {headers['content-type']}\n\n".encode() + data, policy=policy.HTTP
                )
                parts = {part.get_param("name", header="content-disposition"): part for part in form.iter_parts()}
                assert (parts.keys(), parts["purpose"].get_content()) == ({"purpose", "file"}, "batch")
                self.files[id := f"file-{next(self._numbers)}"] = (
                    parts["file"].get_filename(),
                    parts["file"].get_content(),
                )
                return self._file(id)
            case "GET", ["files"]:
                return _page([self._file(id) for id in self.files])
            case "GET", ["files", id, "content"] if id in self.files:
                return self.files[id][1]
            case "DELETE", ["files", id] if self.files.pop(id, None):
                return _as(openai.FileDeleted, id=id, deleted=True, object="file")
            case "POST", ["batches"]:
                asked = json.loads(data)
                assert fits(asked, openai.BatchCreateParams)
                lines = list(map(json.loads, self.files[asked["input_file_id"]][1].splitlines()))
                for line in lines:
                    assert (len(line), line["method"], line["url"]) == (4, "POST", asked["endpoint"])
                    assert fits(line["body"], _BODIES[line["url"]])
                job = self._run([(line["custom_id"], line["body"]) for line in lines], asked["endpoint"])
                job.file = asked["input_file_id"]
                return self._openai(job)
            case "POST", ["messages", "batches"]:
                asked = json.loads(data)
                assert fits(asked, anthropic.BatchCreateParams)
                return self._anthropic(
                    self._run([(r["custom_id"], r["params"]) for r in asked["requests"]], "/v1/messages")
                )
            case "GET", ["batches"] | ["messages", "batches"]:
                return _page([self._described(job) for job in reversed(self.jobs.values()) if not job.deleted])
            case "GET", ["batches", id] | ["messages", "batches", id] if not self.jobs[id].deleted:
                self.jobs[id].looks += 1
                return self._described(self.jobs[id])
            case "GET", ["messages", "batches", id, "results"] if not self.jobs[id].deleted:
                return _lines(_anthropic_line(*result) for result in self.jobs[id].results)
            case "DELETE", ["messages", "batches", id] if self._has_ended(self.jobs[id]):
                self.jobs[id].deleted = True
                return _as(anthropic.DeletedMessageBatch, id=id, message_batch_id=id, type="message_batch_deleted")
        return error(404, "Not found.")

    def _run(self, requests, endpoint):
        assert len({id for id, _ in requests if len(id) <= 64}) == len(requests)
        results = []
        for id, fields in requests:
            body = Body(fields)
            body.path, body.headers = endpoint, {}
            self.batched.append(body)
            results.insert(0, (id, self._response(body)))
        job = Job(f"batch_{next(self._numbers)}", results, endpoint=endpoint)
        return self.jobs.setdefault(job.id, job)

    def _has_ended(self, job):
        return job.looks > 1 and self.ending != "in_progress"

    def _described(self, job):
        return self._openai(job) if job.file else self._anthropic(job)

    def _file(self, id):
        name, content = self.files[id]
        fixed = {"object": "file", "purpose": "batch", "status": "uploaded"}
        return _as(openai.FileObject, id=id, filename=name, bytes=len(content), created_at=int(self._began), **fixed)

    def _openai(self, job):
        fields = {"status": "in_progress"}
        if self._has_ended(job) and self.ending == "failed":
            fields = {"status": "failed", "errors": {"data": [{"message": "Enqueued token limit reached."}]}}
        elif self._has_ended(job):
            expired = self.ending == "completed" and any(reply is None for _, reply in job.results)
            fields = {"status": "expired" if expired else self.ending}
            for name, is_good in (("output_file_id", True), ("error_file_id", False)):
                if mine := [each for each in job.results if bool(each[1] and each[1].code == 200) == is_good]:
                    fields[name] = f"file-{job.id}-{name}"
                    if not job.deleted and job.file in self.files:
                        self.files[fields[name]] = "results.jsonl", _lines(_openai_line(*each) for each in mine)
        fields["request_counts"] = {"total": len(job.results), "completed": 0, "failed": 0}
        fixed = {"object": "batch", "completion_window": "24h", "created_at": int(self._began)}
        return _as(openai.Batch, id=job.id, endpoint=job.endpoint, input_file_id=job.file, **fixed, **fields)

    def _anthropic(self, job):
        ended, began = self._has_ended(job), datetime.fromtimestamp(self._began, UTC).isoformat()
        counts = dict.fromkeys(("processing", "succeeded", "errored", "canceled", "expired"), 0)
        for result in job.results:
            counts[_anthropic_line(*result)["result"]["type"] if ended else "processing"] += 1
        return _as(
            anthropic.MessageBatch,
            id=job.id,
            type="message_batch",
            created_at=began,
            expires_at=began,
            cancel_initiated_at=began if ended and self.ending == "cancelled" else None,
            processing_status="ended" if ended else "in_progress",
            request_counts=counts,
            results_url=f"{self.url}/messages/batches/{job.id}/results" if ended else None,
        )


def _as(kind, **fields):
    assert not kind.model_validate(fields).model_extra
    return fields


def _page(items):
    return {"data": items, "has_more": False}


def _lines(objects):
    return "".join(json.dumps(each) + "\n" for each in objects).encode()


def _openai_line(id, reply):
    """The SDK has no type for this line. It follows `BatchRequestOutput` in OpenAI's OpenAPI description."""
    if reply is None:
        return {"id": "1", "custom_id": id, "response": None, "error": {"code": "batch_expired", "message": "Late."}}
    if reply.code == 200 and "choices" in reply.body:
        ChatCompletion.model_validate(reply.body)
    response = {"status_code": reply.code, "request_id": "1", "body": reply.body}
    return {"id": "1", "custom_id": id, "response": response, "error": None}


def _anthropic_line(id, reply):
    if reply is None:
        result = {"type": "expired"}
    elif reply.code == 200:
        result = {"type": "succeeded", "message": reply.body}
    else:
        said = {"type": _ERRORS[reply.code], "message": reply.body["error"]["message"]}
        result = {"type": "errored", "error": {"type": "error", "error": said}}
    return _as(anthropic.MessageBatchIndividualResponse, custom_id=id, result=result)


class _BatchHandler(_Handler):
    def do_POST(self):
        server, path = self.server.owner, urlsplit(self.path).path
        if path.endswith(("/completions", "/messages")):
            return super().do_POST()
        data = self.rfile.read(int(self.headers.get("content-length", 0)))
        try:
            reply = server.route(self.command, path, self.headers, data)
        except Exception as fault:
            server.faults.append(repr(fault))
            reply = error(400, repr(fault))
        reply = server.after(self.command, path) or reply
        return self.reply(
            None if isinstance(reply, Drop) else reply if isinstance(reply, Status) else Status(200, reply)
        )

    do_GET = do_DELETE = do_POST
