"""Named tokens: what each may do and see, and the record of who acted."""

import asyncio
import re
import secrets
from contextlib import contextmanager

import pytest
from litestar import get
from pages.client import Pages
from support.serving import TOKEN, Client, eventually, serving

from playhead.engine.backend import Backend
from playhead.server.app import create_app
from playhead.server.listening import listening

WAITING = "steps: [{id: pause, wait_for: go}]"
HELD = "steps: [{id: a, run: 'true', env: {A: '${{ secrets.NEVER_SET }}'}}]"
TRIGGERED = "triggers: {hook: {webhook: github, secret: '${{ secrets.NEVER_SET }}'}}\n"

# Who may, by route. A new route fails the walk until it is here.
ROUTES = {
    "anyone": """
        GET /healthz, HEAD /healthz, POST /hooks/{workflow}/{trigger}, GET /static/{name},
        GET /sign-in, POST /sign-in, POST /sign-out,
        GET /links/{token}, HEAD /links/{token}, POST /links/{token}""",
    "viewer": """
        GET /metrics, GET /api/openapi.json, GET /api/workflows, GET /api/workflows/{name}/versions,
        GET /api/workflows/{name}/deliveries, GET /api/runs, GET /api/runs/{id}, GET /api/runs/{id}/history,
        GET /api/runs/{id}/snapshot, GET /api/runs/{id}/export, GET /, GET /runs, GET /held, GET /runs/{rest},
        GET /workers, GET /api/workers,
        GET /workflows, GET /workflows/{name}, GET /workflows/{name}/deliveries,
        GET /api/runs/{id}/files, GET /api/runs/{id}/files/{hash}""",
    "scoped": """
        POST /api/workflows/{name}/runs, POST /api/runs/{id}/signals/{name}, POST /api/runs/{id}/cancel,
        POST /api/runs/{id}/resume, POST /api/runs/{id}/settle, POST /api/runs/{id}/fork,
        POST /api/runs/{id}/upgrade, POST /api/runs/{id}/replay, POST /runs/{rest}, POST /held/review,
        POST /held/decide, POST /workflows/{name}/start, GET /workflows/{name}/upgrade,
        POST /workflows/{name}/upgrade, POST /api/workflows/{name}/pause, POST /api/workflows/{name}/unpause,
        POST /api/workflows/{name}/backfill, POST /workflows/{name}/pause, GET /workflows/{name}/backfill,
        POST /workflows/{name}/backfill""",
    "operator": "POST /api/events/{name}",
    "main": """
        POST /api/workflows/{name}/rollback, POST /api/workflows/{name}/undeploy,
        POST /workflows/{name}/rollback""",
}
LEAST = {tuple(route.split()): who for who, routes in ROUTES.items() for route in routes.split(",")}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("roles")) as server:
        server.deploy(WAITING, "mine")
        server.deploy(TRIGGERED + "steps: [{id: in, call: mine.yaml}]", "secret")
        server.deploy(HELD, "secret-held")
        server.deploy("steps: [{id: a, run: 'false'}]", "secret-failed")
        server.deploy(HELD, "stuck")
        server.start("m", "waiting", "mine")
        server.start("st", "held", "stuck")
        server.start("hidden", "waiting", "secret")
        server.start("hidden-held", "held", "secret-held")
        server.start("hidden-failed", "failed", "secret-failed")
        yield server


def token(server, role, name=None, **options):
    return server.call(server.engine.create_token(name or secrets.token_hex(4), role, **options))


def session(client, token):
    cookie = Pages(client).submit("/sign-in", {"token": token}, token=None).headers["set-cookie"]
    return {"headers": {"Cookie": cookie.partition(";")[0]}, "token": None}


@contextmanager
def beside(server, app):
    """Another server on the same store."""
    listener = listening(app, "127.0.0.1", 0)
    try:
        yield Client(server.call(listener.__aenter__()))
    finally:
        server.call(listener.__aexit__(None, None, None))


def test_every_route_with_every_role(server):
    routes = {
        (method, route.path_format)
        for route in create_app(server.engine, TOKEN).routes
        for method in route.methods - {"OPTIONS"}
    }
    assert routes == set(LEAST)
    callers = {
        "anyone": None,
        "viewer": token(server, "viewer"),
        "scoped": token(server, "operator", workflows=["mine"]),
        "operator": token(server, "operator"),
        "main": TOKEN,
    }
    for (method, path), least in LEAST.items():
        for rank, (who, given) in enumerate(callers.items()):
            status = server.send(method, re.sub("{.*?}", "none", path), token=given).status
            if rank < [*callers].index(least):
                assert status == (403 if given else 401), (method, path, who)
            elif (method, path) != ("POST", "/sign-in"):
                assert status not in (401, 403, 500), (method, path, who)


def test_a_route_that_declares_nothing_needs_the_main_token(server):
    @get("/forgotten")
    async def forgotten() -> str:
        return "here"

    app = create_app(server.engine, TOKEN)
    app.register(forgotten)
    with beside(server, app) as client:
        given = (None, token(server, "operator"), TOKEN)
        assert [client.get("/forgotten", token=one).status for one in given] == [401, 403, 200]


