"""Prints the tables of docs/performance.md. Each measurement also goes to standard error as it is made."""

import argparse
import sys
import time
from pathlib import Path

from benchmarks import growth, service, speed
from benchmarks.layers import layers
from benchmarks.measuring import Bench
from benchmarks.upgrade import upgrade

PARTS = {
    "sqlite": lambda bench: speed.on_sqlite(bench, options.chart),
    "http": speed.requests,
    "postgres": speed.on_postgres,
    "layers": layers,
    "workers": service.workers,
    "webhooks": service.webhooks,
    "wide": growth.wide,
    "killed": growth.killed,
    "written": growth.written,
    "appending": growth.appending,
    "signals": growth.signals,
    "parked": growth.parked,
    "search": growth.search,
    "upgrade": lambda bench: upgrade(bench, options.runs),
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART", help=", ".join(PARTS))
parser.add_argument("--rounds", type=int, default=5)
parser.add_argument(
    "--home", type=Path, default=Path(".bench"), help="the peers' environment; stores go there too"
)
parser.add_argument("--runs", type=int, default=10_000, help="how many parked runs are upgraded")
parser.add_argument("--chart", type=Path, help="where to write the chart, as SVG")
options = parser.parse_args()

with Bench(options.home.absolute(), options.rounds) as bench:
    for name in options.only:
        began = time.monotonic()
        print(f"## {name}\n", flush=True)
        PARTS[name](bench)
        print(f"  {name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
