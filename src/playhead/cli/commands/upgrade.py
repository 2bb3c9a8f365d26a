"""`upgrade`."""

import click

from playhead.cli import arguments, exits, terminal
from playhead.cli.command import command
from playhead.cli.session import with_engine
from playhead.engine.backend import Backend


@command("upgrade")
@click.argument("run_ids", metavar="RUN...", nargs=-1, required=True)
@click.option("--file", metavar="FILE", help="Use this workfile in place of the current deployment.")
@arguments.mending_options
@click.option("--dry-run", is_flag=True, help="Give the verdicts, and change nothing.")
@arguments.reason_option
@with_engine
async def upgrade(
    engine: Backend,
    run_ids: tuple[str, ...],
    file: str | None,
    rename: tuple[str, ...],
    drop: tuple[str, ...],
    dry_run: bool,
) -> int:
    """Each run's past stands, and a successor carries on under its id. Prints a line of JSON for each.
    With `-` for RUN, the ids come from standard input:

    \b
    playhead list --workflow billing --outdated --ids | playhead upgrade -
    """
    ids = arguments.run_ids(run_ids)
    renames, resolved = arguments.pairs(rename, "--rename", "OLD=NEW"), None
    if file is not None:
        from playhead.cli.workfiles import resolve_and_warn

        resolved = resolve_and_warn(file)
    verdicts = await engine.upgrade_each(
        ids, terminal.result_json, file=resolved, rename=renames, drop=drop, dry_run=dry_run
    )
    return exits.REFUSED if any(one.verdict == "refused" for one in verdicts) else exits.DONE
