"""The spans of an endpoint or a command, received over OTLP/HTTP on loopback."""

import asyncio
import json
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from aiohttp import web
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from steelyard.core.calls import current_ledger
from steelyard.core.errors import AnswersInDoubt, SampleError, SteelyardError
from steelyard.core.output import Output
from steelyard.files.limits import LINE_BYTES
from steelyard.formats.spans.calls import role
from steelyard.formats.spans.otlp import Span, Trace, read_otlp
from steelyard.systems.traces.outputs import with_spans

OTLP_PORT = 4318
_QUIET_SECONDS = 0.25  # an exporter may have several requests under way, which arrive in any order


@dataclass
class Inbox:
    """Where one sample's spans gather."""

    address: str
    trace_id: str = field(default_factory=lambda: secrets.token_hex(16))
    parents: list[str] = field(default_factory=list)
    """The span id that went out with each try."""
    spans: list[Span] = field(default_factory=list)
    last_arrival: float = 0

    def traceparent(self) -> str:
        """The header for one more try."""
        self.parents.append(secrets.token_hex(8))
        return f"00-{self.trace_id}-{self.parents[-1]}-01"

    def variables(self) -> dict[str, str]:
        """For a command. The address is the sample's own, since few SDKs read TRACEPARENT unasked."""
        return {
            "TRACEPARENT": self.traceparent(),
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{self.address}/{self.trace_id}/v1/traces",
            "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "http/protobuf",
            "OTEL_TRACES_EXPORTER": "otlp",
            "OTEL_TRACES_SAMPLER": "always_on",
        }

    def orphans(self) -> list[Span]:
        return [span for span in Trace(self.spans).orphans() if span.parent_id not in self.parents]

    def is_sealed(self) -> bool:
        """Whether the span around the whole request is here, and nothing in it called a service yet to report."""
        if not any(span.kind == "server" and span.parent_id == self.parents[-1] for span in self.spans):
            return False
        trace, parents = Trace(self.spans), {span.parent_id for span in self.spans}
        unanswered = [span for span in trace.spans if span.kind == "client" and span.id not in parents]
        return all("model" in map(role, (span, *trace.ancestors(span))) for span in unanswered)


class Receiver:
    """It listens from the first sample on, so a run that is all in the cache needs no port."""

    def __init__(self, port: int, wait: float, *, for_command: bool = False) -> None:
        self._port, self._wait, self._for_command = port, wait, for_command
        self._runner: web.AppRunner | None = None
        self._starting = asyncio.Lock()
        self._inboxes: dict[str, Inbox] = {}
        self._graded: dict[str, set[str]] = {}
        """The ids of the spans that each finished sample was read from."""
        self._late: str | None = None
        self._listen_until = 0.0
        self._unclaimed = 0
        self._unreadable: str | None = None

    async def answer_traced(self, answer: Callable[[Inbox], Awaitable[Output]]) -> Output:
        self._refuse_late_spans()
        inbox, earlier_calls = Inbox(await self._listen()), len(current_ledger().calls)
        self._inboxes[inbox.trace_id] = inbox
        try:
            if (output := await answer(inbox)).error is not None:
                return output
            await self._wait_for_spans(inbox)
        finally:
            del self._inboxes[inbox.trace_id]
        self._require_whole(inbox)
        output = with_spans(output, inbox.spans, earlier_calls)
        self._graded[inbox.trace_id] = {span.id for span in inbox.spans}
        return output

    async def aclose(self) -> None:
        if runner := self._runner:
            self._runner = None
            try:
                await self._wait_for_late_spans()
            finally:
                await runner.cleanup()
            self._refuse_late_spans()

    async def _wait_for_late_spans(self) -> None:
        """The last samples were graded early too, and in a small suite those are all of them."""
        is_interrupted = (task := asyncio.current_task()) and task.cancelling()
        while time.monotonic() < self._listen_until and not (self._late or is_interrupted):
            await asyncio.sleep(0.05)

    async def _wait_for_spans(self, inbox: Inbox) -> None:
        """Nothing in OTLP says that a trace is over. Unless its shape shows that, all of `wait` is waited."""
        if self._for_command and not self._port:  # it has exited, and nobody else knows the address
            return
        deadline = self._listen_until = time.monotonic() + self._wait
        while (now := time.monotonic()) < deadline:
            if now - inbox.last_arrival > _QUIET_SECONDS and inbox.is_sealed() and not inbox.orphans():
                return
            await asyncio.sleep(0.05)

    def _require_whole(self, inbox: Inbox) -> None:
        if self._for_command:
            when, fix = "before the command exited", "Flush its tracer provider before it exits"
        else:
            when, fix = f"within {self._wait:g} s of the answer", "If its exporter is slow, raise `trace.wait`"
        if orphans := inbox.orphans():
            raise SampleError(f"the trace is not whole: the parent of '{orphans[0].name}' did not arrive {when}. {fix}")
        if inbox.spans:
            return
        if self._unreadable:
            fix = f"A request to the receiver {self._unreadable}"
        elif self._unclaimed:
            fix = f"Spans of other traces did: check that the service continues the `traceparent` header. {fix}"
        elif self._for_command:
            fix = f"It must export over OTLP/HTTP to the address in OTEL_EXPORTER_OTLP_TRACES_ENDPOINT. {fix}"
        else:
            fix = f"The service must export over OTLP/HTTP to {inbox.address}/v1/traces. {fix}"
        raise SampleError(f"no spans arrived {when}. {fix}")

    def _refuse_late_spans(self) -> None:
        if self._late:
            raise AnswersInDoubt(
                f"the span '{self._late}' arrived after its sample was graded, so actions or tokens were missed. "
                "Raise `system.trace.wait`, or have the system finish its work before it answers. Then start a new run."
            )

    async def _listen(self) -> str:
        async with self._starting:
            if self._runner is None:
                app = web.Application(client_max_size=LINE_BYTES)
                app.router.add_post("/v1/traces", self._receive)
                app.router.add_post("/{sample}/v1/traces", self._receive)
                runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
                await runner.setup()
                try:
                    await web.TCPSite(runner, "127.0.0.1", self._port).start()
                except OSError as error:
                    await runner.cleanup()
                    raise SteelyardError(
                        f"cannot listen for spans on port {self._port}: {error.strerror}. "
                        "Choose a free one with `trace: {port: N}`, and have the service export to it."
                    ) from error
                self._runner = runner
            return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _receive(self, request: web.Request) -> web.Response:
        is_json = request.content_type == "application/json"
        try:
            body = await request.read()  # aiohttp has undone any gzip
            spans = read_otlp(
                json.loads(body) if is_json else MessageToDict(ExportTraceServiceRequest.FromString(body))
            )
        except (ValueError, RecursionError, DecodeError, web.RequestPayloadError, web.HTTPException) as error:
            self._unreadable = f"could not be read as OTLP ({error})"
            return web.Response(status=400, text=self._unreadable)
        for span in spans:
            owner = request.match_info.get("sample", span.trace_id)
            if inbox := self._inboxes.get(owner):
                inbox.spans.append(span)
                inbox.last_arrival = time.monotonic()
            elif owner not in self._graded:
                self._unclaimed += 1
            elif span.id not in self._graded[owner] and role(span) not in (None, "other"):
                self._late = span.name
        return web.Response(body=b"{}" if is_json else b"", content_type=request.content_type)
