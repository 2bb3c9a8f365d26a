import json
import re
import threading
from pathlib import Path

import pytest
from pydantic_ai import providers
from support.models import USAGE, Model, Says, calls
from support.service import DROP, HANG, Reply, Service

from playhead.connectors import model_keys, needs
from playhead.connectors.attempt import DispatchFailure
from playhead.connectors.builtin.model import client as model_client
from playhead.values.schema import Schema

HELLO = [{"role": "user", "text": "Hello?"}]
LOOK_UP = {"name": "look_up", "description": "Finds an order.", "parameters": {"type": "object"}}
TOTAL = {"type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]}
NESTED = {"type": "array", "items": {"anyOf": [{"$ref": "#/$defs/leaf"}, {"$ref": "#"}]}}
NESTED["$defs"] = {"leaf": {"type": "integer"}}


@pytest.fixture(params=["openai-chat", "anthropic"])
def model(request):
    with Model(request.param) as model:
        yield model


@pytest.fixture
def openai():
    with Model() as model:
        yield model


def turn(bench, model, messages=HELLO, config=None, **arguments):
    connectors = {"llm": {"use": "model", "config": model.config | (config or {})}}
    return bench.action("llm.turn", {"messages": messages, **arguments}, connectors=connectors)


def after(reply, *news):
    return [*HELLO, {"role": "assistant", **reply.result}, *news]


def error(status, type, message="No.", headers=None, **more):
    return Reply(
        status, {"type": "error", "error": {"type": type, "message": message, **more}}, headers or {}
    )


def test_text_is_the_answer(bench, model):
    reply = turn(bench, model, instructions="Be brief.", config={"settings": {"max_tokens": 50}})
    assert reply.result == {"text": "Hello.", "calls": [], "usage": USAGE, "answer": "Hello."}
    assert model.heard() == [("system", "Be brief."), ("user", "Hello?")]
    assert 50 in model.bodies[0].values()


def test_calls_and_their_results_go_round_on_one_connection(bench, model):
    model.says(Says("Looking.", [("look_up", {"n": 2**70}), ("look_up", {})]), Says("Done."))
    reply = turn(bench, model, tools=[LOOK_UP])
    made = [
        {"id": "call_1", "name": "look_up", "arguments": {"n": 2**70}},
        {"id": "call_2", "name": "look_up", "arguments": {}},
    ]
    assert reply.result == {"text": "Looking.", "calls": made, "usage": USAGE}
    results = [
        {"role": "tool", "id": "call_1", "name": "look_up", "result": None},
        {"role": "tool", "id": "call_2", "name": "look_up", "error": {"code": "not_found", "message": "No."}},
    ]
    assert turn(bench, model, after(reply, *results), tools=[LOOK_UP]).result["answer"] == "Done."
    assert model.heard()[1:] == [
        ("assistant", "Looking."),
        ("call", "call_1", "look_up", {"n": 2**70}),
        ("call", "call_2", "look_up", {}),
        ("result", "call_1", "null"),
        ("result", "call_2", "not_found: No." if model.is_anthropic else '{"error":"not_found: No."}'),
    ]
    assert list(model.tools()) == ["look_up"]
    assert model.requests[0].port == model.requests[1].port


def test_thinking_goes_back_as_it_came(bench, model):
    model.says(Says(calls=[("look_up", {})], thinking="Hm."))
    reply = turn(bench, model, tools=[LOOK_UP])
    assert "timestamp" not in json.dumps(reply.result)
    result = {"role": "tool", "id": "call_1", "name": "look_up", "result": "x"}
    turn(bench, model, after(reply, result), tools=[LOOK_UP])
    assert model.heard()[1:3] == [("thinking", "Hm."), ("call", "call_1", "look_up", {})]
    assert (b'"signature":"signed"' in model.requests[1].body) == model.is_anthropic


@pytest.mark.parametrize(("written", "read"), [('{"n": ', '{"n": '), ("[1]", "[1]"), ("", {})])
def test_arguments_that_are_no_object_stay_text(bench, openai, written, read):
    openai.says(Says(calls=[("look_up", written)]), Says("Sorry."))
    reply = turn(bench, openai, tools=[LOOK_UP])
    assert reply.result["calls"][0]["arguments"] == read
    result = {"role": "tool", "id": "call_1", "name": "look_up", "result": 1}
    assert turn(bench, openai, after(reply, result), tools=[LOOK_UP]).result["answer"] == "Sorry."


@pytest.mark.parametrize(
    ("schema", "said", "answer"),
    [
        (TOTAL, calls("final_answer", total=3), {"total": 3}),
        (TOTAL, Says('```json\n{"total": 3}\n```\n'), {"total": 3}),
        ({"enum": ["yes", None]}, calls("final_answer", answer=None), None),
        (NESTED, calls("final_answer", answer=[1, [2]]), [1, [2]]),
        ({}, Says("false"), False),
    ],
)
def test_an_answer_that_fits(bench, model, schema, said, answer):
    model.says(said)
    reply = turn(bench, model, schema=schema).result
    assert reply == {"text": said.text, "calls": [], "usage": USAGE, "answer": answer}
    assert model.tools()["final_answer"]["type"] == "object"


def test_references_in_a_wrapped_schema_still_hold(bench, model):
    turn(bench, model, schema=NESTED)
    offered = Schema(model.tools()["final_answer"])
    assert [offered.accepts({"answer": value}) for value in ([1, [2]], [["a"]])] == [True, False]


@pytest.mark.parametrize(
    ("schema", "said", "words"),
    [
        (TOTAL, calls("final_answer", total="3"), 'total: "3" is not of type "integer"'),
        (TOTAL, Says("It is 3."), "not JSON"),
        (NESTED, calls("final_answer", value=[]), '"answer" is missing'),
        (None, Says(), "empty"),
    ],
)
def test_an_answer_that_does_not_fit_is_sent_back(bench, model, schema, said, words):
    model.says(said)
    reply = turn(bench, model, schema=schema)
    assert (reply.result["calls"], "answer" in reply.result) == ([], False)
    assert words in reply.result["complaint"]
    turn(bench, model, after(reply, {"role": "user", "text": reply.result["complaint"]}), schema=schema)
    heard = model.heard()
    assert heard[-1] == ("user", reply.result["complaint"])
    assert [m[1] for m in heard if m[0] == "result"] == ["call_1"] * len(said.calls)


def test_an_answer_beside_other_calls_is_not_taken(bench, model):
    tools = [{**LOOK_UP, "name": "final_answer"}]
    model.says(Says(calls=[("final_answer", {}), ("final_answer_", {"total": 1})]))
    reply = turn(bench, model, tools=tools, schema=TOTAL)
    assert ([call["id"] for call in reply.result["calls"]], "answer" in reply.result) == (["call_1"], False)
    result = {"role": "tool", "id": "call_1", "name": "final_answer", "result": "x"}
    turn(bench, model, after(reply, result), tools=tools, schema=TOTAL)
    assert {m[1] for m in model.heard() if m[0] == "result"} == {"call_1", "call_2"}


@pytest.mark.parametrize(
    ("answer", "outcome", "code"),
    [
        (error(400, "invalid_request_error"), "failed", "invalid_input"),
        (error(401, "authentication_error"), "failed", "unauthorized"),
        (error(402, "billing_error"), "failed", "unauthorized"),
        (error(403, "permission_error"), "failed", "unauthorized"),
        (error(404, "not_found_error"), "failed", "not_found"),
        (error(408, "timeout_error"), "failed", "unavailable"),
        (error(409, "conflict_error"), "failed", "unavailable"),
        (error(413, "request_too_large"), "failed", "too_large"),
        (error(500, "api_error"), "failed", "unavailable"),
        (error(529, "overloaded_error"), "failed", "unavailable"),
        (Reply(503, b"<html>"), "failed", "unavailable"),
        (Reply(504, b"<html>"), "ambiguous", "connection_lost"),
        (Reply(200, b"<html>", {"Content-Type": "text/html"}), "failed", "error"),
        (DROP, "ambiguous", "connection_lost"),
    ],
)
def test_a_failure_has_its_code_and_is_not_sent_again(bench, model, answer, outcome, code):
    model.says(answer)
    reply = turn(bench, model)
    assert (reply.outcome, reply.code, len(model.requests)) == (outcome, code, 1), reply.message


def test_a_rate_limit_says_how_long_to_wait(bench, model):
    model.says(error(429, "rate_limit_error", "Slow down.", {"Retry-After": 17}))
    reply = turn(bench, model)
    assert (reply.code, reply.retry_after, reply.details["status"]) == ("rate_limited", 17, 429)
    assert reply.message == f'{model.config["name"]} answered 429: "Slow down."'


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (error(429, "insufficient_quota", code="insufficient_quota"), "unauthorized"),
        (error(400, "invalid_request_error", code="context_length_exceeded"), "too_large"),
    ],
)
def test_the_providers_own_code_counts_for_more_than_the_status(bench, openai, answer, code):
    openai.says(answer)
    assert turn(bench, openai).code == code


