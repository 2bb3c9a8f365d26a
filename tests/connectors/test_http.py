import gzip
import itertools
import json
import socket
import time
import zlib
from email.utils import formatdate

import pytest
from support.service import DROP, HANG, Reply

import playhead
from playhead.values import limits

TEXT = {"Content-Type": "text/plain"}
JSON = {"Content-Type": "application/json"}


def labelled(media_type, charset):
    return {"Content-Type": f"{media_type}; charset={charset}"}


@pytest.fixture
def http(bench, service):
    return lambda method="get", url="/", **arguments: bench.action(
        f"http.{method}", {"url": service.url + url, **arguments}
    )


def test_the_result_has_status_lower_case_headers_and_parsed_body(http, service):
    service.answers(Reply(201, {"id": 2**70}, {"X-Request-Id": "7"}))
    result = http().result
    assert (result["status"], result["body"]) == (201, {"id": 2**70})
    assert result["headers"]["x-request-id"] == "7"


@pytest.mark.parametrize(
    ("method", "idempotent"),
    [("get", True), ("head", True), ("put", True), ("delete", True), ("post", False), ("patch", False)],
)
def test_only_what_is_not_idempotent_carries_the_key(bench, service, method, idempotent):
    attempt = bench.attempt({"action": f"http.{method}", "with": {"url": service.url}})
    assert (attempt.step.idempotent, attempt.timeout) == (idempotent, 60)
    assert bench.perform(attempt).outcome == "succeeded"
    [request] = service.requests
    assert request.method == method.upper()
    assert request.headers["Idempotency-Key"] == (None if idempotent else "key-1")


def test_path_and_query_are_encoded_and_nulls_left_out(http, service):
    query = {"q": "a&b=c d", "gone": None, "tag": ["x", 2], "on": True}
    http(url="/a/{id}/b?sig=%2F", path={"id": "../x y?#é"}, query=query, headers={"X-A": 1, "X-B": None})
    [request] = service.requests
    assert request.path == "/a/..%2Fx%20y%3F%23%C3%A9/b?sig=%2F&q=a%26b%3Dc+d&tag=x&tag=2&on=true"
    assert (request.headers["X-A"], request.headers["X-B"]) == ("1", None)


@pytest.mark.parametrize(
    ("arguments", "body", "media_type"),
    [
        ({"json": {"é": None}}, '{"é":null}'.encode(), "application/json"),
        ({"json": None}, b"null", "application/json"),
        ({"form": {"a": "1 & 2"}}, b"a=1+%26+2", "application/x-www-form-urlencoded"),
        ({"body": "<a/>", "headers": {"content-type": "text/xml"}}, b"<a/>", "text/xml"),
        ({}, b"", None),
    ],
)
def test_bodies_that_are_sent(http, service, arguments, body, media_type):
    http("post", **arguments)
    [request] = service.requests
    assert (request.body, request.headers["Content-Type"]) == (body, media_type)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"url": "/{id}"}, "`path` has no value"),
        ({"url": "/a", "path": {"id": 1}}, "no such place"),
        ({"url": "/a/{id}", "path": {"id": ".."}}, "another resource"),
        ({"url": "/a/{id}", "path": {"id": ""}}, "another resource"),
        ({"headers": {"X-A": "one\r\nX-B: two"}}, "line break"),
        ({"headers": {"X A": "1"}}, "name of a header"),
        ({"json": 1, "body": "x"}, "only one of"),
        ({"jsn": 1}, "jsn"),
        ({"encoding": "unheard-of"}, "unheard-of"),
        ({"encoding": "hex"}, "hex"),
    ],
)
def test_a_malformed_request_is_never_sent(http, service, arguments, cause):
    result = http("post", **arguments)
    assert (result.outcome, result.code, service.requests) == ("failed", "invalid_input", [])
    assert cause in result.message


