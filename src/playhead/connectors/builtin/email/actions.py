"""The `email` connector's contract. Describing it imports no mail library."""

from typing import Annotated, Literal, NotRequired, TypedDict

from msgspec import Meta

from playhead.connectors.api import action
from playhead.connectors.blocking_work import Errand
from playhead.connectors.invocation import Invocation
from playhead.connectors.needs import Needs, is_absolute
from playhead.values.files import FileValue, is_file
from playhead.values.json import Json

CONTRACT_VERSION = "1"

Addresses = Annotated[
    str | list[str] | None, Meta(description="Such as ada@example.com, or Ada <ada@example.com>.")
]


class Config(TypedDict):
    host: Annotated[str, Meta(min_length=1)]
    # As text too, which is all that a secret can be.
    port: NotRequired[Annotated[int, Meta(ge=1, le=65535)] | Annotated[str, Meta(pattern="^[0-9]{1,5}$")]]
    user: NotRequired[str]
    password: NotRequired[str]
    tls: NotRequired[bool | Literal["starttls", "implicit"]]


class Attachment(TypedDict, total=False):
    """A file is one, by its last three keys and its name."""

    name: str
    path: str | FileValue
    content: str
    size: int
    media_type: str
    hash: str


class Sent(TypedDict):
    message_id: str
    recipients: list[str]


def needs(arguments: Json, config: Json) -> Needs:
    attachments = arguments.get("attachments") if isinstance(arguments, dict) else None
    listed = attachments if isinstance(attachments, list) else [attachments]
    paths = (item.get("path") if isinstance(item, dict) else item for item in listed)
    return Needs(folder=not all(path is None or is_absolute(path) for path in paths))


@action(timeout=60)
async def send(
    context: Invocation,
    from_: Annotated[str, Meta(description="The sender's address.")],
    to: Addresses = None,
    cc: Addresses = None,
    bcc: Addresses = None,
    reply_to: Addresses = None,
    subject: str = "",
    text: Annotated[str | None, Meta(description="The message as plain text.")] = None,
    html: Annotated[str | None, Meta(description="The message as HTML.")] = None,
    attachments: Annotated[
        list[str | Attachment] | None,
        Meta(description="Files, paths, or a name with one of those or a text content."),
    ] = None,
) -> Sent:
    """Send a message, to all of its recipients or to none."""
    from playhead.connectors.builtin.email import delivery
    from playhead.connectors.builtin.email import message as email_message

    errand = Errand(context)
    attached: list[Json] = []
    for item in attachments or []:
        entry: Json = {"path": item} if isinstance(item, str) or is_file(item) else item
        if isinstance(entry.get("path"), dict):
            entry = entry | {"path": await context.files.fetch(entry["path"])}
        attached.append(entry)

    def compose_and_deliver() -> Sent:
        message = email_message.Message(from_, subject, context.key)
        message.address({"To": to, "Cc": cc, "Bcc": bcc, "Reply-To": reply_to})
        data = message.written(text, html, attached, context)
        delivery.deliver(message.sender, message.recipients, data, errand)
        return {"message_id": message.id, "recipients": message.recipients}

    return await errand.run(compose_and_deliver)
