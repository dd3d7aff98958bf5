"""What real libraries wrote against the loopback model in dialect_model.py, by name."""

import json
from pathlib import Path

from steelyard.core.errors import SampleError
from steelyard.core.output import Output
from steelyard.systems.replies import JsonPath
from steelyard.systems.streams import Stream, answer_pieces

LIBRARIES = Path(__file__).parent.parent / "dialects" / "libraries"
COPY = LIBRARIES / "written.jsonl"
SAMPLES = dict(map(json.loads, COPY.read_text(encoding="utf-8").splitlines()))


def streamed(body, path):
    """The output that an HTTP system makes of these server-sent events, without a server."""
    stream = Stream("sse", None, str)
    stream.arrived(body.encode())
    try:
        pieces = answer_pieces(stream.events(body.encode()), {"output": JsonPath(path, "output")}, None, str)
    except SampleError as error:
        return Output(error=str(error))
    return Output(output="".join(piece for piece, _ in pieces))
