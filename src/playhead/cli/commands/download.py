"""`download`."""

import click

from playhead.cli import arguments, terminal
from playhead.cli.command import command, json_option
from playhead.cli.render.words import titled_table
from playhead.cli.session import with_engine
from playhead.cli.terminal import paint
from playhead.engine.backend import Backend


@command("download")
@arguments.run_argument
@click.argument("file", metavar="[NAME|HASH]", required=False)
@click.option("-o", "--output", metavar="PATH", help="Write it there, and not to standard output.")
@json_option
@with_engine
async def download(engine: Backend, run_id: str, file: str | None, output: str | None, as_json: bool) -> None:
    """Those of its descendants too. For example: playhead download r1 q3.pdf -o q3.pdf"""
    if file is None and output is not None:
        raise click.UsageError("Name the file to write. Without -o, this lists them.")
    if file is None:
        return await _list(engine, run_id, as_json)
    if output not in (None, "-"):
        return await engine.download(run_id, file, str(output))
    with terminal.result_file() as stream:
        if stream.isatty():
            raise click.UsageError("A file's bytes could act on your terminal. Give -o PATH, or use a pipe.")
        return await engine.download(run_id, file, stream)


async def _list(engine: Backend, run_id: str, as_json: bool) -> None:
    files = await engine.files(run_id)
    if as_json:
        terminal.result_document(files)
    elif files:
        rows = ([paint(f["name"]), f"{f['size']:,}", paint(f["media_type"]), f["hash"]] for f in files)
        terminal.result(*titled_table(("NAME", "BYTES", "TYPE", "HASH"), rows))
    else:
        terminal.say(paint(f"Run {run_id} has no files."))
