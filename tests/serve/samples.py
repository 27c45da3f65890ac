"""One conversation about one table, in each provider's wire format."""

import json

ROWS = [
    {"region": "North", "revenue": 1200, "contact": "ann@north.example"},
    {"region": "South", "revenue": 3400, "contact": "raj@south.example"},
]
UNCITED = b"raj@south.example"
RIGHT = "North had revenue of 1,200."
WRONG = "North had revenue of 1,900."
_QUESTION = {"role": "user", "content": "What was the revenue by region?"}
_QUERY = {"sql": "select region, revenue, contact from sales"}
_CALL = {"name": "query", "arguments": json.dumps(_QUERY)}
TOOL_CALL = {
    "role": "assistant",
    "content": None,
    "tool_calls": [{"id": "c1", "type": "function", "function": _CALL}],
}

PATHS = {
    "chat-completions": "/openai/chat/completions",
    "responses": "/openai/responses",
    "messages": "/anthropic/v1/messages",
}
REQUESTS = {
    "chat-completions": {
        "model": "m",
        "messages": [
            _QUESTION,
            TOOL_CALL,
            {"role": "tool", "tool_call_id": "c1", "content": json.dumps(ROWS)},
        ],
    },
    "responses": {
        "model": "m",
        "input": [
            _QUESTION,
            {"type": "function_call", "call_id": "c1", **_CALL},
            {"type": "function_call_output", "call_id": "c1", "output": json.dumps(ROWS)},
        ],
    },
    "messages": {
        "model": "m",
        "max_tokens": 100,
        "system": "Be brief.",
        "messages": [
            _QUESTION,
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "c1", "name": "query", "input": _QUERY}],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "c1", "content": json.dumps(ROWS)}],
            },
        ],
    },
}
_HEAD = {"id": "reply-1", "model": "m"}


def whole(api, text):
    if api == "chat-completions":
        message = {"role": "assistant", "content": text}
        return _HEAD | {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
    if api == "responses":
        message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
        return _HEAD | {"status": "completed", "output": [{"type": "reasoning", "summary": []}, message]}
    return _HEAD | {
        "role": "assistant",
        "content": [{"type": "text", "text": text}],
        "stop_reason": "end_turn",
    }


def body(api, text):
    return json.dumps(whole(api, text), indent=1).encode()


def stream(api, text):
    """Server-sent events, whose pieces split words and numbers."""
    pieces = [text[start : start + 4] for start in range(0, len(text), 4)]
    if api == "chat-completions":
        choices = [
            *({"delta": {"content": piece}} for piece in pieces),
            {"delta": {}, "finish_reason": "stop"},
        ]
        events = [_HEAD | {"choices": [{"index": 0, **choice}]} for choice in choices]
        events.append(_HEAD | {"choices": [], "usage": {"total_tokens": 9}})
        return [
            b": waiting\n\n",
            *(f"data: {json.dumps(e)}\n\n".encode() for e in events),
            b"data: [DONE]\n\n",
        ]
    if api == "responses":
        events = [
            {"type": "response.created", "response": _HEAD | {"status": "in_progress", "output": []}},
            *({"type": "response.output_text.delta", "delta": piece} for piece in pieces),
            {"type": "response.completed", "response": whole(api, text)},
        ]
    else:
        start = whole(api, "") | {"content": [], "stop_reason": None, "usage": {"output_tokens": 0}}
        events = [
            {"type": "message_start", "message": start},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
            {"type": "ping"},
            *(
                {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": p}}
                for p in pieces
            ),
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 9}},
            {"type": "message_stop"},
        ]
    return [f"event: {event['type']}\r\ndata: {json.dumps(event)}\r\n\r\n".encode() for event in events]