@pytest.mark.parametrize(
    ("stops", "code"), [(("length", "max_tokens"), "too_large"), (("content_filter", "refusal"), "refused")]
)
def test_a_reply_that_stopped_short_fails(bench, model, stops, code):
    model.says(Says("It is", [("look_up", {})], stop=stops[model.is_anthropic]))
    reply = turn(bench, model, tools=[LOOK_UP])
    came = {"text": "It is", "calls": [{"id": "call_1", "name": "look_up", "arguments": {}}], "usage": USAGE}
    assert (reply.outcome, reply.code, reply.details) == ("failed", code, came)


def test_silence_is_ambiguous(bench, model):
    model.says(HANG)
    reply = turn(bench, model, config={"settings": {"timeout": 0.2}})
    assert (reply.outcome, reply.code) == ("ambiguous", "timeout")


def test_no_connection_is_a_failure(bench, model):
    with Service() as gone:
        pass
    reply = turn(bench, model, config={"base_url": gone.url})
    assert (reply.outcome, reply.code) == ("failed", "unavailable")


def test_a_key_goes_to_the_server_and_is_never_recorded(bench, model, monkeypatch):
    monkeypatch.setenv("KEY", "sk-a-very-secret-key")
    model.says(error(401, "authentication_error", "Bad key sk-a-very-secret-key."))
    reply = turn(bench, model, config={"api_key": "${{ secrets.KEY }}"})
    assert "sk-a-very-secret-key" in str(model.requests[0].headers)
    assert "Bad key ***." in reply.message
    assert "secret-key" not in repr(reply)


