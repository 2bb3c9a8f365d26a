import base64
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.service import Reply

from playhead.connectors.attempt import DispatchFailure
from playhead.connectors.redaction import Redactor, StreamRedactor

AWKWARD = 'pa"ss/wörd \\ +&😀\nsecond-line-of-it'
GIVEN = {"S": "${{ secrets.TOKEN }}"}


@pytest.fixture
def secret(monkeypatch):
    return lambda value, name="TOKEN": monkeypatch.setenv(name, value)


def test_secrets_are_read_at_the_attempt_and_only_where_they_were_written(bench, service, secret):
    body = "*** ${{ secrets.A }}${{ secrets['B'] }} ${{ inputs.data }}"
    attempt = bench.attempt(
        {"action": "api.post", "with": {"url": service.url, "json": [body]}},
        inputs={"data": "${{ secrets.A }}"},
        connectors={"api": {"use": "http", "config": {"auth": {"bearer": "${{ secrets.B }}"}}}},
    )
    secret("first***", "A")
    secret("2", "B")
    bench.perform(attempt)
    [request] = service.requests
    assert json.loads(request.body) == ["*** first***2 ${{ secrets.A }}"]
    assert request.headers["Authorization"] == "Bearer 2"
    assert (attempt.arguments["json"], attempt.config) == (
        ["*** ****** ${{ secrets.A }}"],
        {"auth": {"bearer": "***"}},
    )


def test_an_unset_secret_stops_only_the_steps_that_use_it(bench, secret):
    connectors = {"api": {"use": "http", "config": {"auth": {"bearer": "${{ secrets.UNSET_A }}"}}}}
    attempt = bench.attempt(
        {"action": "api.get", "with": {"url": "${{ secrets.UNSET_B }}"}}, connectors=connectors
    )
    with pytest.raises(DispatchFailure, match="secrets UNSET_A, UNSET_B are not set"):
        bench.check(attempt)
    secret("a", "UNSET_A")
    with pytest.raises(DispatchFailure, match="secret UNSET_B is not set"):
        bench.check(attempt)
    assert bench.step({"run": "echo fine"}, connectors=connectors).result == "fine"


@pytest.mark.parametrize(
    "spell",
    [
        str,
        lambda text: json.dumps(text)[1:-1],
        lambda text: json.dumps(text, ensure_ascii=False)[1:-1].replace("/", "\\/"),
        lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
        quote,
        quote_plus,
        lambda text: quote(text, safe="").lower(),
    ],
)
def test_a_secret_that_comes_back_is_masked_however_it_is_spelled(bench, service, secret, spell):
    secret(AWKWARD)
    echo = {f"<{spell(AWKWARD)}>": [f"({spell(AWKWARD)})"]}
    service.answers(Reply(200, echo), Reply(400, echo))
    attempt = bench.attempt({"action": "http.post", "with": {"url": service.url, "json": GIVEN}})
    assert bench.perform(attempt).result["body"] == {"<***>": ["(***)"]}
    failed = bench.perform(attempt)
    assert failed.details["body"] == {"<***>": ["(***)"]}
    assert failed.message.endswith('400: {"<***>":["(***)"]}')


@pytest.mark.parametrize(
    ("value", "in_result", "in_log"),
    [
        ("abc", "abc", "abc"),
        ("abcd", "abcd", "***"),
        ("elevenchars", "elevenchars", "***"),
        ("twelve-chars", "***", "***"),
    ],
)
def test_short_secrets_stay_in_the_results_of_other_steps_and_very_short_ones_everywhere(
    bench, secret, value, in_result, in_log
):
    secret(value)
    connectors = {"api": {"use": "http", "config": {"headers": GIVEN}}}
    ended = bench.step({"run": f"printf {value}; printf {value} >&2"}, connectors=connectors)
    assert (ended.result, ended.stderr) == (in_result, in_log)
    assert bench.logs == {"stdout": in_log, "stderr": in_log}


@pytest.mark.parametrize(
    ("value", "shown"), [("abc", "abc"), ("abcd", "***"), ("Tr0ub4dor", "***"), ("caf\udce9", "***")]
)
def test_a_short_secret_is_masked_in_the_result_of_the_step_that_got_it(bench, secret, value, shown):
    secret(value)
    assert bench.step({"run": 'echo "<$S>"', "env": GIVEN}).result == f"<{shown}>"
    assert bench.logs["stdout"] == f"<{shown}>\n"


def test_a_short_secret_in_with_is_masked(bench, service, secret):
    secret("Tr0ub4dor")
    assert bench.step({"run": "cat", "with": GIVEN, "parse": "json"}).result == {"S": "***"}
    service.answer = lambda request: Reply(200, json.loads(request.body))
    ended = bench.step({"action": "http.post", "with": {"url": service.url, "json": GIVEN}})
    assert ended.result["body"] == {"S": "***"}


