"""A scratch folder with a store, used through a fresh engine each time, or by real processes."""

import asyncio
import io
import json
import shlex
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

import playhead
from playhead.store.histories import HistoryTables
from playhead.store.store import Store

HERE = Path(__file__).parent
PATIENCE_SECONDS = 30


class Project:
    def __init__(self):
        self.processes = []

    def flow(self, text, name="flow"):
        """`SEND(a)` stands for the keys of a step `a` that uses the connector."""
        text = textwrap.dedent(text).strip()
        while "SEND(" in text:
            before, _, rest = text.partition("SEND(")
            id, _, after = rest.partition(")")
            text = f"{before}id: {id}, action: outside.send, with: {{name: {id}}}{after}"
        head = f"workfile: 1\nname: {name}\nconnectors: {{outside: ./outside.py}}\n"
        Path(f"{name}.yaml").write_text(f"{head}{text}\n")

    def sent(self):
        return [name for name, _ in self.sent_with_keys()]

    def sent_with_keys(self):
        log = Path("sent.log")
        return [tuple(line.split()) for line in log.read_text().splitlines()] if log.exists() else []

    # In this process.

    def call(self, method, *arguments, hooks=None, **options):
        async def use():
            async with playhead.Engine(**hooks or {}) as engine, asyncio.timeout(PATIENCE_SECONDS):
                return await getattr(engine, method)(*arguments, **options)

        return asyncio.run(use())

    def start(self, id="r", **options):
        return self.call("run", "flow.yaml", id=id, park=True, **options)

    def resume(self, id="r", **options):
        return self.call("resume", id, park=True, **options)

    def status(self, id="r"):
        return self.call("get", id).status

    def export(self, id="r"):
        self.call("export", id, file := io.BytesIO())
        return file.getvalue()

    def events(self, type=None, id="r"):
        """Of the whole tree."""
        lines = map(json.loads, self.export(id).splitlines())
        return [line for line in lines if line["kind"] == "event" and type in (None, line["type"])]

    def assert_sound(self, id="r"):
        """Every run began once, has no number twice or missing, and replays."""
        runs = {}
        for event in self.events(id=id):
            runs.setdefault(event["run"], []).append(event)
        for events in runs.values():
            assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
            assert [event["seq"] for event in events if event["type"] == "run_started"] == [1]
        assert self.call("replay", id, verify=True).runs == len(runs)

    def checkpoints(self):
        with Store.open() as store:
            rows = store.database.query("SELECT run, data FROM checkpoints")
        return {run: json.loads(data) for run, data in rows}

    def formats(self):
        return {run: document["snapshot_format_version"] for run, document in self.checkpoints().items()}

    def rewrite_checkpoints(self, change, runs=None):
        documents = self.checkpoints()
        with Store.open() as store:
            for run in runs or documents:
                changed = change(documents[run])
                data = changed if isinstance(changed, bytes) else json.dumps(changed).encode()
                store.database.execute("UPDATE checkpoints SET data = ? WHERE run = ?", (data, run))

    # In other processes.

    def spawn(self, line, program=("-m", "playhead")):
        command = [sys.executable, *program, *shlex.split(line)]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.processes.append(process)
        return process

    def finish(self, process, exit=0):
        """Its standard output and error."""
        output, messages = process.communicate(timeout=PATIENCE_SECONDS)
        assert process.returncode == exit and "Traceback" not in messages, messages
        return output, messages

    def crash_in(self, step, line):
        Path(f"{step}.kills").touch()
        self.finish(self.spawn(line), -signal.SIGKILL)

    def crash_at_commit(self, side, number, line):
        self.finish(self.spawn(f"{side} {number} {line}", [HERE / "dying.py"]), -signal.SIGKILL)

    def hang_in(self, step, line="run flow.yaml --id r"):
        Path(f"{step}.hangs").touch()
        process = self.spawn(line)
        self.wait_until(lambda: step in self.sent())
        return process

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.005)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PLAYHEAD_STORE", "store.db")
    shutil.copy(HERE / "outside.py", tmp_path)
    project = Project()
    yield project
    for process in project.processes:
        with process:
            process.kill()


@pytest.fixture
def histories_read(monkeypatch):
    """The runs whose events the store has been asked for."""
    read, batches, stored = set(), HistoryTables.batches, HistoryTables.stored

    def counting(tables, run, *arguments):
        read.add(run)
        return batches(tables, run, *arguments)

    monkeypatch.setattr(HistoryTables, "batches", counting)
    monkeypatch.setattr(
        HistoryTables, "stored", lambda tables, runs: read.update(runs) or stored(tables, runs)
    )
    return read