def test_the_vendors_key_goes_to_no_other_server(bench, model, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "sk-for-the-vendor")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "X-Gateway: sk-for-the-vendor\nX-Team: sk-for-the-vendor")
    assert (
        turn(bench, model, config={"settings": {"extra_headers": {"X-Team": "own"}}}).outcome == "succeeded"
    )
    assert "sk-for-the-vendor" not in str(model.requests[0].headers)
    assert model.requests[0].headers["X-Team"] == "own"


def test_a_cookie_is_not_sent_with_a_later_turn(bench, model):
    model.says(Reply(503, {}, {"Set-Cookie": "user=first"}))
    turn(bench, model)
    turn(bench, model)
    assert "Cookie" not in model.requests[1].headers


def test_a_key_from_the_environment_is_hidden_too(bench, openai, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", openai.url)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    openai.says(error(401, "authentication_error", "Bad key sk-for-the-vendor."))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-the-vendor")
    assert "Bad key ***." in turn(bench, openai, config={"base_url": None}).message


@pytest.mark.parametrize(
    ("config", "code", "words"),
    [
        ({"name": "antropic:a"}, "invalid_input", "Unknown provider: antropic"),
        ({"name": "test"}, "invalid_input", "Unknown provider: test"),
        ({"name": "anthropic:a", "base_url": None}, "unauthorized", "or set ANTHROPIC_API_KEY"),
        ({"name": "azure:a"}, "invalid_input", "takes no base_url"),
    ],
)
def test_a_config_that_cannot_work_says_why(bench, openai, monkeypatch, config, code, words):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", openai.url)
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    reply = turn(bench, openai, config=config)
    assert (reply.code, openai.requests) == (code, [])
    assert words in reply.message


def test_reasoning_goes_back_through_the_responses_api(bench, service):
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    call = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "look_up", "arguments": "{}"}
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "a", "status": "completed"}
    service.answers(Reply(200, {**head, "output": [reasoning, call]}))
    service.config = {"name": "openai:gpt-5-scripted", "base_url": service.url}
    reply = turn(bench, service, tools=[LOOK_UP])
    assert reply.result["calls"] == [{"id": "c1", "name": "look_up", "arguments": {}}]
    result = {"role": "tool", "id": "c1", "name": "look_up", "result": "x"}
    turn(bench, service, after(reply, result), tools=[LOOK_UP])
    _, *sent, answered = json.loads(service.requests[1].body)["input"]
    assert (sent, answered["call_id"]) == ([reasoning, call], "c1")


def test_a_long_reply_is_streamed_as_anthropic_demands(bench):
    with Model("anthropic") as model:
        model.says(Says("Looking.", [("look_up", {"n": 1})], thinking="Hm."))
        reply = turn(bench, model, tools=[LOOK_UP], config={"settings": {"max_tokens": 64000}}).result
    assert model.bodies[0]["stream"]
    assert (reply["text"], reply["calls"][0]["arguments"], reply["usage"]) == ("Looking.", {"n": 1}, USAGE)


def test_connections_close_when_others_displace_them_and_with_the_engine(bench, openai, monkeypatch):
    def script(body):
        servers.append(threading.current_thread())  # which lasts as long as its connection
        return Says("Hello.")

    servers, openai.script = [], script
    monkeypatch.setattr(model_client, "_OPEN_MODELS", 1)
    for key in ("first", "second"):
        turn(bench, openai, config={"api_key": key})
    bench.eventually(lambda: not servers[0].is_alive())
    assert servers[1].is_alive()
    bench.wait(bench.performer.close())
    bench.eventually(lambda: not servers[1].is_alive())


def test_without_the_extra_no_attempt_begins(bench, openai, monkeypatch):
    monkeypatch.setattr(needs, "find_spec", lambda module: None)
    with pytest.raises(DispatchFailure, match='the extra "agent"'):
        turn(bench, openai)


def test_every_variable_that_a_provider_takes_its_key_from_is_listed():
    # From the source, as a provider cannot be imported without its vendor's library.
    source = "".join(path.read_text() for path in Path(providers.__file__).parent.glob("*.py"))
    declared = re.findall(r"\w+", " ".join(re.findall(r"credential_env_vars = \((.*?)\)", source, re.S)))
    assert "OPENAI_API_KEY" in declared
    assert set(declared) <= set(model_keys.VARIABLES)