def test_a_json_secret_is_masked_by_its_long_values(bench, secret):
    secret(json.dumps({"kind": "robot", "keys": [{"private": AWKWARD}], "account": 123456789012345}))
    script = "import json, os; print(json.dumps(json.loads(os.environ['S']), indent=1))"
    ended = bench.step({"run": script, "lang": "python", "env": GIVEN, "parse": "json"})
    assert ended.result == {"kind": "robot", "keys": [{"private": "***"}], "account": "***"}
    assert "second-line" not in bench.logs["stdout"]


def test_a_key_of_several_lines_is_masked_whole_or_line_by_line(bench, secret):
    secret("first-line-of-key\nsecond-line-of-key\n")
    ended = bench.step(
        {"run": 'printf %s "$S"; printf %s "$S" | sed "s/^/> /"', "env": GIVEN, "parse": "lines"}
    )
    assert ended.result == ["***", "> ***", "> ***"]


def test_a_secret_printed_in_pieces_is_masked(bench, secret):
    secret("dummy-token-123")
    ended = bench.step(
        {"run": 'printf "a ${S:0:7}" >&2; sleep 0.03; echo "${S:7} b" >&2; exit 1', "env": GIVEN}
    )
    assert bench.logs["stderr"] == ended.details["stderr"] == "a *** b\n"
    assert ended.message.endswith("a *** b")


def test_a_secret_that_the_step_never_got_is_masked_too(bench, secret):
    secret("123456789012345")
    bench.write("a.json", b'[123456789012345, "123456789012345", 1]')
    connectors = {"api": {"use": "http", "config": {"headers": GIVEN}}}
    assert bench.action("file.read", {"path": "a.json"}, connectors=connectors).result == ["***", "***", 1]


def test_a_quotation_that_is_cut_keeps_no_start_of_a_secret(bench, service, secret):
    secret("dummy-" + "z" * 40)
    service.answers(Reply(400, "x" * 180 + "dummy-" + "z" * 40))
    ended = bench.step({"action": "http.post", "with": {"url": service.url, "json": GIVEN}})
    assert ended.message.endswith("xxx***…")


def test_a_complaint_about_an_argument_does_not_quote_the_secret(bench, secret):
    secret("dummy-token-123")
    ended = bench.step({"action": "file.read", "with": {"path": "a", "format": GIVEN["S"]}})
    assert ended.code == "invalid_input"
    assert "dummy" not in ended.message


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_password_inside_base64_is_masked(user):
    encoded = base64.b64encode(f"{user}:dummy-password-123".encode()).decode()
    before, mask, after = Redactor(["dummy-password-123"], 12).text(encoded).partition("***")
    assert mask
    assert len(before + after) <= 12


def test_secrets_that_overlap_leave_nothing_of_either():
    assert Redactor(["abcdef", "defghi"], 4).text("<abcdefghi>") == "<***>"


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(["ab/c d", "ab%2Fc+d", r"ab\/c d", "ab", "%2", "\\", "x"])), st.integers(1, 9)
)
def test_a_stream_is_masked_as_the_whole_text_would_be(parts, size):
    redactor, text = Redactor(["ab/c d"], 4), "".join(parts)
    stream = StreamRedactor(redactor)
    pieces = [stream.feed(text[start : start + size], last=False) for start in range(0, len(text), size)]
    assert "".join(pieces) + stream.feed("", last=True) == redactor.text(text)


def test_a_link_is_masked_in_output_that_cannot_be_read(bench):
    attempt = bench.attempt({"run": "echo https://flows.example/links/signed-token-of-it", "parse": "json"})
    attempt.links = {"link=[]": "https://flows.example/links/signed-token-of-it"}
    assert bench.perform(attempt).details["stdout"] == "***\n"


@pytest.mark.parametrize(
    "step",
    [{"run": "echo $OPENAI_API_KEY"}, {"run": "echo $OPENAI_API_KEY", "parse": "json"}, {"action": "a.act"}],
)
@pytest.mark.parametrize(
    ("config", "is_used"),
    [
        ({}, True),
        ({"api_key": "${{ inputs.key }}"}, True),
        ({"api_key": "${{ secrets.TOKEN }}"}, False),
        ({"api_key": "${{ secrets.EMPTY }}"}, True),
        ({"base_url": "${{ secrets.EMPTY }}"}, True),
        ({"base_url": "http://127.0.0.1:1"}, False),
    ],
)
def test_the_key_that_a_model_takes_from_the_environment_is_masked(bench, secret, step, config, is_used):
    secret(key := "sk-from-the-environment", "OPENAI_API_KEY")
    secret("sk-of-the-workfile")
    secret("", "EMPTY")
    bench.write(
        "a.py", "import os, playhead\n@playhead.action\ndef act(): return os.getenv('OPENAI_API_KEY')"
    )
    connectors = {"a": "./a.py", "llm": {"use": "model", "config": {"name": "openai-chat:m", **config}}}
    ended = bench.step(step, connectors=connectors, inputs={"key": None})
    assert (key not in f"{ended} {bench.logs}") == is_used