@pytest.mark.parametrize("url", ["/relative", "ftp://127.0.0.1/a", "http://", "http://127.0.0.1:port/"])
def test_a_url_that_cannot_be_requested(bench, url):
    result = bench.action("http.get", {"url": url})
    assert result.code == "invalid_input"
    assert url in result.message


def test_statuses(http, service):
    expected = {
        ("failed", "unauthorized"): [401, 403],
        ("failed", "not_found"): [404, 410],
        ("failed", "conflict"): [409],
        ("failed", "rate_limited"): [429],
        ("failed", "unavailable"): [408, 503],
        ("failed", "invalid_input"): [400, 422],
        ("failed", "error"): [500, 501],
        ("ambiguous", "connection_lost"): [502, 504],
    }
    for ending, statuses in expected.items():
        for status in statuses:
            service.answers(Reply(status, {"why": "no"}))
            result = http("post")
            assert (result.outcome, result.code) == ending, status
            assert result.details == {"status": status, "body": {"why": "no"}}
            assert result.possible_effect == (status in (500, 501))
            assert http("post", accept=[status]).result["status"] == status


@pytest.mark.parametrize(
    ("status", "header", "seconds"),
    [
        (429, "7", 7),
        (504, "7", 7),
        (503, "Sun, 06 Nov 1994 08:49:37 GMT", 0),
        (429, "9" * 400, 366 * 86400),
        *((429, malformed, None) for malformed in ("soon", "-3", "nan", "")),
    ],
)
def test_retry_after(http, service, status, header, seconds):
    service.answers(Reply(status, b"", {"Retry-After": header}))
    assert http().retry_after == seconds


def test_a_403_that_says_when_to_retry_is_a_rate_limit(http, service):
    service.answers(Reply(403, b"", {"Retry-After": "7"}))
    result = http()
    assert (result.code, result.retry_after) == ("rate_limited", 7)


@pytest.mark.parametrize(
    ("method", "first", "then", "ending"),
    [
        ("delete", Reply(502), 404, "completed"),
        ("delete", DROP, 410, "completed"),
        ("delete", Reply(503), 404, "not_found"),
        ("delete", Reply(404), 404, "not_found"),
        ("get", Reply(502), 404, "not_found"),
    ],
)
def test_a_delete_is_done_if_an_earlier_attempt_may_have_done_it(bench, service, method, first, then, ending):
    service.answers(first, Reply(then))
    retry = {"attempts": 2, "delay": "1ms"}
    bench.resolve({"action": f"http.{method}", "with": {"url": service.url}, "retry": retry})

    async def run():
        async with playhead.Engine(bench.folder / "store.db") as engine:
            return await engine.run(bench.folder / "flow.json")

    ended = bench.wait(run())
    assert (ended.error["code"] if ended.error else ended.status) == ending


def test_retry_after_as_a_date_to_come(http, service):
    service.answers(Reply(429, b"", {"Retry-After": formatdate(time.time() + 3600, usegmt=True)}))
    assert 3000 < http().retry_after <= 3600


def test_no_connection_is_a_failure(bench):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = bench.action("http.post", {"url": f"http://127.0.0.1:{deaf.getsockname()[1]}"})
    assert (result.outcome, result.code) == ("failed", "unavailable")
    assert "refused" in result.message


@pytest.mark.parametrize("method", ["get", "put", "delete", "post"])
def test_a_request_on_a_reused_connection_that_drops_is_not_sent_again(bench, service, method):
    service.answers(Reply(), DROP, Reply())
    attempt = bench.attempt({"action": f"http.{method}", "with": {"url": service.url}})
    bench.perform(attempt)
    result = bench.perform(attempt)
    assert (result.outcome, result.code) == ("ambiguous", "connection_lost")
    first, second = service.requests
    assert first.port == second.port


def test_a_body_that_breaks_off_is_ambiguous(http, service):
    service.answers(Reply(200, b"half", {"Content-Length": 100, "Connection": "close"}))
    result = http("post")
    assert (result.outcome, result.code) == ("ambiguous", "connection_lost")


