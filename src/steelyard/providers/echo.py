"""A model that gives its prompt back, to try templates and checks with no call."""

from steelyard.core.case import as_text
from steelyard.core.protocols import Reply, Request


class Echo:
    async def complete(self, request: Request) -> Reply:
        text = "\n".join(as_text(message.get("content", "")) for message in request.messages)
        return Reply(text=text, model="echo", cost=0)
