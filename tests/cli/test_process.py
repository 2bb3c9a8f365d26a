"""What only a real process shows: signals, pipes, terminals and imports."""

import os
import pty
import re
import signal
import subprocess
import sys
import termios
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from playhead.values.release import VERSION

GATED = """
    steps:
      - {id: slow, run: "touch began; until [ -e gate ]; do sleep 0.01; done"}
      - {id: later, run: touch later}
"""


@pytest.fixture
def spawn(shell):
    with ExitStack() as stack:

        def start(line, python=(), **streams):
            streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
            command = [sys.executable, *python, "-m", "playhead", *line.split()]
            process = stack.enter_context(subprocess.Popen(command, text=True, **streams))
            stack.callback(process.kill)
            return process

        yield start


def stop_during_an_attempt(shell, spawn, number, flow=GATED):
    shell.flow(flow)
    process = spawn("run flow.yaml --id r")
    while not Path("began").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(number)
    assert any(line.startswith("Stopping") for line in process.stderr)
    return process


def test_a_signal_lets_the_attempt_end_and_starts_no_other(shell, spawn):
    process = stop_during_an_attempt(shell, spawn, signal.SIGTERM)
    Path("gate").touch()
    assert process.wait(20) == 3 and "playhead resume r" in process.stderr.read()
    assert not Path("later").exists()
    shell("resume r")
    assert Path("later").exists()


def test_a_second_signal_stops_the_attempt(shell, spawn):
    process = stop_during_an_attempt(shell, spawn, signal.SIGINT)
    process.send_signal(signal.SIGINT)
    assert process.wait(20) == 3 and "playhead settle r slow --retry" in process.stderr.read()


def test_a_second_signal_does_not_wait_for_a_program_that_ignores_it(shell, spawn):
    process = stop_during_an_attempt(
        shell, spawn, signal.SIGINT, GATED.replace("touch began", "trap '' TERM; touch began")
    )
    process.send_signal(signal.SIGINT)
    assert process.wait(20) == 3 and process.stderr.read().startswith("Stopped.")
    assert "playhead settle r slow --retry" in shell("resume r", exit=3).stderr


def test_closed_streams_are_no_error(shell, spawn):
    shell.flow("steps: [{id: a, run: touch ran}]")
    process = spawn("run flow.yaml", preexec_fn=lambda: os.closerange(0, 3))
    assert process.wait(20) == 0 and Path("ran").exists()


@pytest.mark.parametrize("line", ["history r", "export r"])
def test_a_reader_that_has_gone_is_no_error(shell, spawn, line):
    shell.flow("steps: [{id: a, set: 1}]")
    shell("run flow.yaml --id r")
    process = spawn(line)
    process.stdout.close()
    assert (process.wait(20), process.stderr.read()) == (141, "")


def test_a_run_outlives_the_reader_of_its_messages(shell, spawn):
    shell.flow("steps: [{id: a, set: 1}]")
    process = spawn("run flow.yaml")
    process.stderr.close()
    assert (process.wait(20), process.stdout.read()) == (0, "1\n")


def test_a_terminal_gets_a_live_tree_that_fits_it(shell, spawn, monkeypatch):
    shell.flow("steps: [{id: inner, label: '[bold]" + "wide " * 20 + "', wait_for: go}]", "child")
    early = "".join(f"  - {{id: s{n}, set: 1}}\n" for n in range(30))
    shell.flow(f"steps:\n{early}  - {{id: each, repeat: 2, steps: [{{id: sub, call: ./child.yaml}}]}}")
    monkeypatch.setenv("TERM", "xterm")
    for name in ("COLUMNS", "LINES"):
        monkeypatch.delenv(name, raising=False)
    screen, device = pty.openpty()
    termios.tcsetwinsize(device, (10, 60))
    process = spawn("run flow.yaml --id r", stdin=device, stderr=device, env=os.environ)
    os.close(device)
    drawn = b""
    for awaited in (b" 0/2", b" 1/2"):
        while awaited not in drawn:
            drawn += os.read(screen, 65536)
        shell("signal r go 7")
    with suppress(OSError):  # how Linux says that the other end has closed
        while more := os.read(screen, 65536):
            drawn += more
    os.close(screen)
    assert (process.wait(20), process.stdout.read()) == (0, "7\n")

    text = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", drawn.decode()).replace("\r\n", "\n")
    frames = [frame.splitlines() for frame in text.split("\r")]
    assert all(len(frame) <= 10 and all(len(line) <= 60 for line in frame) for frame in frames)
    *_, loop, call, inner = next(frame for frame in frames if " 1/2" in "".join(frame))
    assert "each  repeat  ━━━━━━━━━━────────── 1/2" in loop and call.startswith("  ◷ 1.sub  call")
    assert inner.startswith("    ◷ inner ([bold]wide") and inner.endswith("…")
    assert "2/2" in frames[-1][-2] and frames[-1][-1] == "Run r completed."


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("--help", {"asyncio", "sqlite3", "yaml", "rich"}),
        ("replay r", {"asyncio", "markupsafe", "yaml", "aiohttp", "jsonschema_rs", "rich"}),
        ("run flow.yaml", {"aiohttp", "jinja2", "rich"}),
    ],
)
def test_a_command_imports_only_what_it_needs(shell, spawn, line, unwanted):
    shell.flow("steps: [{id: a, set: '${{ 1 + 1 }}'}]")
    shell("run flow.yaml --id r")
    process = spawn(line, python=("-X", "importtime"))
    imported = set(re.findall(r"\| +(\w+)$", process.communicate()[1], re.MULTILINE))
    assert process.returncode == 0 and "click" in imported and not imported & unwanted


def test_version_and_every_command_has_help(shell):
    assert shell("--version").stdout == f"playhead {VERSION}\n"
    commands = re.findall(r"^  ([a-z]+)  +(.*)", shell("--help").stdout, re.MULTILINE)
    assert len(commands) == 43
    for name, summary in commands:
        assert summary in shell(f"{name} --help").stdout