def test_no_answer_in_time_is_ambiguous(bench, service):
    attempt = bench.attempt({"action": "http.post", "with": {"url": service.url}})
    service.answers(Reply(), HANG)
    bench.perform(attempt)  # leaves a connection, so that the next is sent at once
    attempt.timeout = 0.1
    result = bench.perform(attempt)
    assert (result.outcome, result.code) == ("ambiguous", "timeout")


def test_a_timeout_before_anything_was_sent_is_a_failure(bench):
    with socket.create_server(("127.0.0.1", 0)) as silent:  # it never begins the TLS handshake
        url = f"https://127.0.0.1:{silent.getsockname()[1]}"
        result = bench.step({"action": "http.post", "with": {"url": url}, "timeout": "50ms"})
    assert (result.outcome, result.code) == ("failed", "unavailable")


def test_cancelling_stops_a_request(bench, service):
    service.answers(HANG)
    attempt = bench.attempt({"action": "http.get", "with": {"url": service.url}})
    assert bench.cancelled(attempt, when=lambda: service.requests) is None


@pytest.mark.parametrize(
    ("reply", "body"),
    [
        (Reply(204), None),
        (Reply(200, b"[1]", TEXT), "[1]"),
        (Reply(200, b"[1]", {"Content-Type": "application/vnd.api+json"}), [1]),
        (Reply(200, b"\xef\xbb\xbf[1]", JSON), [1]),
        (Reply(200, b"Zo\xeb", {"Content-Type": "text/plain; charset=latin-1"}), "Zoë"),
        (Reply(200, "髙①".encode("cp932"), labelled("text/csv", "Windows-31J")), "髙①"),
        (Reply(200, '"Zoë"'.encode(), labelled("application/json", "ISO-8859-1")), "Zoë"),
        (Reply(200, '"Zoë"'.encode(), labelled("application/json", "unheard-of")), "Zoë"),
        (Reply(200, b'"Zo\xeb"', labelled("application/json", "ISO-8859-1")), "Zoë"),
        (Reply(200, "[1]".encode("utf-16-le"), labelled("application/json", "utf-16le")), [1]),
        (Reply(200, gzip.compress(b"[1]"), JSON | {"Content-Encoding": "gzip"}), [1]),
        (
            Reply(200, gzip.compress(b"[1,") + gzip.compress(b"2]"), JSON | {"Content-Encoding": "GZIP"}),
            [1, 2],
        ),
        (Reply(200, zlib.compress(b"[1]"), JSON | {"Content-Encoding": "deflate"}), [1]),
        (Reply(200, zlib.compress(b"[1]", wbits=-15), JSON | {"Content-Encoding": "deflate"}), [1]),
        (Reply(200, gzip.compress(b"[1]") + b"\r\n", JSON | {"Content-Encoding": "x-gzip"}), [1]),
        (
            Reply(200, zlib.compress(b"[1,") + zlib.compress(b"2]"), JSON | {"Content-Encoding": "deflate"}),
            [1, 2],
        ),
        (
            Reply(
                200, gzip.compress(b"[1,") + b"\0" + gzip.compress(b"2]"), JSON | {"Content-Encoding": "gzip"}
            ),
            [1, 2],
        ),
        (Reply(200, b"", JSON | {"Content-Encoding": "gzip"}), None),
        (Reply(200, b"[1]", JSON | {"Content-Encoding": "identity"}), [1]),
    ],
)
def test_bodies_that_come_back(http, service, reply, body):
    service.answers(reply)
    assert http().result["body"] == body


@pytest.mark.parametrize(
    ("body", "media_type"),
    [
        *((body, "application/json") for body in (b"<html>", b"[NaN]", b'"\xeb"', b"[" * 99999)),
        (b"\x89PNG\r\n", "application/xml"),
    ],
    ids=lambda value: repr(value[:16]),
)
def test_a_body_that_is_no_value_is_invalid_output(http, service, body, media_type):
    service.answers(Reply(200, body, {"Content-Type": media_type}))
    result = http()
    assert (result.outcome, result.code, result.details["status"]) == ("failed", "invalid_output", 200)


