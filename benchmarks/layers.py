"""Where the time of the main workloads goes."""

from benchmarks.measuring import table

_LAYERS = {
    "store": "Store",
    "codec": "Events to and from bytes",
    "machine": "Machine and expressions",
    "host": "Tree, host and engine",
    "attempts": "Checking and calling the action",
    "libraries": "asyncio and aiohttp",
}
_ON_SQLITE = {
    "Chain": ("chain", 3000),
    "Fan-out": ("fanout", 10_000),
    "3-step runs": ("runs", 2000),
    "Replay": ("replay", 3000),
    "`http.get` in a chain": ("chain_http", 1000),
    "`http.get`, 100 at once": ("fanout_http", 2000),
}


def layers(bench):
    found = {title: bench.measure("profile", *case) for title, case in _ON_SQLITE.items()}
    for title in ("Chain", "3-step runs") if bench.postgres else ():
        found[f"{title}, PostgreSQL"] = bench.measure(
            "profile", *_ON_SQLITE[title], bench.postgres.new_database()
        )

    def shares(figures):
        return (f"{figures[layer] / sum(map(figures.get, _LAYERS)):.0%}" for layer in _LAYERS)

    table(("Workload", *_LAYERS.values()), *((title, *shares(figures)) for title, figures in found.items()))
