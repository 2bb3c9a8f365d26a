"""Deliveries: their signatures, their bodies, and what is stored of them."""

import base64
import gzip
import hmac
import json
import time
from urllib.parse import urlencode

import pytest
from msgspec.structs import replace
from support.serving import serving

from playhead.definition.workflow import Trigger
from playhead.engine.signatures import is_authentic
from playhead.values.json import content_hash

SECRET, KEY = "dummy-hook-secret", b"dummy key of twenty-four"
FLOW = """
    inputs: {n: {type: integer, default: 0}}
    triggers:
      github:
        webhook: github
        secret: ${{ secrets.HOOK }}
      standard:
        webhook: standard
        secret: ${{ secrets.STANDARD }}
        key: ${{ trigger.headers['webhook-id'] }}
      bearer:
        webhook: bearer
        secret: ${{ secrets.HOOK }}
      prefixed:
        webhook: bearer
        secret: key-${{ secrets.HOOK }}
      choosy:
        webhook: bearer
        secret: ${{ secrets.HOOK }}
        when: trigger.body.wanted
        input:
          n: ${{ trigger.body.n }}
      rung: {event: ring}
    steps:
      - id: unused
        when: false
        run: "true"
        env:
          OTHER: ${{ secrets.OTHER }}
    output: ${{ run.trigger }}
"""
JSON = {"Content-Type": "application/json"}
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data; boundary=cut"


def multipart(*parts):
    """Each part is what follows `form-data; `."""
    return b"".join(b"--cut\r\nContent-Disposition: form-data; %b\r\n" % part for part in parts) + b"--cut--"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("hooks")) as server:
        server.deploy(FLOW)
        yield server


@pytest.fixture(autouse=True)
def secrets(monkeypatch):
    monkeypatch.setenv("HOOK", SECRET)
    monkeypatch.setenv("STANDARD", "whsec_" + base64.b64encode(KEY).decode())


