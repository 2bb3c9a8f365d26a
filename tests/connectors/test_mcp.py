"""Starting a server takes a second, so a test goes through much with one."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace
from support.service import DROP, Reply

from playhead.connectors.builtin.mcp import sessions as mcp_sessions
from playhead.values.errors import InvalidFile

SERVER = [sys.executable, str(Path(__file__).parent / "samples" / "shop_server.py")]
TOOLS = ["die", "hang", "picture", "refund", "say.it", "total"]
TOKEN = "a-very-secret-token"


class Shop:
    """One resolution, with a step for each tool."""

    def __init__(self, bench, config, tools=TOOLS):
        self.bench = bench
        steps = [
            {"id": f"s{index}", "action": f"shop.{tool}", "with": "${{ inputs.all }}"}
            for index, tool in enumerate(tools)
        ]
        steps[0]["id"] = "it"
        connectors = {"shop": {"use": "mcp", "config": config}}
        self._attempt = bench.attempt({}, inputs={"all": {}}, steps=steps, connectors=connectors)
        self.workfile = self._attempt.workfile
        self.steps = {step.action: step for step in self.workfile.steps.values()}

    def __call__(self, tool, timeout=20, **arguments):
        attempt = replace(self._attempt, step=self.steps[tool], arguments=arguments, timeout=timeout)
        return self.bench.perform(attempt)

    def calls(self):
        return (self.bench.folder / "calls").read_text().split()


def ending(result):
    return result.outcome, result.code


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def use_the_tools(shop):
    """Gives the server's process id."""
    assert (shop.steps["total"].idempotent, shop.steps["refund"].idempotent) == (True, False)
    first = shop("total", prices=[1, 2]).result
    assert first["cents"] == 3
    assert ending(shop("total", prices="many")) == ("failed", "invalid_input")
    assert shop("picture").result == [
        {"type": "text", "text": "A dot"},
        {"type": "image", "data": "iVBORw==", "mimeType": "image/png"},
    ]
    refused = shop("refund")
    assert (*ending(refused), "the order is too old" in refused.message) == ("failed", "error", True)
    assert refused.possible_effect
    assert len(shop("say.it", context="é" * 1_000_000).result) > 1_000_000
    assert ending(shop("hang", timeout=0.3)) == ("ambiguous", "timeout")
    assert shop("total", prices=[]).result["pid"] == first["pid"]
    return first["pid"]


def test_a_server_on_standard_streams(bench, monkeypatch, capfd):
    monkeypatch.setenv("SHOP_TOKEN", TOKEN)
    monkeypatch.setenv("OTHER", "not for the server")
    shop = Shop(bench, {"command": SERVER, "env": {"TOKEN": "${{ secrets.SHOP_TOKEN }}"}})
    contents = dict(shop.workfile.pinned.contents())
    listed = json.loads(contents[shop.workfile.pins.connectors["shop"].document])
    assert [tool["name"] for tool in listed] == TOOLS
    assert not any(TOKEN.encode() in data for data in contents.values())

    first = use_the_tools(shop)
    assert shop("say.it", context="Hello").result == "Hello *** None"
    died = shop("die")
    assert ending(died) == ("ambiguous", "connection_lost")
    assert "status 3" in died.message and "out of memory, with ***" in died.message
    second = shop("total", prices=[]).result["pid"]
    assert (second != first, shop.calls()) == (True, ["hang", "die"])
    bench.wait(bench.performer.close())
    assert not is_running(second)
    assert TOKEN not in "".join(capfd.readouterr())


def test_a_server_whose_tools_have_changed_is_begun_anew(bench):
    servers = []
    for version in "first", "second":  # it is in a tool's description
        server = bench.folder / "server.py"
        server.write_text(Path(SERVER[1]).read_text().replace("For {", f"The {version}, for {{"))
        servers.append(Shop(bench, {"command": [SERVER[0], str(server)]})("total", prices=[]).result["pid"])
    assert servers[0] != servers[1]


def test_a_server_behind_http(bench):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, descriptor = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", listener.fileno()
        server = subprocess.Popen([*SERVER, str(descriptor)], pass_fds=[descriptor], cwd=bench.folder)
    try:
        shop = Shop(bench, {"url": url})
        use_the_tools(shop)
        assert ending(shop("die")) == ("ambiguous", "connection_lost")
        server.wait()
        assert (ending(shop("refund")), shop.calls()) == (("failed", "unavailable"), ["hang", "die"])
    finally:
        server.kill()
        server.wait()