def test_what_is_out_of_scope_is_answered_as_what_does_not_exist(server):
    scoped = token(server, "operator", workflows=["mine"])
    asked = [route for route, who in LEAST.items() if who in ("viewer", "scoped") and "{" in route[1]]
    asked += [("GET", f"/runs/{{id}}/{verb}") for verb in ("export", "logs", "source", "value", "failures")]
    asked += [("GET", "/runs/{id}/files"), ("GET", "/runs/{id}/file?hash={hash}")]
    asked += [("GET", "/api/runs/{id}%2Fin%401"), ("GET", "/workflows/mine/upgrade?run={id}")]
    assert server.get("/api/runs/hidden%2Fin%401").json["workflow"] == "mine"
    for method, path in asked:
        path = path.replace("{rest}", "{id}/cancel" if method == "POST" else "{id}")
        answers = []
        for id, name in (("hidden", "secret"), ("nobody", "secreu")):
            answer = server.send(method, path.format(id=id, name=name, hash="sha256:0"), token=scoped)
            text = re.sub(r'hidden|nobody|secre[tu]|data-once="\w+"', "", answer.body.decode())
            answers.append((answer.status, text))
        assert answers[0] == answers[1] and answers[0][0] == 404, path


def test_lists_counts_and_metrics_leave_other_workflows_out(server):
    scoped = token(server, "viewer", workflows=["mine"])
    for path in ("/", "/held", "/workflows", "/metrics", "/api/runs", "/api/workflows", "/?not_forked=on"):
        assert b"secret" in server.get(path).body, path
        answer = server.get(path, token=scoped)
        assert answer.status == 200 and not re.search(rb"secret|hidden-|/hidden", answer.body), path
    for query in ("workflow=secret", "before=hidden"):
        assert server.get(f"/api/runs?{query}", token=scoped).json == []
    metrics = server.get("/metrics", token=scoped).body.decode()
    assert '{status="held"} 0.0' in metrics and '{status="waiting"} 1.0' in metrics
    assert "worker_runs" not in metrics and "worker_healthy 1.0" in metrics
    assert b'id="by-cause"' not in server.get("/", token=scoped).body


def test_a_fork_in_another_workflow_is_not_named(server):
    pages, scoped = Pages(server), token(server, "operator", workflows=["ours"])
    server.deploy("steps: [{id: a, fail: broken}]", "ours")
    server.call(server.engine.run(server.folder / "ours.yaml", id="source"))
    (other := server.folder / "theirs.yaml").write_text(
        "{workfile: 1, name: theirs, steps: [{id: a, set: 1}]}"
    )
    server.call(server.engine.fork("source", file=other, id="of-theirs"))
    for path in ("/", "/runs/source", "/api/runs", "/api/runs/source", "/workflows/ours"):
        assert b"of-theirs" not in server.get(path, token=scoped).body, path
    refusals = (
        server.post("/api/runs/source/fork", {"from": "a"}, token=scoped),
        pages.submit("/runs/source/fork", {"from": "a"}, token=scoped),
    )
    for refusal in refusals:
        assert b"of-theirs" not in refusal.body and b"outside the token" in refusal.body
    assert len(server.call(server.engine.list(workflow="theirs"))) == 1


def test_a_body_cannot_name_a_run_out_of_scope(server):
    pages, scoped = Pages(server), token(server, "operator", workflows=["mine"])
    assert server.post("/api/workflows/mine/runs", {"id": "hidden"}, token=scoped).problem(409)
    holds = {"decision": "cancel", "holds": '[["hidden-held", "a", null]]'}
    assert b"There is no run" in pages.submit("/held/decide", holds, token=scoped).body
    assert server.get("/api/runs/hidden-held").json["status"] == "held"


def test_pages_offer_only_the_forms_that_are_allowed(server):
    server.deploy(WAITING + "\ndescription: New", "mine")
    paths = ("/runs/m", "/runs/st", "/runs/hidden-failed?step=a", "/held", "/workflows/mine")

    def verbs(role):
        signed_in = session(server, token(server, role) if role else TOKEN)
        pages = b"".join(server.get(path, **signed_in).body for path in paths).decode()
        return set(re.findall(r'method="post" action="[^"]*/([^"/]*)"', pages))

    assert verbs("viewer") == {"sign-out"}
    assert verbs("operator") >= {"signal", "cancel", "fork", "review", "start"}
    assert verbs(None) - verbs("operator") == {"rollback"}


@pytest.mark.parametrize("end", ["revoked", "expired"])
def test_the_end_of_a_token_ends_its_sessions_and_streams(server, end, monkeypatch):
    given = token(server, "viewer", end, expires="1h")
    signed_in = session(server, given)
    assert server.get("/", **signed_in).status == 200
    streaming = {"Accept": "text/event-stream"}
    with server.opened("GET", "/api/runs/m/history", headers=streaming, token=given) as stream:
        assert stream.readline() == b"id: 1\n"
        if end == "revoked":
            server.call(server.engine.revoke_token(end))
        else:
            later = server.engine.now() + 3_600_001
            monkeypatch.setattr(server.engine, "_clock", lambda: later)
        assert b"\n:\n" not in stream.read()  # it closes before the first comment is due
    assert server.get("/", **signed_in).status == server.get("/api/runs", token=given).status == 401


