"""`token`."""

import click

from playhead.cli import arguments, terminal
from playhead.cli.command import command, json_option, store_option
from playhead.cli.render.words import titled_table, to_the_second
from playhead.cli.session import with_engine
from playhead.cli.terminal import paint
from playhead.engine.backend import Backend
from playhead.engine.methods.people import ROLES, Token
from playhead.values.times import parse_instant


@click.group("token")
@store_option
def token() -> None:
    """They are for the API and the pages of `serve`."""


@command("create")
@click.argument("name")
@click.option(
    "--role", type=click.Choice(ROLES), required=True, help="A viewer reads; an operator also acts."
)
@click.option("--workflow", "workflows", metavar="NAME", multiple=True, help="Only for these. Default: all.")
@click.option("--expires", metavar="DURATION", help="Such as 90d. Default: never.")
@with_engine
async def create(
    engine: Backend, name: str, role: str, workflows: tuple[str, ...], expires: str | None
) -> None:
    """Print a new token, once."""
    if expires:
        arguments.require_unit(expires, "--expires")
    terminal.result(await engine.create_token(name, role, workflows=workflows, expires=expires))
    deployed = {deployment.name for deployment in await engine.deployments()}
    for workflow in sorted({*workflows} - deployed):
        terminal.warn(f'No workflow "{workflow}" is deployed now.')
    terminal.say("Keep it now: only its hash is stored.")


@command("list")
@json_option
@with_engine
async def list_(engine: Backend, as_json: bool) -> None:
    """List the tokens by name."""
    tokens = await engine.tokens()
    if as_json:
        terminal.result_document(tokens)
    elif tokens:
        titles = ("NAME", "ROLE", "WORKFLOWS", "CREATED", "STATE")
        terminal.result(*titled_table(titles, (_row(one, engine.now()) for one in tokens)))
    else:
        terminal.say("There are no named tokens.")


@command("revoke")
@click.argument("name")
@with_engine
async def revoke(engine: Backend, name: str) -> None:
    """End a token, with its sessions and streams."""
    await engine.revoke_token(name)
    terminal.say(f"The token {paint(name)} is revoked.")


def _row(one: Token, now: int) -> list[str]:
    state = "valid"
    if one.revoked_at:
        state = f"revoked {to_the_second(one.revoked_at)}"
    elif one.expires_at:
        word = "valid until" if parse_instant(one.expires_at) > now else "expired"
        state = f"{word} {to_the_second(one.expires_at)}"
    workflows = paint(", ".join(one.workflows or ["(all)"]))
    return [paint(one.name), one.role, workflows, to_the_second(one.created_at), state]


for _command in (create, list_, revoke):
    token.add_command(_command)
