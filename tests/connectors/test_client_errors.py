"""What the errors of real client libraries make of a Python action's attempt."""

import socket
import textwrap

import pytest
from support.service import DROP, HANG, Reply

POSTS = {
    "urllib.request": "urllib.request.urlopen(url, b'{}', patience).read()",
    "requests": "requests.post(url, timeout=patience).raise_for_status()",
    "httpx": "httpx.post(url, timeout=patience).raise_for_status()",
    "httpx, asyncio": "async with httpx.AsyncClient(timeout=patience) as client:\n"
    "    (await client.post(url)).raise_for_status()",
    "aiohttp": "limit = aiohttp.ClientTimeout(sock_connect=patience, sock_read=patience)\n"
    "async with aiohttp.request('POST', url, timeout=limit, raise_for_status=True) as answer:\n"
    "    await answer.read()",
}
FAILED, POSSIBLE = ("failed", "error", False), ("failed", "error", True)
LOST, LATE = ("ambiguous", "connection_lost", False), ("ambiguous", "timeout", False)


@pytest.fixture
def act(bench):
    def act(imports, body, url="", patience=20):
        head = f"import playhead, {imports}\n@playhead.action\n{'async ' * ('await' in body)}"
        bench.write("mine.py", f"{head}def act(url, patience):\n{textwrap.indent(body, '    ')}")
        ended = bench.action("mine.act", {"url": url, "patience": patience}, connectors={"mine": "./mine.py"})
        return ended.outcome, ended.code, ended.possible_effect

    return act


@pytest.fixture(params=POSTS)
def post(act, request):
    pytest.importorskip(request.param.partition(",")[0])
    return lambda url, **options: act(request.param, POSTS[request.param], url, **options)


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield unused.getsockname()[1]


def cut_short():
    yield b"{"
    raise ConnectionAbortedError


def test_an_answer_that_is_lost_is_ambiguous(post, service):
    service.answers(DROP, Reply(200, cut_short()), HANG)
    assert [post(service.url), post(service.url), post(service.url, patience=0.3)] == [LOST, LOST, LATE]


def test_statuses(post, service):
    for status, ending in {400: FAILED, 500: POSSIBLE, 502: LOST, 503: FAILED, 504: LOST}.items():
        service.answers(Reply(status))
        assert post(service.url) == ending, status


def test_a_connection_that_was_never_made_is_a_failure(post, closed_port):
    assert post(f"http://127.0.0.1:{closed_port}") == FAILED
    # With its backlog full, a listener leaves further connections unanswered.
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as full,
        socket.create_connection(full.getsockname()),
    ):
        assert post(f"http://127.0.0.1:{full.getsockname()[1]}", patience=0.1) == FAILED


@pytest.mark.parametrize(
    ("handler", "ending"),
    [
        ("raise RuntimeError('no luck') from error", LOST),
        ("raise RuntimeError('no luck') from None", LOST),
        ("{}['slip']", LOST),
        ("raise ExceptionGroup('', [KeyError(), error])", LOST),
        ("urllib.request.urlopen('http://127.0.0.1:PORT')", LOST),
        ("raise playhead.ActionError('unavailable', 'no luck') from error", LOST),
        ("raise playhead.ActionError('error', 'I looked, and nothing was done') from None", FAILED),
    ],
)
@pytest.mark.parametrize("start", ["", "await asyncio.sleep(0)\n"], ids=["def", "async def"])
def test_a_lost_answer_behind_what_was_raised(act, service, closed_port, start, handler, ending):
    service.answers(DROP)
    body = f"{start}try: {POSTS['urllib.request']}\nexcept OSError as error: {handler}"
    assert act("asyncio, urllib.request", body.replace("PORT", str(closed_port)), service.url) == ending


def test_postgres(act, postgres_url, closed_port):
    def execute(sql, url=postgres_url):
        return act("psycopg", f"with psycopg.connect(url, autocommit=True) as db: db.execute({sql!r})", url)

    assert execute("SELECT pg_terminate_backend(pg_backend_pid())") == LOST
    assert execute("SELECT 1", f"postgresql://127.0.0.1:{closed_port}/shop") == FAILED
    assert execute("SELECT 1 / 0") == FAILED
    assert execute("SET statement_timeout = 1; SELECT pg_sleep(60)") == FAILED
    severed = "socket.socket(fileno=os.dup(db.fileno())).shutdown(socket.SHUT_RD)"
    body = f"db = psycopg.connect(url)\n{severed}\ndb.execute('SELECT pg_sleep(1)')"
    assert act("os, socket, psycopg", body, postgres_url) == LOST


REFUSAL = "playhead.ActionError('error', 'no')"
MAYBE = "playhead.PossibleEffect('error', 'maybe')"
NO_ANSWER = "playhead.AmbiguousOutcome('connection_lost', 'no answer')"


@pytest.mark.parametrize(
    ("body", "ending"),
    [
        (f"raise ExceptionGroup('', [{REFUSAL}, {MAYBE}])", POSSIBLE),
        (f"raise RuntimeError from {MAYBE}", POSSIBLE),
        (f"try:\n    raise {NO_ANSWER}\nfinally:\n    raise OSError", LOST),
        (f"try:\n    raise {NO_ANSWER}\nexcept Exception:\n    raise {REFUSAL} from None", FAILED),
        ("(inner := asyncio.ensure_future(asyncio.sleep(9))).cancel()\nawait inner", POSSIBLE),
        (
            "async with asyncio.timeout(0):\n try:\n  await asyncio.sleep(9)\n finally:\n  1 / 0",
            POSSIBLE,
        ),
        (
            "async with asyncio.TaskGroup() as group:\n group.create_task(asyncio.sleep(9))\n await 1",
            POSSIBLE,
        ),
    ],
)
def test_the_least_certain_of_an_actions_own_errors_decides(act, body, ending):
    assert act("asyncio", body) == ending
