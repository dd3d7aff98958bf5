"""Asking Anthropic to cache the opening that a judge's prompts share. Other providers do that without being asked."""

from dataclasses import replace

from steelyard.core.protocols import Request

_SHORTEST = 2000
"""In characters. No model caches fewer than 512 tokens, and a mark on too short an opening costs nothing."""
_MARK = {"cache_control": {"type": "ephemeral"}}


class Openings:
    """Writing to the cache costs a quarter more, so an opening is marked only when it comes a second time."""

    def __init__(self) -> None:
        self._seen: set[int] = set()

    def marked(self, request: Request, opening: str) -> Request:
        """The request has a system message, and then a question that begins with `opening`. No word is changed."""
        system, question = request.messages
        parts = question["content"]
        first, *rest = parts if isinstance(parts, list) else [{"type": "text", "text": parts}]
        text = first.get("text", "")
        can_split = text.startswith(opening) and opening.strip() and text.removeprefix(opening).strip()
        system_pays = self._pays(system["content"])
        if can_split and self._pays(system["content"] + opening):
            split = [first | {"text": opening} | _MARK, first | {"text": text.removeprefix(opening)}]
            question = question | {"content": [*split, *rest]}
        if system_pays:  # judges with different criteria may still share their examples
            system = system | {"content": [{"type": "text", "text": system["content"], **_MARK}]}
        return replace(request, messages=[system, question])

    def _pays(self, text: str) -> bool:
        was_seen = hash(text) in self._seen
        self._seen.add(hash(text))
        return was_seen and len(text) >= _SHORTEST
