"""The vendors' libraries' client. It keeps a turn's answer: they lose a 200 that is not what they expect."""

import os
from contextvars import ContextVar
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx2
from pydantic_ai.models import create_async_httpx2_client

_ACCOUNT_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
_HEADER_LISTS = ("ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS")

_answers: ContextVar[list[httpx2.Response]] = ContextVar("answers")


def new_client(is_for_vendor: bool) -> httpx2.AsyncClient:
    client = create_async_httpx2_client()
    client.cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))  # all runs share it
    if not is_for_vendor:
        client.event_hooks["request"].append(_withhold)
    client.event_hooks["response"].append(_keep)
    return client


def watch() -> list[httpx2.Response]:
    """A list that will hold this task's latest answer, if that is a success and no stream."""
    _answers.set([])
    return _answers.get()


async def _withhold(request: httpx2.Request) -> None:
    """The headers that the vendors' libraries take from the environment."""
    lines = [f"{name}:{os.environ.get(variable)}" for name, variable in _ACCOUNT_HEADERS.items()]
    lines += (line for variable in _HEADER_LISTS for line in os.environ.get(variable, "").split("\n"))
    for name, _, value in (line.partition(":") for line in lines):
        if request.headers.get(name.strip()) == value.strip():
            del request.headers[name.strip()]


async def _keep(response: httpx2.Response) -> None:
    answers = _answers.get([])
    answers.clear()
    if response.is_success and not response.headers.get("content-type", "").startswith("text/event-stream"):
        await response.aread()
        answers.append(response)