@pytest.mark.parametrize("status", [200, 404])
@pytest.mark.parametrize("headers", [TEXT, labelled("text/csv", "utf-8"), labelled("text/csv", "unheard-of")])
def test_text_is_read_strictly_and_encoding_says_how(http, service, status, headers):
    service.answers(Reply(status, "Jürgen".encode("cp1252"), headers))
    result = http(accept=[404])
    assert (result.code, result.details) == ("invalid_output", {"status": status, "body": r"J\xfcrgen"})
    assert "`encoding`" in result.message
    assert http(accept=[404], encoding="cp1252").result["body"] == "Jürgen"


def test_a_failure_keeps_its_code_whatever_its_body(http, service):
    service.answers(Reply(404, b"Zo\xeb", TEXT))
    assert (http().code, http().details["body"]) == ("not_found", r"Zo\xeb")
    assert http(encoding="cp1252").details["body"] == "Zoë"


def test_parse_overrides_the_media_type(http, service):
    service.answers(Reply(200, "{Zoë".encode(), labelled("application/json", "latin-1")))
    assert http(parse="text").result["body"] == "{Zoë"
    service.answers(Reply(200, b"", JSON))
    assert http(parse="text").result["body"] == ""
    service.answers(Reply(200, '["Zoë"]'.encode(), labelled("text/html", "latin-1")))
    assert http(parse="json").result["body"] == ["Zoë"]


