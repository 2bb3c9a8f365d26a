"""Runs each measurement in a process of its own, on a fresh store."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from benchmarks import peers

HERE = Path(__file__).parent
_LEAST_SECONDS = 3


class Bench(ExitStack):
    """Use it with `with`, which stops PostgreSQL if a part has started it."""

    def __init__(self, home, rounds):
        super().__init__()
        self.home = home
        self.rounds = rounds

    @cached_property
    def postgres(self):
        """A throwaway cluster, or None."""
        from tests.support.postgres import Cluster, find_binaries

        if (binaries := find_binaries()) is None:
            print("PostgreSQL is left out: its server is not installed.\n")
            return None
        return self.enter_context(Cluster(binaries, fsync=True))

    def stores(self):
        """By each store's name, a function that gives the `url` of a measurement."""
        return {"SQLite": lambda: None} | (
            {"PostgreSQL": self.postgres.new_database} if self.postgres else {}
        )

    def folder(self):
        # Not in the system's temporary folder, which may be in memory, where a sync costs nothing.
        return tempfile.TemporaryDirectory(dir=self.home, prefix="store-")

    def measure(self, subject, workload, size, url=None, folder=None):
        python = peers.python_for(subject, self.home) if subject in peers.NAMES else [sys.executable]
        with self.folder() as fresh:
            command = [*python, HERE / "subjects" / f"run_{subject}.py", workload, str(size), folder or fresh]
            began = time.time()
            done = subprocess.run(command + [url] * bool(url), stdout=subprocess.PIPE, check=True)
        figures = json.loads(done.stdout)
        if "done_at" in figures:
            figures["from_process_start"] = figures.pop("done_at") - began
        print(f"  {subject} {workload} {size}: {figures}", file=sys.stderr)
        return figures

    def medians(self, cases, new_url=lambda: None, once=()):
        """Each round measures every case, so that a slow minute falls on all alike.

        The subjects in `once` take part in the first round alone.
        """
        samples = defaultdict(list)
        for _ in range(self.rounds):
            for case in cases:
                if case[0] not in once or case not in samples:
                    samples[case].append(self._averaged(case, new_url))
        return {case: middle(found) for case, found in samples.items()}

    def _averaged(self, case, new_url):
        """A slow measurement averages a machine's swings out by itself. A brief one is repeated to match."""
        found, until = [], time.monotonic() + _LEAST_SECONDS
        while not found or time.monotonic() < until:
            found.append(self.measure(*case, new_url()))
        return middle(found, statistics.fmean)


def middle(samples, of=statistics.median):
    """Of each figure."""
    return {name: of(sample[name] for sample in samples) for name in samples[0]}


def table(*rows):
    header, *body = ("| " + " | ".join(map(str, row)) + " |" for row in rows)
    print("\n".join([header, "|" + " --- |" * len(rows[0]), *body, ""]), flush=True)


def duration(seconds):
    if seconds >= 1:
        return f"{seconds:.3g} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f} µs"
