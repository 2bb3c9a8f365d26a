"""What a server's reply means, on each of the three ways that it can come."""

import asyncio
import json
import runpy
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace
from support.service import Reply

SERVER = str(Path(__file__).parent / "samples" / "scripted_server.py")
PAID = [{"type": "text", "text": "paid"}]


def served(request, media_type):
    if request.method != "POST":
        return Reply(405)
    reply = runpy.run_path(SERVER)["answer"](json.loads(request.body))
    if reply is None:
        return Reply(202)
    if media_type == "text/event-stream":
        reply = b"data: " + reply + b"\n\n"
    return Reply(200, reply, {"Content-Type": media_type})


def attempts(bench, config):
    """Gives a function that makes an attempt, which the server will answer with `reply`."""
    steps = [{"id": "it", "action": "shop.say"}, {"id": "typed", "action": "shop.typed"}]
    first = bench.attempt({}, steps=steps, connectors={"shop": {"use": "mcp", "config": config}})
    return lambda reply, step="it": replace(
        first, step=first.workfile.steps[step], arguments={"reply": reply}, timeout=10
    )


@pytest.fixture(params=["stdio", "application/json", "text/event-stream"])
def call(request, bench, service):
    service.answer = lambda asked: served(asked, request.param)
    config = {"command": [sys.executable, SERVER]} if request.param == "stdio" else {"url": service.url}
    attempt = attempts(bench, config)
    return lambda *arguments: bench.perform(attempt(*arguments))


def rpc(**fields):
    return '{"jsonrpc": "2.0", "id": @, ' + json.dumps(fields)[1:]


def test_empty_structured_content_does_not_hide_the_rest(call):
    assert call(rpc(result={"content": PAID, "structuredContent": {}})).result == "paid"
    for content in ([], [{"type": "text", "text": "{}"}]):
        assert call(rpc(result={"content": content, "structuredContent": {}})).result == {}
    assert call(rpc(result={"content": PAID, "structuredContent": {}}), "typed").result == {}


def test_half_a_surrogate_pair_is_replaced(call):
    assert call(rpc(result={"content": [{"type": "text", "text": "cut \ud83d"}]})).result == "cut \ufffd"


def test_an_unreadable_reply_fails_at_once_and_is_kept(call):
    for reply in (
        rpc(result={"content": PAID})[:-3],
        rpc(result={"content": PAID}) + "\xff",
        rpc(result={"content": PAID, "structuredContent": {"n": float("nan")}}),
        rpc(result={"content": PAID}).replace('"', "'"),
        "Working..." + rpc(result={"content": PAID}),
        rpc(result="paid"),
        rpc(result={"content": "paid"}),
        rpc(result={"content": [{"type": "receipt", "text": "paid"}]}),
        '{"id": @, "result": {"content": [], "note": "paid"}}',
        '{"jsonrpc": "2.0", "result": {"content": [], "note": "paid"}}',
        '{"jsonrpc": "2.0", "id": @, "paid": ' + "[" * 5000,
    ):
        failed = call(reply)
        assert (failed.outcome, failed.code) == ("failed", "invalid_output"), reply
        assert "paid" in json.dumps(failed.details["body"])
    assert call(rpc(result={"content": PAID})).result == "paid"


def test_only_an_error_that_turns_the_call_away_rules_out_an_effect(call):
    for code, expected in {
        -32600: ("error", False),
        -32601: ("not_found", False),
        -32602: ("invalid_input", False),
        -32603: ("error", True),
        1: ("error", True),
    }.items():
        failed = call(rpc(error={"code": code, "message": "No."}))
        assert (failed.code, failed.possible_effect) == expected


def test_a_call_that_the_server_could_not_parse_fails_at_once(call):
    failed = call(rpc(error={"code": -32700, "message": "Garbled."}).replace("@", "null"))
    assert (failed.outcome, "Garbled." in failed.message) == ("failed", True)


def test_what_else_a_program_prints_is_passed_over(bench):
    noise = [
        "Charging the card",
        '{"level": "error", "id": @, "error": "slow"}',
        'Got {"jsonrpc": "2.0", "id": @, "method": "tools/call"}',
        '{"jsonrpc": "2.0", "id": 9999, "result": NaN}',
    ]
    attempt = attempts(bench, {"command": [sys.executable, SERVER]})
    assert bench.perform(attempt("\n".join([*noise, rpc(result={"content": PAID})]))).result == "paid"


def test_an_unreadable_reply_fails_only_its_own_call(bench):
    attempt = attempts(bench, {"command": [sys.executable, SERVER]})

    async def both():
        made = attempt(rpc(result="broken")), attempt(rpc(result={"content": PAID}))
        return await asyncio.gather(*map(bench.performer.perform, made))

    bench.check(attempt(""))
    assert [result.code for result in bench.wait(both())] == ["invalid_output", None]


def test_a_stream_that_the_server_ends_early_is_resumed(bench, service):
    def answer(asked):
        if asked.headers["Last-Event-ID"] == "7":
            reply = rpc(result={"content": [{"type": "text", "text": "cut \ud83d"}]}).replace("@", "0")
            return Reply(200, f"data: {reply}\n\n".encode(), {"Content-Type": "text/event-stream"})
        if b"tools/call" in asked.body:
            return Reply(200, b"id: 7\nretry: 1\ndata:\n\n", {"Content-Type": "text/event-stream"})
        return served(asked, "application/json")

    service.answer = answer
    assert bench.perform(attempts(bench, {"url": service.url})("")).result == "cut \ufffd"


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (Reply(200, b"<p>paid", {"Content-Type": "text/html"}), ("invalid_output", False)),
        (Reply(200, {"jsonrpc": "2.0", "method": "paid"}), ("invalid_output", False)),
        (Reply(500, b"paid"), ("error", True)),
        (Reply(303, b"paid", {"Location": "/receipt"}), ("error", True)),
        (Reply(413, b"paid"), ("invalid_input", False)),
    ],
)
def test_an_http_answer_without_a_reply(bench, service, answer, expected):
    service.answer = lambda asked: (
        answer if b"tools/call" in asked.body else served(asked, "application/json")
    )
    failed = bench.perform(attempts(bench, {"url": service.url})(""))
    assert (failed.code, failed.possible_effect) == expected
    assert "paid" in json.dumps(failed.details["body"])