def test_half_a_surrogate_pair_is_replaced_and_nothing_else(http, service):
    pieces = ["\\ud83d", "\\uDE00", "\\\\", "ud83d", "\\u00e9"]
    texts = ['"' + "".join(chosen) + '"' for chosen in itertools.product(pieces, repeat=4)]
    service.answers(Reply(200, f'{{"cut \\ud83d": [{",".join(texts)}]}}'.encode(), JSON))
    expected = [
        json.loads(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace") for text in texts
    ]
    assert http().result["body"] == {"cut \ufffd": expected}


@pytest.mark.parametrize("parse", ["text", "file"])
@pytest.mark.parametrize("headers", [{}, {"accept-encoding": "gzip, deflate, br"}])
@pytest.mark.parametrize("missing", [1, 8, 2000])
def test_a_gzipped_body_that_stops_short_is_no_success(http, service, parse, headers, missing):
    packed = gzip.compress("".join(f"{number},row\n" for number in range(5000)).encode())
    service.answers(Reply(200, iter([packed[:-missing]]), TEXT | {"Content-Encoding": "gzip"}))
    result = http("post", parse=parse, headers=headers)
    assert (result.outcome, result.code) == ("ambiguous", "connection_lost")


@pytest.mark.parametrize("parse", ["text", "file"])
def test_a_gzipped_body_that_never_begins_is_no_success(http, service, parse):
    gzipped = TEXT | {"Content-Encoding": "gzip"}
    service.answers(Reply(200, b"", gzipped | {"Content-Length": None, "Connection": "close"}))
    result = http("post", parse=parse)
    assert (result.outcome, result.code) == ("ambiguous", "connection_lost")
    service.answers(Reply(200, iter([]), gzipped))  # its last chunk says that it is whole
    assert http("post", parse=parse).outcome == "succeeded"


@pytest.mark.parametrize(("method", "status"), [("get", 204), ("head", 200)])
def test_an_answer_that_has_no_body_may_name_a_compression(http, service, method, status):
    service.answers(Reply(status, b"", TEXT | {"Content-Encoding": "gzip", "Content-Length": 20}))
    assert http(method).outcome == "succeeded"


def test_a_gzipped_body_that_something_else_follows_is_no_success(http, service):
    service.answers(Reply(200, gzip.compress(b"one") + b"Fatal error", TEXT | {"Content-Encoding": "gzip"}))
    assert http().code == "connection_lost"


@pytest.mark.parametrize("coding", ["gzip", "br"])
def test_a_refusal_keeps_its_status_whatever_its_body(http, service, coding):
    service.answers(Reply(429, gzip.compress(b"slow down")[:-3], TEXT | {"Content-Encoding": coding}))
    assert http("post").code == "rate_limited"


def test_a_large_gzipped_body_comes_whole_in_whatever_pieces(http, service):
    text = "x" * 3 * limits.MIB + "".join(map(str, range(50_000)))
    packed = gzip.compress(text.encode())
    pieces = (packed[start : start + 7001] for start in range(0, len(packed), 7001))
    service.answers(Reply(200, pieces, TEXT | {"Content-Encoding": "gzip"}))
    assert http().result["body"] == text


def test_a_compression_that_is_not_known_is_not_taken_for_the_body(http, service):
    service.answers(Reply(200, b"abc", TEXT | {"Content-Encoding": "br"}))
    assert "compressed with br" in http().message


def test_an_endless_or_inflating_body_is_too_large(http, service, monkeypatch):
    monkeypatch.setattr(limits, "VALUE_BYTES", 2 * limits.MIB)
    endless = Reply(200, itertools.repeat(b"x" * 65536), TEXT)
    inflating = Reply(200, gzip.compress(b"x" * 8 * limits.MIB), TEXT | {"Content-Encoding": "gzip"})
    service.answers(endless, inflating)
    for result in http(), http():
        assert result.code == "too_large"
        assert "limit of 2 MiB" in result.message


def test_an_endless_error_keeps_its_status_and_the_start_of_its_body(http, service):
    service.answers(Reply(503, itertools.repeat(b"x" * 65536), TEXT))
    result = http()
    assert (result.code, result.details["status"]) == ("unavailable", 503)
    assert 1000 < len(result.details["body"]) < 64 * limits.KIB


def test_cookies_are_not_kept(http, service):
    service.answers(Reply(200, b"", {"Set-Cookie": "session=1"}))
    http()
    http()
    assert service.requests[1].headers["Cookie"] is None


def test_each_cookie_has_a_line_of_its_own(http, service):
    cookies = ["a=1; Expires=Wed, 21 Oct 2026 07:28:00 GMT", "b=2"]
    lines = {"Set-Cookie": cookies[0], "set-cookie": cookies[1], "Vary": "a", "vary": "b"}
    service.answers(Reply(200, b"", lines))
    headers = http().result["headers"]
    assert (headers["set-cookie"].split("\n"), headers["vary"]) == (cookies, "a, b")


@pytest.mark.parametrize(
    ("content", "charset", "sent"),
    [
        ({"body": "Zoë €"}, "cp1252", b"Zo\xeb \x80"),
        ({"body": "日本"}, '"Windows-31J"', b"\x93\xfa\x96{"),
        ({"body": "Zoë"}, "UTF8", "Zoë".encode()),
        ({"form": {"é": "Zoë"}}, "iso-8859-1", b"%E9=Zo%EB"),
        ({"json": ["Zoë €"]}, "iso-8859-1", rb'["Zo\u00eb \u20ac"]'),
    ],
)
def test_a_body_is_written_in_the_charset_that_it_names(bench, http, service, content, charset, sent):
    headers = labelled("text/plain", charset)
    http("post", headers=headers, **content)
    api = {"use": "http", "config": {"headers": headers}}
    bench.action("api.post", {"url": service.url, **content}, connectors={"api": api})
    assert [request.body for request in service.requests] == [sent, sent]


@pytest.mark.parametrize(("charset", "reason"), [("ascii", "lacks"), ("nonsense", "is unknown")])
def test_a_body_that_its_charset_cannot_hold_is_not_sent(http, service, charset, reason):
    result = http("post", headers=labelled("text/plain", charset), body="Zoë")
    assert (result.code, reason in result.message, service.requests) == ("invalid_input", True, [])
