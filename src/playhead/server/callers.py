"""Who is asking: the bearer of a token, or a browser that has signed in with one."""

import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

from litestar import Request
from litestar.datastructures import Cookie

from playhead.engine.backend import Backend
from playhead.engine.signatures import bearer_of, same
from playhead.store.access import hashed

AnyRequest = Request[Any, Any, Any]

_SESSION_SECONDS = 7 * 86400
_MAIN = "main"  # a role, and the subject of its sessions; that of a named token's is the token's hash
_ALLOWED = {"viewer": ("read",), "operator": ("read", "steer", "publish")}


class Caller(NamedTuple):
    name: str
    role: str
    workflows: Sequence[str] | None = None
    form_key: str = ""  # what each form of its session carries; empty without one

    def may(self, need: str) -> bool:
        if need == "publish" and self.workflows is not None:  # an event reaches every workflow
            return False
        return self.role == _MAIN or need in _ALLOWED.get(self.role, ())


class Callers:
    def __init__(self, engine: Backend, token: str, is_printed: bool = False) -> None:
        """A printed token is new at each start, so sessions outlast it. Any other takes them along."""
        self._engine, self._token = engine, token
        self._seal = "" if is_printed else token

    def bearer(self, request: AnyRequest) -> Caller | None:
        given = bearer_of(request.headers.get("authorization"))
        return self._holder(self._subject(given)) if given else None

    def visitor(self, request: AnyRequest) -> Caller | None:
        """A bearer, or else the session's."""
        if caller := self.bearer(request):
            return caller
        secret = request.cookies.get(_cookie_name(request))
        subject = secret and self._engine.access.session(self._session_id(secret), self._engine.now())
        caller = self._holder(subject) if subject else None
        return caller and caller._replace(form_key=hashed(f"form {secret}").partition(":")[2])

    def sign_in(self, request: AnyRequest, given: str) -> Cookie | None:
        if self._holder(subject := self._subject(given.strip())) is None:
            return None
        secret, now = secrets.token_hex(32), self._engine.now()
        ends = now + _SESSION_SECONDS * 1000
        self._engine.access.open_session(self._session_id(secret), subject, now, ends)
        return _cookie(request, secret, _SESSION_SECONDS)

    def sign_out(self, request: AnyRequest) -> Cookie | None:
        """A browser leaves the cookie out of another site's form, which therefore signs nobody out."""
        if (secret := request.cookies.get(_cookie_name(request))) is None:
            return None
        if self._engine.access.session(id := self._session_id(secret), self._engine.now()):
            self._engine.access.close_session(id)  # anyone may ask, and a stranger takes no write lock
        return _cookie(request, "", 0)

    def _subject(self, token: str) -> str:
        return _MAIN if same(token, self._token) else hashed(token)

    def _holder(self, subject: str) -> Caller | None:
        if subject == _MAIN:
            return Caller("operator", _MAIN)
        token = self._engine.valid_token(subject)
        return Caller(token.name, token.role, token.workflows) if token else None

    def _session_id(self, secret: str) -> str:
        return hashed(f"{secret}\n{self._seal}")


def _cookie_name(request: AnyRequest) -> str:
    """Browsers share cookies between the ports of a host."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"playhead-{port}" if port.isdecimal() else "playhead"


def _cookie(request: AnyRequest, value: str, seconds: int) -> Cookie:
    is_secure = "https" in (request.scope["scheme"], request.headers.get("x-forwarded-proto"))
    return Cookie(
        _cookie_name(request), value=value, max_age=seconds, httponly=True, samesite="lax", secure=is_secure
    )