class OlderServer:
    """Speaks the protocol's version with a handshake and sessions, and answers calls as a test says."""

    def __init__(self, service):
        self.session, self.calls, self.answer = "one", 0, None
        service.answer = self._serve

    def _serve(self, request):
        if request.method != "POST":
            return Reply(405)
        message = json.loads(request.body)

        def result(value, **headers):
            return Reply(200, {"jsonrpc": "2.0", "id": message["id"], "result": value}, headers)

        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return Reply(401, {"refused": request.headers["Authorization"]})
        if message["method"] == "initialize":
            about = {
                "protocolVersion": "2025-06-18",
                "capabilities": {},
                "serverInfo": {"name": "", "version": ""},
            }
            return result(about, **{"Mcp-Session-Id": self.session})
        if request.headers["Mcp-Session-Id"] != self.session:
            return Reply(404 if request.headers["Mcp-Session-Id"] else 400)
        if message["method"] == "tools/list":
            if message.get("params", {}).get("cursor"):
                return result({"tools": [{"name": "pay", "inputSchema": {"type": "object"}}]})
            return result({"tools": [], "nextCursor": "2"})
        if message["method"] != "tools/call":
            return Reply(202)
        self.calls += 1
        return self.answer or result({"content": [{"type": "text", "text": "paid"}]})


@pytest.fixture
def guarded(service, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", TOKEN)
    return {"url": service.url, "headers": {"Authorization": "Bearer ${{ secrets.SHOP_TOKEN }}"}}


def test_each_answer_has_its_outcome_and_no_call_is_sent_twice(bench, service, guarded):
    server = OlderServer(service)
    shop = Shop(bench, guarded, ["pay"])
    bad_arguments = {"jsonrpc": "2.0", "id": None, "error": {"code": -32602, "message": "no"}}
    for number, (server.answer, expected) in enumerate(
        [
            (None, ("succeeded", None)),
            (Reply(403), ("failed", "unauthorized")),
            (Reply(429), ("failed", "rate_limited")),
            (Reply(500), ("failed", "error")),
            (Reply(400, bad_arguments), ("failed", "invalid_input")),
            (Reply(504), ("ambiguous", "connection_lost")),
            (Reply(202), ("ambiguous", "connection_lost")),
            (
                Reply(200, b": hello\n\n", {"Content-Type": "text/event-stream"}),
                ("ambiguous", "connection_lost"),
            ),
            (DROP, ("ambiguous", "connection_lost")),
        ],
        1,
    ):
        assert (ending(shop("pay")), server.calls) == (expected, number)


def test_a_session_that_the_server_forgot_is_begun_again(bench, service, guarded):
    server = OlderServer(service)
    shop = Shop(bench, guarded, ["pay"])
    shop("pay")
    server.session = "two"
    assert (shop("pay").result, server.calls) == ("paid", 2)


def test_idle_sessions_are_ended_oldest_first(bench, service, guarded, monkeypatch):
    monkeypatch.setattr(mcp_sessions, "IDLE_SESSIONS", 1)
    OlderServer(service)
    for user in "abc":
        Shop(bench, guarded | {"headers": guarded["headers"] | {"User": user}}, ["pay"])("pay")
    bench.eventually(lambda: bench.wait(asyncio.sleep(0.005)) or ended(service, "a") == 2)
    assert (ended(service, "b"), ended(service, "c")) == (1, 1)  # those that listed the tools


def ended(service, user):
    return sum(request.method == "DELETE" and request.headers["User"] == user for request in service.requests)


def test_a_silent_server_is_given_up(bench, monkeypatch):
    monkeypatch.setattr(mcp_sessions, "OPENING_SECONDS", 0.1)
    assert "did not list its tools" in refusal(bench, {"command": ["sed", "d"]})


def refusal(bench, config, tool="pay"):
    with pytest.raises(InvalidFile) as raised:
        Shop(bench, config, [tool])
    [problem] = raised.value.problems
    return str(problem)


def test_checking_names_tools_and_credentials(bench, service, guarded, monkeypatch):
    OlderServer(service)
    assert 'no action "pai"' in refusal(bench, guarded, "pai")
    monkeypatch.setenv("SHOP_TOKEN", "an-expired-token")
    assert '401: {"refused":"Bearer ***"}' in refusal(bench, guarded)
    monkeypatch.delenv("SHOP_TOKEN")
    assert "Set the secret SHOP_TOKEN" in refusal(bench, guarded)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({}, 'either a "command"'),
        ({"command": "true", "headers": {}}, 'either a "command"'),
        ({"command": ["${{ inputs.all }}"]}, "but not inputs"),
        ({"command": "./no-such-server --stdio"}, '"./no-such-server" cannot be started'),
        ({"command": "sh -c 'echo no key >&2; exit 2'"}, "status 2. Its standard error ends: no key"),
        ({"url": "shop"}, "it needs http://"),
    ],
)
def test_a_server_that_cannot_be_asked_says_why(bench, config, words):
    assert words in refusal(bench, config)


def test_a_missing_sdk_says_what_to_install(bench, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert 'pip install ".[agent]"' in refusal(bench, {"command": SERVER})


def test_a_server_does_not_outlive_a_killed_engine(bench):
    stubborn = ["sh", "-c", "echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 600"]
    flow = {"workfile": 1, "name": "f", "connectors": {"mcp": {"config": {"command": stubborn}}}, "steps": []}
    path, pid = bench.write("flow.json", json.dumps(flow)), bench.folder / "pid"
    with subprocess.Popen([sys.executable, "-m", "playhead", "check", path]) as engine:
        try:
            bench.eventually(pid.exists)
        finally:
            os.kill(engine.pid, signal.SIGKILL)
    bench.eventually(lambda: not is_running(int(pid.read_text())))