def github(body, secret=SECRET):
    return {"X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()}


def standard(id, body, age=0, key=KEY):
    timestamp = str(int(time.time()) - age)
    signature = base64.b64encode(hmac.digest(key, f"{id}.{timestamp}.".encode() + body, "sha256")).decode()
    return {
        "webhook-id": id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1a,x v1,old v1,{signature}",
    }


def deliver(server, trigger, body=b"", headers=None, token=None):
    return server.post(f"/hooks/flow/{trigger}", body, headers=headers, token=token)


def seen_by(server, answer):
    assert answer.status == 202, answer.body
    return server.until(answer.json["id"], "completed")["output"]


def stored(server):
    """Without statuses: a run that an earlier test started may still be moving."""
    ids = [run["id"] for run in server.get("/api/runs").json]
    deliveries = server.call(server.engine.deliveries("flow", 1000))
    return ids, [replace(each, status=None) for each in deliveries]


def test_the_examples_that_github_and_standard_webhooks_publish():
    signed = {
        "x-hub-signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    }
    assert is_authentic(
        Trigger("webhook", "github"), "It's a Secret to Everybody", signed, b"Hello, World!", 0
    )
    signed = {
        "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
        "webhook-timestamp": "1614265330",
        "webhook-signature": "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
    }
    secret, body = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", b'{"test": 2432232314}'
    accepted = [
        age
        for age in (-301, -300, 0, 300, 301)
        if is_authentic(Trigger("webhook", "standard"), secret, signed, body, (1614265330 + age) * 1000)
    ]
    assert accepted == [-300, 0, 300]


def test_a_repeated_key_gives_the_same_run(server):
    first, again, other = (
        deliver(server, "standard", b"hi", standard(id, b"hi")) for id in ("m1", "m1", "m2")
    )
    assert (again.status, again.json) == (202, first.json) and other.json != first.json
    assert "webhook-signature" not in seen_by(server, first)["headers"]


def test_a_bad_signature_stores_nothing(server):
    before = stored(server)
    for trigger, headers in [
        ("github", {}),
        ("github", github(b"other")),
        ("github", {"X-Hub-Signature-256": "é"}),
        ("github", {"Authorization": f"Bearer {SECRET}"}),
        ("standard", standard("m", b"body", age=400)),
        ("standard", standard("m", b"body") | {"webhook-id": "é"}),
        ("standard", standard("m", b"body") | {"webhook-timestamp": "9" * 5000}),
        ("bearer", {"Authorization": f"Basic {SECRET}"}),
        ("bearer", {"Authorization": f"Bearer {SECRET}x"}),
    ]:
        deliver(server, trigger, b"body", headers).problem(401)
    assert stored(server) == before


@pytest.mark.parametrize("value", [None, "", " ", "whsec_"])
def test_an_unset_secret_lets_nothing_in(server, monkeypatch, caplog, value):
    monkeypatch.delenv("STANDARD") if value is None else monkeypatch.setenv("STANDARD", value)
    monkeypatch.delenv("HOOK") if value in (None, "whsec_") else monkeypatch.setenv("HOOK", value)
    deliver(server, "standard", b"", standard("m", b"", key=b"")).problem(401)
    deliver(server, "github", b"", github(b"", value or "")).problem(401)
    deliver(server, "bearer", b"", {"Authorization": "Bearer "}).problem(401)
    deliver(server, "prefixed", token="key-").problem(401)
    assert "its secret (HOOK) is unset" in caplog.text


@pytest.mark.parametrize(
    ("kind", "body", "expected"),
    [
        ("application/json; charset=utf-8", '\ufeff{"a": "é"}\r\n'.encode(), {"a": "é"}),
        ("Application/CloudEvents+JSON", b"[1]", [1]),
        (FORM, b"a=1&a=2&b=%C3%A9+x&c=", {"a": ["1", "2"], "b": "é x", "c": ""}),
        (FORM, urlencode({"payload": '{"ref": "main"}'}).encode(), {"ref": "main"}),
        ("text/plain; charset=iso-8859-1", b"\xe9", "é"),
        ("application/json", rb'["cut \ud83d", "\ud83d\ude00"]', ["cut \ufffd", "😀"]),
        ("application/json; charset=iso-8859-1", '"é"'.encode(), "é"),
        ("application/json; charset=iso-8859-1", b'"\xe9"', "é"),
        ("text/plain; charset=Windows-31J", "髙".encode("cp932"), "髙"),
        (f"{FORM}; charset=windows-1252", b"a=%80", {"a": "€"}),
        ("application/xml", b"<a/>", "<a/>"),
        ("application/json", b"", None),
    ],
)
def test_a_body_is_read_by_its_type(server, kind, body, expected):
    answer = deliver(server, "github", body, github(body) | {"Content-Type": kind})
    assert seen_by(server, answer)["body"] == expected


@pytest.mark.parametrize(
    ("kind", "body", "words"),
    [
        ("application/json", b"{", "not JSON"),
        ("application/json", rb'{"\u0001\u0000 dummy-hook-secret": NaN}', "?? *** is nan"),
        ("application/json", b"{}", "trigger.body.wanted"),
        ("application/json", b'{"wanted": true, "n": "x"}', "input n"),
        (FORM, b'{"wanted": true}', "application/json"),
        (FORM, b"a=%ff", "UTF-8"),
        (MULTIPART, multipart(b'name="a"\r\n\r\n\xff'), 'field "a"'),
        (MULTIPART, multipart(b'name="a"\r\n\r\n1')[:-9], "multipart"),
        ("multipart/form-data", multipart(b'name="a"\r\n\r\n1'), "boundary"),
        ("text/plain", b"\xff", "charset"),
        ("text/plain; charset=none", b"a", "charset"),
    ],
)
def test_a_fault_starts_nothing_and_is_recorded(server, kind, body, words):
    runs, _ = stored(server)
    assert words in deliver(server, "choosy", body, {"Content-Type": kind}, SECRET).problem(422)
    runs_after, (latest, *_) = stored(server)
    assert runs_after == runs and latest.outcome == "faulted" and words in latest.message


def test_multipart_gives_its_fields_and_describes_its_files(server):
    body = multipart(
        'name="né"\r\n\r\né\r\n'.encode(),
        b'name="tag"\r\n\r\n',
        b'name="tag"\r\nContent-Type: text/plain; charset=iso-8859-1\r\n\r\n\xe9',
        b'name="table"; filename="a.csv"\r\nContent-Type: text/csv\r\n\r\na,b',
        b'name="photo"; filename="a.png"\r\nContent-Type: image/png\r\n\r\n\x89PNG',
    )
    table = {"name": "a.csv", "size": 3, "media_type": "text/csv", "hash": content_hash(b"a,b")}
    photo = {"name": "a.png", "size": 4, "media_type": "image/png", "hash": content_hash(b"\x89PNG")}
    assert seen_by(server, deliver(server, "bearer", body, {"Content-Type": MULTIPART}, SECRET))["body"] == {
        "né": "é\r\n",
        "tag": ["", "é"],
        "table": {"filename": "a.csv", "type": "text/csv", "size": 3, "text": "a,b", "file": table},
        "photo": {"filename": "a.png", "type": "image/png", "size": 4, "text": None, "file": photo},
    }


def test_gzip_is_signed_as_sent_and_unpacked_within_the_limit(server):
    def send(body, coding="gzip"):
        return deliver(server, "github", body, github(body) | JSON | {"Content-Encoding": coding})

    packed = gzip.compress(b'{"a": 1}')
    assert seen_by(server, send(packed))["body"] == {"a": 1}
    runs, _ = stored(server)
    assert "25 MiB" in send(gzip.compress(b" " * (25 * 2**20) + b"1")).problem(413)
    for damaged in (b"{}", packed[:-9], packed[:10] + b"\xff" * 20):
        assert "gzip" in send(damaged).problem(422)
    assert "Content-Encoding: br" in send(packed, "br").problem(422)
    assert stored(server)[0] == runs


def test_when_rejects_with_no_content(server):
    answer = deliver(server, "choosy", {"wanted": False}, JSON, SECRET)
    assert (answer.status, answer.body) == (204, b"")


def test_credentials_and_secrets_are_not_stored(server, monkeypatch):
    monkeypatch.setenv("OTHER", other := "dummy other/secret")
    headers = JSON | {"Cookie": "session=dummy-cookie", "X-Copy": SECRET, "X-Kept": "yes"}
    path = "bearer?" + urlencode({"token": SECRET, "page": 2})
    seen = seen_by(
        server, deliver(server, path, {"note": f"it is {other}", "pad": "x" * 200_000}, headers, SECRET)
    )
    assert (seen["query"], seen["body"]["note"]) == ({"token": "***", "page": "2"}, "it is ***")
    assert seen["headers"]["x-kept"] == "yes" and not {"authorization", "cookie"} & seen["headers"].keys()
    data = b"".join(file.read_bytes() for file in server.folder.glob("store.db*") if file.is_file())
    assert b"x-kept" in data and not any(text.encode() in data for text in (SECRET, other, "dummy-cookie"))


def test_a_secret_is_masked_though_its_sender_did_not_escape_it(server, monkeypatch):
    monkeypatch.setenv("HOOK", secret := "dummy+hook+secret")
    assert seen_by(server, deliver(server, f"bearer?t={secret}", {}, JSON, secret))["query"] == {"t": "***"}


def test_a_short_secret_is_masked_where_it_is_a_whole_value(server, monkeypatch):
    monkeypatch.setenv("HOOK", "short")
    seen = seen_by(server, deliver(server, "bearer?t=short", json.dumps("shortcake"), JSON, "short"))
    assert (seen["query"], seen["body"]) == ({"t": "***"}, '"shortcake"')


def test_a_stranger_learns_nothing_of_what_is_deployed(server):
    answers = {
        server.post(f"/hooks/{path}", token=None).problem(404)
        for path in ("flwo/github", "flow/x", "flow/rung")
    }
    assert answers == {"There is no such webhook."}
    assert "25 MiB" in deliver(server, "github", b"", {"Content-Length": str(25 * 2**20 + 1)}).problem(413)


def test_what_a_sender_delivers_again_starts_one_run(server):
    def run(id, body):
        headers = {**JSON, **github(body), "X-GitHub-Delivery": id}
        return deliver(server, "github", body, headers).json["id"]

    first = run("one", b"[1]")
    assert run("one", b"[1]") == first
    assert len({first, run("two", b"[1]"), run("one", b"[2]")}) == 3
