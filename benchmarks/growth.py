"""Whether costs stay linear: each is measured at a small size and at a large one."""

from benchmarks.measuring import duration, middle, table

WIDEST = 300_000
SEARCHED = 100_000


def megabytes(count):
    return f"{count:,.0f} MB"


def at(bench, workload, *sizes):
    return {size: bench.measure("growth", workload, size) for size in sizes}


def on_one_store(bench, size, *workloads):
    """Each workload finds what those before it have left."""
    with bench.folder() as folder:
        return [bench.measure("growth", workload, size, folder=folder) for workload in workloads]


def wide(bench):
    loops = at(bench, "wide", WIDEST // 10)
    loops[WIDEST], export, *replays = on_one_store(
        bench, WIDEST, "wide", "export", *("replay", "replay_export") * bench.rounds
    )
    of_store, of_export = middle(replays[::2]), middle(replays[1::2])
    table(
        (
            "Items",
            "First starts after",
            "Per item",
            "Peak memory",
            "Stored per item",
            "A 3-step run beside it",
        ),
        *(
            (
                f"{size:,}",
                duration(found["first"]),
                duration(found["seconds"] / size),
                megabytes(found["peak"]),
                f"{found['stored'] / size:,.0f} bytes",
                f"{duration(found['small_median'])}, at worst {duration(found['small_worst'])}",
            )
            for size, found in loops.items()
        ),
    )
    streaming = {"Export": export, "Replay from the store": of_store, "Replay of the export": of_export}
    table(
        (f"Of the {WIDEST:,} steps", "Time", "Peak memory"),
        *((name, duration(found["seconds"]), megabytes(found["peak"])) for name, found in streaming.items()),
    )
    print(f"The export's replay takes {of_export['seconds'] / of_store['seconds']:.1f}× the store's.\n")


def killed(bench):
    table(
        ("Killed after", "Resumes and ends in"),
        *(
            (f"{size:,} iterations", duration(found["seconds"]))
            for size, found in at(bench, "killed", 3000, 30_000).items()
        ),
    )


def written(bench):
    writing = {
        "A loop": at(bench, "loop", 1000, 10_000),
        "A 1 MB value passed along": at(bench, "passed", 100, 1000),
        "Waits signalled one by one": at(bench, "waits", 1000, 10_000),
    }
    table(
        ("Workload", "Steps", "Bytes stored", "Bytes written", "Time"),
        *(
            (title, f"{size:,}", f"{found['stored']:,}", f"{found['written']:,}", duration(found["seconds"]))
            for title, sizes in writing.items()
            for size, found in sizes.items()
        ),
    )


def appending(bench):
    def row(size):
        run, export, replay = on_one_store(bench, size, "appending", "export", "replay")
        sizes = f"{run['stored']:,}", f"{export['exported']:,}"
        return f"{size:,}", duration(run["seconds"]), *sizes, megabytes(replay["peak"])

    table(
        ("Appends to `loop.previous`", "Time", "Bytes stored", "Bytes exported", "Peak memory of replay"),
        *map(row, (500, 5000)),
    )


def signals(bench):
    runs = {
        "waiting children": at(bench, "children", 400, 4000),
        "iterations with `undo` behind it": at(bench, "undoable", 2000, 20_000),
    }
    table(
        ("One signal to a parked run with", "In a fresh engine", "In an engine that has had the run"),
        *(
            (f"{size:,} {title}", duration(found["fresh"]), duration(found["again"]))
            for title, sizes in runs.items()
            for size, found in sizes.items()
        ),
    )
    if bench.postgres:
        answers = {
            n: bench.measure("service", "answered", n, bench.postgres.new_database()) for n in (400, 4000)
        }
        table(
            ("Waiting children", "One signal after another, on two workers and PostgreSQL"),
            *((f"{n:,}", duration(found["seconds"])) for n, found in answers.items()),
        )


def parked(bench):
    table(
        ("Parked runs", "`list`, 50 runs", "`signal`", "Finding due timers"),
        *(
            (f"{size:,}", *(duration(found[name]) for name in ("list", "signal", "due")))
            for size, found in at(bench, "parked", 100, 100_000).items()
        ),
    )


def search(bench):
    table(
        ("Store", f"`list --input` for one of {SEARCHED:,} runs"),
        *(
            (store, duration(bench.measure("growth", "search", SEARCHED, new_url())["seconds"]))
            for store, new_url in bench.stores().items()
        ),
    )
