import asyncio
import json
import textwrap
import time
from unittest.mock import patch

import pytest
from support.service import Service

from playhead.connectors.attempt import Attempt
from playhead.connectors.performer import Performer
from playhead.connectors.threads import Overruns
from playhead.definition.workflow import Constant
from playhead.expressions.library import Library
from playhead.expressions.values import compile_arguments
from playhead.resolve.resolver import resolve
from playhead.values.errors import UnknownFile
from playhead.values.files import File
from playhead.values.json import content_hash
from playhead.values.secrets import SecretSlot


class KeptInMemory:
    def __init__(self, files):
        self._files = files

    def keep_file(self, run_id, source, as_of):
        content = source.read()
        self._files[content_hash(content)] = content
        return content_hash(content), len(content)

    def copy_file(self, run_id, hash, target):
        if hash not in self._files:
            raise UnknownFile(hash)
        target.write(self._files[hash])

    def close(self):
        pass


class Bench:
    """Resolves a workfile of one step, and makes an attempt of it as the runtime would."""

    def __init__(self, folder, runner):
        self.folder = folder
        self.files = {}  # by hash
        self.restart()
        self.logs = {"stdout": "", "stderr": ""}
        self.wait = runner.run

    def file(self, content, name="given.bin"):
        """The value of a file that the run has."""
        self.files[content_hash(content)] = content
        return File(content, name).value(content_hash(content), len(content))

    def restart(self):
        self.performer = Performer(KeptInMemory(self.files))

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return path

    def resolve(self, step, *, inputs=None, **top):
        declared = {name: {} for name in inputs or {}}
        document = {"workfile": 1, "name": "flow", "inputs": declared, "steps": [{"id": "it", **step}], **top}
        return resolve(self.write("flow.json", json.dumps(document).encode()))

    def attempt(self, step, *, inputs=None, **top):
        """`inputs` reach the step unseen by the checks of the workfile."""
        resolved = self.resolve(step, inputs=inputs, **top)
        workfile = resolved.pinned.root
        step, slots = workfile.steps["it"], []

        def evaluated(field, value):
            if value is None or isinstance(value, Constant):
                return value and value.value
            library = Library("UTC", resolved.pinned.zone, {}.__getitem__, None)
            result, found = compile_arguments(value.source, library, value.text_keys)({"inputs": inputs})
            slots.extend(SecretSlot([field, *slot.path], slot.offset, slot.name) for slot in found)
            return result

        arguments = evaluated("arguments", step.arguments)
        config = workfile.workflow.configs.get(getattr(step, "connector", None))
        config = None if isinstance(config, Constant) else evaluated("config", config)
        timeout = evaluated("timeout", step.timeout)
        return Attempt(
            "r1",
            "it",
            1,
            "key-1",
            workfile,
            step,
            resolved.folder,
            arguments,
            config,
            slots,
            timeout,
            self._log,
        )

    def check(self, attempt):
        self.performer.check(attempt.workfile, attempt.step, attempt.folder, {})

    def perform(self, attempt):
        self.check(attempt)
        return self.wait(self.performer.perform(attempt))

    def step(self, step, **options):
        return self.perform(self.attempt(step, **options))

    def action(self, name, arguments=None, **top):
        return self.step(
            {"action": name, "with": "${{ inputs.all }}"}, inputs={"all": arguments or {}}, **top
        )

    def cancelled(self, attempt, when):
        """Cancels the attempt once `when()` holds. Gives its result, or None if it ended as cancelled."""

        async def cancel():
            task = asyncio.create_task(self.performer.perform(attempt))
            async with asyncio.timeout(20):
                while not when():
                    await asyncio.sleep(0.005)
                task.cancel()
                await asyncio.wait([task])
            return None if task.cancelled() else task.result()

        return self.wait(cancel())

    def timed_out(self, attempt, when):
        """Its timeout passes once `when()` holds."""

        async def expire():
            task = asyncio.create_task(self.performer.perform(attempt))
            async with asyncio.timeout(20):
                while not (deadline.called and when()):
                    await asyncio.sleep(0.005)
                deadline.call_args.args[1]()
                return await task

        with patch("playhead.connectors.deadlines.Deadline") as deadline:
            return self.wait(expire())

    def outlast_threads(self):
        """Waits for those that go on after their attempts."""

        async def ended():
            await asyncio.gather(*self.performer._shared.get(Overruns).values())

        self.wait(ended())

    def eventually(self, condition):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline, "the condition never held"
            time.sleep(0.005)

    def _log(self, stream, text):
        self.logs[stream] += text


@pytest.fixture
def bench(tmp_path):
    with asyncio.Runner() as runner:
        bench = Bench(tmp_path.resolve(), runner)
        yield bench
        runner.run(bench.performer.close())


@pytest.fixture
def service():
    with Service() as service:
        yield service


@pytest.fixture
def other_service():
    with Service() as service:
        yield service
