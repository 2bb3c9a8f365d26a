"""Builds a request from a step's arguments, so that no text in them can change the request's shape."""

import codecs
import json as standard_json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.message import Message
from functools import lru_cache, partial
from typing import NamedTuple
from urllib.parse import quote, quote_plus, urljoin, urlsplit

from msgspec import UNSET, Struct
from yarl import URL

from playhead.connectors.api import ActionError
from playhead.connectors.text import encoded
from playhead.values.files import File
from playhead.values.json import Json, as_text, encode

_ABSOLUTE = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
_PLACEHOLDER = re.compile(r"\{([\w.-]+)\}")
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")
_URL_PUNCTUATION = "%/?:@!$&'()*+,;=[]"
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_FRAMING = ("content-length", "transfer-encoding")  # these follow from the body


class Content(NamedTuple):
    data: bytes
    type: str
    rewrite: Callable[[str], bytes] | None = None  # in a charset other than UTF-8
    pieces: tuple[bytes | File, ...] = ()  # in place of `data`, and streamed

    def label(self, media_type: str) -> str:
        """A Content-Type that was given for a multipart body cannot know its boundary."""
        if "; boundary=" in self.type and "boundary=" not in media_type.lower():
            return f"{media_type};{self.type.partition(';')[2]}"
        return media_type

    def labelled(self, media_type: str) -> "Content":
        """As it must be sent under that Content-Type."""
        if not self.rewrite or media_type == self.type:
            return self
        charset = charset_of(media_type)
        with suppress(LookupError):  # rewriting says so
            if codecs.lookup(charset).name == "utf-8":
                return self
        return self._replace(data=self.rewrite(charset))


class Request(Struct):
    method: str
    url: URL
    headers: Mapping[str, Json]
    content: Content | None

    def __str__(self) -> str:
        """For messages: without the credentials and the query."""
        return f"{self.method} {self.url.origin()}{self.url.raw_path}"


def address(base_url: str | None, url: str, path: Mapping[str, Json] | None, query: Json) -> URL:
    url = url.strip()
    if not _ABSOLUTE.match(url):
        if base_url is None:
            raise _invalid(
                f'"{url}" is not a whole URL. Start it with https://, or give the connector a base_url.'
            )
        base, _, base_query = base_url.strip().partition("?")
        resource, _, own_query = url.partition("?")
        joined = f"{base.rstrip('/')}/{resource.lstrip('/')}" if resource else base
        url = f"{joined}?{_joined(base_query, own_query)}"
    return parse_url(_filled(url, path or {}), _form_encoded(query or {}))


def parse_url(url: str, more_query: str = "", base: str = "") -> URL:
    """Escapes stay as they are written: a signed URL breaks if they are normalised."""
    site, query = _parted(url, base)
    if not (query := _joined(query, more_query)):
        return site
    return URL.build(
        scheme=site.scheme, authority=site.raw_authority, path=site.raw_path, query_string=query, encoded=True
    )


@lru_cache(1024)
def _parted(url: str, base: str) -> tuple[URL, str]:
    try:
        parts = urlsplit(urljoin(base, url))
        site = URL(f"{parts.scheme}://{parts.netloc}")
        if site.scheme not in ("http", "https") or not site.host:
            raise ValueError("it needs http:// or https://, and a host")
    except ValueError as error:
        raise _invalid(f'"{url}" cannot be requested: {error}') from error
    whole = URL.build(
        scheme=site.scheme, authority=site.raw_authority, path=_escaped(parts.path), encoded=True
    )
    return whole, _escaped(parts.query)


def content(json: Json, form: Json, body: str | None, *uploads: Content) -> Content | None:
    given = [*uploads]
    if json is not UNSET:
        # With escapes, it reads the same to a server that takes all JSON for UTF-8.
        given.append(
            Content(encode(json), "application/json", lambda to: written(standard_json.dumps(json), to))
        )
    if form is not None:
        given.append(form_content(form))
    if body is not None:
        given.append(Content(body.encode(), "text/plain; charset=utf-8", partial(written, body)))
    if len(given) > 1:
        raise _invalid("a request has one body: give only one of json, form, multipart and body")
    return given[0] if given else None


def form_content(fields: Mapping[str, Json]) -> Content:
    def write(charset: str) -> bytes:
        return _form_encoded(fields, charset).encode()

    return Content(write("utf-8"), "application/x-www-form-urlencoded", write)


def charset_of(media_type: str) -> str:
    described = Message()
    described["content-type"] = media_type
    return described.get_content_charset() or "utf-8"


def written(text: str, charset: str, noun: str = "the body") -> bytes:
    try:
        return encoded(text, charset)
    except ValueError as error:
        raise _invalid(f"{noun} cannot be written as its Content-Type says: {error}") from error


def header_lines(*layers: Mapping[str, Json]) -> dict[str, str]:
    """A later layer wins, in any letter case, and its null takes a header out."""
    merged = {name.lower(): (name, value) for layer in layers for name, value in layer.items()}
    lines = {}
    for key, (name, value) in merged.items():
        if value is None or key in _FRAMING:
            continue
        if not _HEADER_NAME.fullmatch(name):
            raise _invalid(f"{encode(name).decode()} cannot be the name of a header")
        lines[name] = as_text(value).strip()
        if _CONTROL.search(lines[name]):
            raise _invalid(f"the header {name} holds a line break or another control character")
    return lines


def _filled(url: str, path: Mapping[str, Json]) -> str:
    if not path and "{" not in url:
        return url
    resource = url.partition("?")[0]
    if missing := [name for name in _PLACEHOLDER.findall(resource) if name not in path]:
        raise _invalid(f"the URL has {{{missing[0]}}}, but `path` has no value for it")
    texts = {f"{{{name}}}": quote(as_text(value), safe="") for name, value in path.items()}
    for placeholder, text in texts.items():
        if placeholder not in url:
            raise _invalid(f"`path` has a value for {placeholder}, but the URL has no such place")
        if text in ("", ".", "..") and placeholder in resource.split("/"):
            raise _invalid(f'{placeholder} is "{text}", which would address another resource')
    return re.sub(r"\{[^{}]+\}", lambda match: texts.get(match[0], match[0]), url)


def _form_encoded(fields: Mapping[str, Json], charset: str = "utf-8") -> str:
    pairs = []
    for name, value in fields.items():
        for item in value if isinstance(value, list) else (value,):
            if item is not None:
                pairs.append(f"{_field(name, charset)}={_field(as_text(item), charset)}")
    return "&".join(pairs)


def _field(text: str, charset: str) -> str:
    if charset != "utf-8":
        return quote_plus(written(text, charset))
    return text if text.isascii() and text.isalnum() else quote_plus(text)


def _escaped(text: str) -> str:
    return quote(_STRAY_PERCENT.sub("%25", text), safe=_URL_PUNCTUATION, errors="surrogateescape")


def _joined(first: str, second: str) -> str:
    return f"{first}&{second}" if first and second else first or second


def _invalid(message: str) -> ActionError:
    return ActionError("invalid_input", message)
