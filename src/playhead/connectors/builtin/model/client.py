"""Asks a model once, through a client that turns share."""

import asyncio
import inspect
from functools import partial
from typing import Any, NamedTuple, cast

import httpx2
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import AgentRunError, UserError
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.providers import Provider, infer_provider_class
from pydantic_ai.settings import ModelSettings

from playhead.connectors.api import ActionError
from playhead.connectors.builtin.model import failures, http
from playhead.connectors.builtin.model.answers import Answers
from playhead.connectors.builtin.model.contract import TURN_SECONDS, Tool, Turn
from playhead.connectors.builtin.model.messages import as_read_here, conversation, read_reply
from playhead.connectors.builtin.model.tools import Offer
from playhead.connectors.invocation import Invocation
from playhead.connectors.threads import on_thread
from playhead.values.json import Json

_OPEN_MODELS = 32  # a config may be computed from each run's input
_NO_KEY = "unused"  # local servers need none, but the client libraries insist on one
_WATCHED = ("anthropic", "openai", "openai-chat", "openai-responses")  # the protocols that gateways speak


class _Endpoint(NamedTuple):
    name: str
    base_url: str | None
    api_key: str | None


class _Connected:
    """Its connections close when neither `Models` nor any turn is inside its `async with`."""

    def __init__(self, model: Model, key: str | None, client: httpx2.AsyncClient | None) -> None:
        self.model = model
        self.credentials = (key,) if key else ()
        self._client = client
        self._users = 0

    async def __aenter__(self) -> Model:
        self._users += 1
        return await self.model.__aenter__()

    async def __aexit__(self, *_: object) -> None:
        self._users -= 1
        await self.model.__aexit__(None, None, None)
        if self._client and not self._users:
            await self._client.aclose()


class Models:
    def __init__(self) -> None:
        self._open: dict[_Endpoint, _Connected] = {}
        self._opening = asyncio.Lock()

    async def turn(
        self,
        context: Invocation,
        messages: list[Json],
        instructions: str | None,
        tools: list[Tool],
        schema: Json,
    ) -> Turn:
        config = context.config
        endpoint = _Endpoint(config["name"], config.get("base_url"), config.get("api_key"))
        connected = self._open.get(endpoint) or await self._connect(endpoint)
        context.credentials = connected.credentials
        answers = Answers(schema, [tool["name"] for tool in tools])
        offer = Offer([*tools, *answers.tools()])
        asked = conversation(
            messages, answers.instructed(instructions), answers.tool_name, offer, connected.model
        )
        parameters = ModelRequestParameters(function_tools=offer.definitions())
        came, context.sent = http.watch(), True
        try:
            async with connected as model:
                reply = await model_request(
                    model,
                    asked,
                    model_settings=_settings(config.get("settings", {})),
                    model_request_parameters=parameters,
                    instrument=False,
                )
        except Exception as error:
            # The libraries trust an answer's form, so a wrong one can make them raise anything.
            if not came and not isinstance(error, AgentRunError | UserError):
                raise
            raise failures.of_error(endpoint.name, error, came[0] if came else None) from error
        reply = as_read_here(reply)
        failures.require_whole(endpoint.name, reply)
        return read_reply(reply, answers, offer)

    async def close(self) -> None:
        while self._open:
            await self._release_oldest()

    async def _connect(self, endpoint: _Endpoint) -> _Connected:
        async with self._opening:
            if endpoint not in self._open:
                if len(self._open) >= _OPEN_MODELS:
                    await self._release_oldest()
                connected = await on_thread(partial(_build, endpoint))  # it imports the vendor's library
                await connected.__aenter__()
                self._open[endpoint] = connected
            return self._open[endpoint]

    async def _release_oldest(self) -> None:
        await self._open.pop(next(iter(self._open))).__aexit__()


def _settings(given: Json) -> ModelSettings:
    # Each request must be an attempt that the history shows. The library's `timeout` limits only a silence.
    return cast(
        ModelSettings, given | {"max_retries": 0, "request_timeout": given.get("timeout", TURN_SECONDS)}
    )


def _build(endpoint: _Endpoint) -> _Connected:
    name = endpoint.name.partition(":")[0]
    try:
        kind = infer_provider_class(name)
        # The vendor's key in the environment is for the vendor, not for whichever server a workfile names.
        key = endpoint.api_key or (None if endpoint.base_url else kind.credential_from_env())
        client = http.new_client(not endpoint.base_url) if name in _WATCHED else None
        provider = _provider(name, kind, endpoint.base_url, key, client)
        return _Connected(infer_model(endpoint.name, lambda _: provider), key, client)
    except ImportError as error:
        raise ActionError("not_found", f"the provider {name} is not installed. {error}") from error
    except (UserError, ValueError) as error:
        advice = "A name is PROVIDER:MODEL, such as openai-chat:MODEL or anthropic:MODEL."
        raise ActionError("invalid_input", f"{endpoint.name} cannot be used: {error}. {advice}") from error


def _provider(
    name: str,
    kind: type[Provider[Any]],
    base_url: str | None,
    key: str | None,
    client: httpx2.AsyncClient | None,
) -> Provider[Any]:
    given = {"base_url": base_url, "api_key": key or (base_url and _NO_KEY), "http_client": client}
    options = {option: value for option, value in given.items() if value}
    for option in options.keys() - inspect.signature(kind).parameters.keys():
        advice = "For a server that speaks OpenAI's protocol, name the model openai-chat:MODEL."
        raise ActionError("invalid_input", f"the provider {name} takes no {option}. {advice}")
    try:
        return kind(**options)
    except UserError as error:
        if key or not kind.credential_env_vars:
            raise
        advice = f"Give its config an api_key, or set {kind.credential_env_vars[0]}."
        raise ActionError("unauthorized", f"the provider {name} needs a key. {advice}") from error
