"""The parts of a message that are images, sound or files, in every dialect."""

from typing import Any

from steelyard.formats.parts import Json, dig, first

_IMAGES = ("image", "image_url", "input_image", "computer_screenshot")
_OTHERS = ("input_audio", "input_file", "video_url")
# A tool may well return an object of one of these types that is only data.
_WITH_PAYLOAD = ("file", "document", "audio", "video")
_PAYLOADS = ("file_data", "file_id", "base64", "source_type", "mediaType")
_FROM_URL_SAFE = str.maketrans("-_", "+/")  # Google's SDK writes bytes in the URL-safe alphabet


def is_media(part: object) -> bool:
    if not isinstance(part, dict):
        return False
    if part.get("type") in _WITH_PAYLOAD:
        return isinstance(part.get("source", part.get("file")), dict) or any(key in part for key in _PAYLOADS)
    return part.get("type") in _IMAGES + _OTHERS if "type" in part else _untyped(part) is not None


def is_image(part: Json) -> bool:
    return part.get("type") in _IMAGES or ("type" not in part and (_untyped(part) or ("",))[0].startswith("image/"))


def url_of(part: Json) -> str | None:
    """Its address or data URL. None for what cannot be passed on, such as sound or a file that a provider keeps."""
    match part:
        case {"image_url": {"url": str(url)} | str(url)} | {"file": {"file_data": str(url)}} | {"file_data": str(url)}:
            pass
        case {"source": {"type": "base64", "media_type": kind, "data": data}}:
            url = f"data:{kind};base64,{data}"
        case {"mime_type": kind, "base64": data} | {"mime_type": kind, "data": data}:  # LangChain's
            url = f"data:{kind};base64,{data}"
        case {"source": {"url": str(url)}} | {"url": str(url)}:
            pass
        case {"mediaType": kind, "data": str(data)} | {"mediaType": kind, "image": str(data)}:  # the AI SDK's
            url = data if ":" in data[:8] else f"data:{kind};base64,{data}"
        case {"image": str(url)}:
            pass
        case _ if (found := _untyped(part)) and isinstance(found[1], str):
            url = f"data:{found[0]};base64,{found[1].translate(_FROM_URL_SAFE)}"
        case _:
            return None
    can_be_fetched = is_image(part) and url.startswith(("https://", "http://"))
    return url if can_be_fetched or url.startswith(("data:image/", "data:application/pdf")) else None


def _untyped(part: Json) -> tuple[str, Any] | None:
    """The media type and any data of Gemini's and Bedrock's parts, which are known by their key."""
    if isinstance(blob := first(part, "inlineData", "inline_data", "fileData", "file_data"), dict):
        return str(first(blob, "mimeType", "mime_type")), blob.get("data")
    for key in ("image", "document", "video", "audio"):
        if isinstance(source := dig(part, key, "source"), dict):
            return f"{'application' if key == 'document' else key}/{dig(part, key, 'format')}", source.get("bytes")
    return None
