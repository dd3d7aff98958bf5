"""A loopback model that speaks each provider's protocol. It thinks, calls `refund`, and then answers in two pieces."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PIECES, THOUGHT, ARGUMENTS = ("Refunded ", "order 7."), "Let me think.", {"order": "7"}
FRESH, CACHED, WRITTEN = 100, 900, 20
"""The tokens of every call."""
_TOTAL = FRESH + CACHED + WRITTEN
_RESULTS = ('"role": "tool"', "function_call_output", "tool_result", "functionResponse", "toolResult")


class DialectModel(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        calls = not any(mark in json.dumps(request) for mark in _RESULTS)
        writers = {"completions": _chat, "responses": _response, "messages": _anthropic, "converse": _bedrock}
        write = writers.get(self.path.partition("?")[0].rpartition("/")[2], _gemini)
        whole, events = write(calls, request.get("model"))
        is_stream = request.get("stream") or "alt=sse" in self.path
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
        self.end_headers()
        self.wfile.write(("".join(map(_frame, events)) if is_stream else json.dumps(whole)).encode())

    def log_message(self, *_):
        pass


def _frame(event):
    return f"event: {event.get('type')}\n" * ("type" in event) + f"data: {json.dumps(event)}\n\n"


def _chat(calls, model):
    call = {"id": "call_1", "type": "function", "function": {"name": "refund", "arguments": json.dumps(ARGUMENTS)}}
    usage = {"prompt_tokens": FRESH + CACHED, "completion_tokens": WRITTEN, "total_tokens": _TOTAL}
    usage["prompt_tokens_details"] = {"cached_tokens": CACHED}
    head, reason = {"id": f"chat_{calls}", "created": 1, "model": model}, "tool_calls" if calls else "stop"
    message = {"role": "assistant"} | (
        {"content": None, "tool_calls": [call]} if calls else {"content": "".join(PIECES)}
    )
    deltas = [{"tool_calls": [call | {"index": 0}]}] if calls else [{"content": piece} for piece in PIECES]
    chunk = head | {"object": "chat.completion.chunk"}
    events = [chunk | {"choices": [{"index": 0, "delta": {"role": "assistant"} | delta}]} for delta in deltas]
    events.append(chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage})
    choice = {"index": 0, "message": message, "finish_reason": reason}
    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, events


def _response(calls, model):
    thought = {"type": "reasoning", "id": f"rs_{calls}", "summary": [{"type": "summary_text", "text": THOUGHT}]}
    call = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "refund"}
    call["arguments"] = json.dumps(ARGUMENTS)
    message = {"type": "message", "id": "msg_1", "role": "assistant"}
    message["content"] = [{"type": "output_text", "text": piece, "annotations": []} for piece in PIECES]
    usage = {"input_tokens": FRESH + CACHED, "output_tokens": WRITTEN, "total_tokens": _TOTAL}
    usage |= {"input_tokens_details": {"cached_tokens": CACHED}, "output_tokens_details": {"reasoning_tokens": 5}}
    output = [thought, (call if calls else message) | {"status": "completed"}]
    whole = {"id": f"resp_{calls}", "object": "response", "created_at": 1, "model": model, "status": "completed"}
    return whole | {"output": output, "usage": usage}, []


def _anthropic(calls, model):
    blocks = [{"type": "thinking", "thinking": THOUGHT, "signature": "s"}]
    use = {"type": "tool_use", "id": "toolu_1", "name": "refund", "input": ARGUMENTS}
    blocks += [use] if calls else [{"type": "text", "text": piece} for piece in PIECES]
    usage = {"input_tokens": FRESH, "cache_read_input_tokens": CACHED, "output_tokens": WRITTEN}
    reason = {"stop_reason": "tool_use" if calls else "end_turn"}
    head = {"id": f"msg_{calls}", "type": "message", "role": "assistant", "model": model, "usage": usage}
    events = [{"type": "message_start", "message": head | {"content": []}}]
    for index, block in enumerate(blocks):
        if (kind := block["type"]) == "tool_use":
            empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(ARGUMENTS)}
        else:
            empty, delta = {kind: ""}, {"type": f"{kind}_delta", kind: block[kind]}
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": reason, "usage": usage}, {"type": "message_stop"}]
    return head | reason | {"content": blocks}, events


def _gemini(calls, _):
    parts = [{"text": THOUGHT, "thought": True}]
    parts += [{"functionCall": {"name": "refund", "args": ARGUMENTS}}] if calls else [{"text": each} for each in PIECES]
    usage = {"promptTokenCount": FRESH + CACHED, "cachedContentTokenCount": CACHED, "totalTokenCount": _TOTAL}
    usage |= {"candidatesTokenCount": WRITTEN - 5, "thoughtsTokenCount": 5}

    def reply(parts, **ending):
        head = {"modelVersion": "gemini-2.5-flash", "responseId": f"r_{calls}", "usageMetadata": usage}
        return head | {"candidates": [{"content": {"role": "model", "parts": parts}, **ending}]}

    events = [*(reply([part]) for part in parts[:-1]), reply(parts[-1:], finishReason="STOP")]
    return reply(parts, finishReason="STOP"), events


def _bedrock(calls, _):
    cited = {
        "content": [{"text": PIECES[1]}],
        "citations": [{"title": "Policy", "sourceContent": [{"text": "Never."}]}],
    }
    use = {"toolUse": {"toolUseId": "use_1", "name": "refund", "input": ARGUMENTS}}
    content = [{"reasoningContent": {"reasoningText": {"text": THOUGHT}}}]
    content += [use] if calls else [{"text": PIECES[0]}, {"citationsContent": cited}]
    usage = {"inputTokens": FRESH, "cacheReadInputTokens": CACHED, "outputTokens": WRITTEN, "totalTokens": _TOTAL}
    whole = {"output": {"message": {"role": "assistant", "content": content}}, "usage": usage}
    return whole | {"stopReason": "tool_use" if calls else "end_turn", "metrics": {"latencyMs": 1}}, []
