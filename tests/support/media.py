"""Small files to attach, and finding them again in a request of any protocol."""

import json
import re
import struct
import zlib
from base64 import b64decode, b64encode

from support.llm import Status

PDF = b"%PDF-1.4\n%%EOF\n"


def png(shade, width=1, height=1):
    """A grey picture."""

    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    head = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    pixels = bytes([0, *[shade] * width]) * height
    return b"\x89PNG\r\n\x1a\n" + chunk(head) + chunk(b"IDAT" + zlib.compress(pixels)) + chunk(b"IEND")


def png_url(shade):
    return f"data:image/png;base64,{b64encode(png(shade)).decode()}"


def files_in(body):
    return [b64decode(data) for data in re.findall(r'(?:;base64,|"data": ")([\w+/=]+)', json.dumps(body))]


def any_protocol(text):
    """For LlmServer, which does not speak the Responses protocol by itself."""
    said = {"type": "message", "content": [{"type": "output_text", "text": text}]}
    response = Status(200, {"model": "stub", "status": "completed", "output": [said]})
    return lambda body: response if body.path.endswith("/responses") else text
