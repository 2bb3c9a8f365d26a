"""Every command by name, so that listing them imports none, and invoking one imports only its module."""

import gc
from importlib import import_module
from inspect import cleandoc
from types import ModuleType

import click

from playhead.values.collector import Uncollected
from playhead.values.suggest import did_you_mean

# Section, to command, to its summary. A command is in the module of its name.
_SECTIONS = {
    "Write": {
        "init": "Write a starter project.",
        "check": "Find the mistakes in workfiles, running no step.",
        "graph": "Print a workfile as a Mermaid flowchart.",
        "schema": "Print the JSON Schema of workfiles, for editors.",
        "connectors": "List actions and their arguments.",
        "test": "Run test files, with mocks and a virtual clock.",
        "backtest": "Try an edited workfile against past runs.",
    },
    "Run": {
        "run": "Run a workfile, and print its output.",
        "resume": "Go on with a run that is not finished.",
        "fork": "Start a new run that reuses an old one's results.",
        "upgrade": "Move runs in progress to a mended workfile.",
        "do": "Run one action, with no workfile.",
        "start": "Queue a run of a deployment, and print its id.",
    },
    "Deploy": {
        "deploy": "Pin a workfile as its workflow's current deployment.",
        "deployments": "List the versions that have been deployed.",
        "rollback": "Deploy an earlier version of a workflow again.",
        "undeploy": "Stop a workflow's starts and triggers.",
        "pause": "Keep a workflow's schedules from firing.",
        "unpause": "Let paused schedules fire again.",
        "backfill": "Queue the past occurrences of a schedule that had no run.",
    },
    "Serve": {
        "worker": "Execute queued, due and abandoned runs, and fire schedules.",
        "serve": "Be a worker, with the HTTP API, webhooks and web pages.",
        "workers": "List the workers that are alive, and what they serve.",
        "token": "Create, list and revoke named tokens.",
    },
    "Steer": {
        "signal": "Send an event to a run.",
        "publish": "Give an event to every wait and trigger that matches.",
        "cancel": "Cancel a run.",
        "settle": "Decide an attempt whose outcome is unknown.",
    },
    "Look": {
        "list": "List top-level runs, newest first.",
        "deliveries": "List the firings of a workflow's triggers, newest first.",
        "show": "Show a run's steps, and what it waits for.",
        "history": "Print a run's events.",
        "logs": "Print what a run's programs and actions printed.",
        "download": "List a run's files, or print the bytes of one.",
        "snapshot": "Print a run's snapshot.",
        "audit": "List who did what, newest first.",
        "view": "Show an export in the browser, read-only.",
    },
    "Keep": {
        "replay": "Replay a run or an export, contacting nothing.",
        "export": "Print a run and its descendants as one file.",
        "import": "Bring an export into the store.",
        "state": "Read or correct what a workflow keeps between runs.",
        "prune": "Delete old runs that have ended.",
        "delete": "Erase runs that have ended, with their whole lineages.",
    },
}
_COMMANDS = {name: entry for section in _SECTIONS.values() for name, entry in section.items()}


class Catalogue(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _COMMANDS:
            if ctx.resilient_parsing or name.startswith("-"):
                return None
            ctx.fail(f"No such command {name!r}. {did_you_mean(name, _COMMANDS) or ''}".rstrip())
        if name not in self.commands:
            members = vars(_load(name)).values()
            command = next(m for m in members if isinstance(m, click.Command) and m.name == name)
            command.help = f"{_COMMANDS[name]}\n\n{cleandoc(command.help or '')}"
            self.add_command(command)
        return self.commands[name]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for title, section in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in section.items()])


def _load(module: str) -> ModuleType:
    """What imports make lives to the end. Searching it for garbage would take a quarter of a short run."""
    with Uncollected():
        loaded = import_module(f"playhead.cli.commands.{module}")
        gc.freeze()
    return loaded