def test_a_session_outlasts_a_printed_token_but_not_a_chosen_one_or_signing_out(server):
    def status(token, is_printed, cookie):
        with beside(server, create_app(server.engine, token, is_printed)) as client:
            return client.get("/workflows", **cookie).status

    def signed_in(client):
        host = {"Host": "127.0.0.1"}  # the cookie's name has the port
        answer = Pages(client).submit("/sign-in", {"token": TOKEN}, host, token=None)
        return {"headers": host | {"Cookie": answer.headers["set-cookie"].partition(";")[0]}, "token": None}

    with beside(server, create_app(server.engine, TOKEN, True)) as client:
        printed, chosen = signed_in(client), signed_in(server)
    assert [status("another", is_printed, printed) for is_printed in (True, False)] == [200, 401]
    assert [status("another", is_printed, chosen) for is_printed in (True, False)] == [401, 401]
    assert server.get("/", **chosen).status == 200
    server.post("/sign-out", **chosen)
    assert server.get("/", **chosen).status == 401


def test_each_act_is_recorded_with_its_token_and_reason(tmp_path):
    with serving(tmp_path) as server:
        pages, desk = Pages(server), token(server, "operator", "desk")
        server.deploy("steps: [{id: a, wait_for: go}, {id: b, wait_for: go}]")
        server.deploy("triggers: {on_it: {event: news}}\n" + WAITING, "listener")
        server.post("/api/workflows/flow/runs", {"id": "r", "reason": "1"}, token=desk)
        large = "x" * 200_000  # which is read on another thread
        server.post("/api/runs/r/signals/go?reason=<b>2", large, token=desk)
        eventually(lambda: [w["step"] for w in server.get("/api/runs/r").json["waiting_for"]] == ["b"])
        pages.submit("/runs/r/cancel", {"reason": "3"}, token=desk)
        server.until("r", "cancelled")
        server.post("/api/runs/r/fork", {"id": "f", "reason": "4"}, token=desk)
        [heard] = server.post("/api/events/news?reason=5", token=desk).json["runs"]
        server.post("/api/workflows/flow/undeploy", {"reason": "6"})
        server.call(server.engine.cancel("f"))
        deeds = [(d.actor, d.action, d.reason) for d in server.call(server.engine.audit()) if d.reason]
        assert sorted(deeds, key=lambda deed: deed[2][-1]) == [
            ("desk", "start", "1"),
            ("desk", "signal", "<b>2"),
            ("desk", "cancel", "3"),
            ("desk", "fork", "4"),
            ("desk", "publish", "5"),
            ("operator", "undeploy", "6"),
        ]
        assert len(server.call(server.engine.audit(actor="desk"))) == 5
        assert "on_it" in server.get(f"/api/runs/{heard}").json["actor"]
        said = pages.section("/runs/r", "deeds")
        assert re.search('desk started the run .* 1 desk sent "go" to a .* <b>2 desk cancelled .* 3', said)
        assert "desk cancelled" not in pages.section("/runs/r?at=2", "deeds")
        assert server.post("/api/runs/f/cancel", {"reason": "x" * 1001}).problem(422)


def test_a_retry_of_every_held_attempt_is_recorded_with_its_token(tmp_path):
    with serving(tmp_path) as server:
        (server.folder / "bank.py").write_text(
            "import playhead\n@playhead.action\ndef pay() -> int:\n"
            "    raise playhead.AmbiguousOutcome('connection_lost', 'no answer')\n"
        )
        server.deploy("connectors: {bank: ./bank.py}\nsteps: [{id: pay, action: bank.pay}]")
        server.start("r", "held")
        server.post("/api/runs/r/resume", {"retry_ambiguous": True}, token=token(server, "operator", "desk"))

        def settlers():
            return [e["actor"] for e in server.get("/api/runs/r/history").json if e["type"] == "settled"]

        eventually(settlers)
        assert settlers() == ["desk"]
        assert [deed.action for deed in server.call(server.engine.audit(actor="desk"))] == ["settle"]


def test_tokens_and_delete_on_postgres(tmp_path, postgres_url):
    async def delete():
        async with Backend(postgres_url) as engine:
            return await engine.delete(["r"])

    with serving(tmp_path, postgres_url) as server:
        server.deploy(WAITING)
        server.start("r", "waiting")
        ours, theirs = (token(server, "operator", name, workflows=[name]) for name in ("flow", "other"))
        assert [b"/runs/r" in server.get("/", **session(server, t)).body for t in (ours, theirs)] == [
            True,
            False,
        ]
        assert server.get("/api/runs?workflow=flow", token=theirs).json == []
        assert server.post("/api/runs/r/cancel", token=ours).status == 202
        server.until("r", "cancelled")
        assert asyncio.run(delete()) == {"r": ["r"]}
        assert server.get("/api/runs/r", token=ours).status == 404
        server.call(server.engine.revoke_token("flow"))
        assert server.get("/api/runs", token=ours).status == 401
