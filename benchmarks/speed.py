"""Playhead beside its peers and beside bare libraries, on SQLite and on PostgreSQL."""

from typing import NamedTuple

from benchmarks import peers
from benchmarks.chart import draw
from benchmarks.measuring import duration, table

NAMES = {"playhead": "Playhead", **peers.NAMES}
LIBRARIES = "dbos", "langgraph"  # the peers that, like Playhead, need no server


class Row(NamedTuple):
    title: str
    workload: str
    size: int
    unit: str | None  # of a rate; None shows the time
    lacking: tuple[str, ...] = ()
    figure: str = "seconds"

    def shown(self, seconds):
        return f"{self.size / seconds:,.0f} {self.unit}/s" if self.unit else duration(seconds)


CHAIN = Row("Chain of 1,000 steps", "chain", 1000, "steps")
RUNS = Row("500 runs of 3 steps, 100 at once", "runs", 500, "runs")
ROWS = (
    CHAIN,
    Row("Fan-out of 1,000, 100 at once", "fanout", 1000, "steps"),
    RUNS,
    Row("Replay of 1,000 steps", "replay", 1000, None, ("langgraph", "restate")),
    Row(
        "Process start to a finished 3-step run",
        "start",
        3,
        None,
        ("restate", "temporal"),
        "from_process_start",
    ),
)
VARIANTS = {
    "`async def`": ("chain", "fanout"),
    "Plain `def`, on a thread": ("chain_def", "fanout_def"),
    "`async def`, 1,000 steps written out": ("chain_written_out", None),
}
REQUESTS = {"In a chain": "chain_http", "100 at once": "fanout_http"}


def on_sqlite(bench, chart):
    subjects = ["playhead", *peers.available(bench.home)]
    cases = [(s, row.workload, row.size) for row in ROWS for s in subjects if s not in row.lacking]
    cases += [("playhead", name, 1000) for names in VARIANTS.values() for name in filter(None, names)]
    # One round of Temporal takes longer than one of all the others together.
    results = bench.medians(list(dict.fromkeys([("floor", "chain", 1000), *cases])), once=["temporal"])

    times = {
        row: {s: results[s, row.workload, row.size][row.figure] for s in subjects if s not in row.lacking}
        for row in ROWS
    }
    table(
        ("Workload", *map(NAMES.get, subjects), "Against the best peer"),
        *(
            (row.title, *(row.shown(found[s]) if s in found else "" for s in subjects), _lead(found))
            for row, found in times.items()
        ),
    )
    leads = ", ".join(f"{row.workload} {_lead(found, LIBRARIES)}" for row, found in times.items())
    print(f"Against the faster of DBOS and LangGraph (for replay, DBOS): {leads}.\n")
    table(
        ("Action", "Chain", "Fan-out"),
        *(
            (title, *(CHAIN.shown(results["playhead", n, 1000]["seconds"]) if n else "" for n in names))
            for title, names in VARIANTS.items()
        ),
    )
    chain, floor = results["playhead", "chain", 1000], results["floor", "chain", 1000]["seconds"]
    print(
        f"The chain made {chain['commits']:,.0f} commits, and the fan-out "
        f"{results['playhead', 'fanout', 1000]['commits']:,.0f}. Bare commits: {1000 / floor:,.0f}/s, "
        f"of which the chain reaches {floor / chain['seconds']:.0%}.\n"
    )
    if chart:
        groups = {
            row.title: [(NAMES[s], 1 / seconds, row.shown(seconds)) for s, seconds in found.items()]
            for row, found in times.items()
        }
        chart.write_text(draw(groups), encoding="utf-8")


def requests(bench):
    subjects = "playhead", "floor"
    results = bench.medians([(s, workload, 1000) for workload in REQUESTS.values() for s in subjects])

    def row(title, workload):
        ours, bare = (results[s, workload, 1000]["seconds"] for s in subjects)
        return title, f"{1000 / ours:,.0f}/s", f"{1000 / bare:,.0f}/s", f"{bare / ours:.0%}"

    table(
        ("1,000 of `http.get`", "Playhead", "Bare aiohttp", "Share"),
        *(row(title, workload) for title, workload in REQUESTS.items()),
    )


def on_postgres(bench):
    if bench.postgres is None:
        return
    subjects = "playhead", "dbos"
    cases = [(s, row.workload, row.size) for row in (CHAIN, RUNS) for s in subjects]
    results = bench.medians(
        [("floor", "chain", 1000), *cases, ("playhead", "wake", 20)], bench.postgres.new_database
    )

    lines, costs = [], []
    for row, steps in ((CHAIN, 1000), (RUNS, 1500)):
        found = {s: results[s, row.workload, row.size]["seconds"] for s in subjects}
        lines.append((row.title, *map(row.shown, found.values()), _lead(found)))
        ours = results["playhead", row.workload, row.size]
        sizes = (f"{ours[name] / steps:,.0f}" for name in ("log_bytes", "table_bytes"))
        costs.append((row.title, duration(ours["server_seconds"] / steps), *sizes))
    table(("Workload", "Playhead", "DBOS", "Ratio"), *lines)
    table(("Per step", "Server CPU", "Bytes of write-ahead log", "Bytes of tables and indexes"), *costs)
    wake, floor = results["playhead", "wake", 20], results["floor", "chain", 1000]["seconds"]
    print(
        f"Bare commits: {1000 / floor:,.0f}/s. To the next attempt on an idle worker: "
        f"{duration(wake['after_start'])} after `start`, {duration(wake['after_signal'])} after `signal`.\n"
    )


def _lead(seconds, among=peers.NAMES):
    best = min(seconds[peer] for peer in among if peer in seconds)
    return f"{best / seconds['playhead']:.1f}×"
