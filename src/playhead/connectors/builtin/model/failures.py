"""What a provider's error, or a reply that stopped short, means for the attempt."""

from json import JSONDecodeError

import httpx2
from pydantic_ai import exceptions
from pydantic_ai.messages import ModelResponse

from playhead.connectors.api import ActionError, AmbiguousOutcome, Unsuccessful
from playhead.connectors.builtin.model.messages import contents, is_paused
from playhead.connectors.builtin.network import code_of
from playhead.connectors.text import parse_json
from playhead.values.json import Json, preview

# The library sorts errors by each provider's own codes: a 429 may also mean that the money has run out.
_CODES: dict[type[Exception], str] = {
    exceptions.ModelQuotaExceededError: "unauthorized",
    exceptions.ModelAuthenticationError: "unauthorized",
    exceptions.ModelRateLimitError: "rate_limited",
    exceptions.ModelUnavailableError: "unavailable",
    exceptions.ModelServerError: "unavailable",  # providers say to try a 500 again
    exceptions.ModelContextWindowExceededError: "too_large",
    exceptions.ModelNotFoundError: "not_found",
    exceptions.ContentFilterError: "refused",
    exceptions.ModelRequestRejectedError: "invalid_input",
    exceptions.UserError: "invalid_input",
    exceptions.ModelEmptyResponseError: "unavailable",
}
_STATUS_CODES = {408: "unavailable", 409: "unavailable", 413: "too_large"}
_QUOTED_CHARACTERS = 500
# A gateway that has already sent its 200 puts the status that it meant into the error.
_MEANT_CODES = {
    **dict.fromkeys(("400", "422"), "invalid_input"),
    **dict.fromkeys(("401", "402", "403"), "unauthorized"),
    "404": "not_found",
    "413": "too_large",
    "429": "rate_limited",
}
# Reasons for stopping that other servers have added to OpenAI's protocol.
_FINISHED = ("eos", "eos_token", "end", "end_turn", "stop_sequence", "tool_use")
_BROKE_DOWN = ("error", "abort", "insufficient_system_resource")


def of_error(name: str, error: Exception, answer: httpx2.Response | None) -> Unsuccessful:
    """`answer` is the success that the library could not use, if there was one."""
    code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), "error")
    if isinstance(error.__cause__, JSONDecodeError):
        return _broken_off(name, answer and {"status": answer.status_code, "body": answer.text})
    if answer is not None:
        return _of_answer(name, code, error, answer)
    if isinstance(error, exceptions.ModelRequestTimeout):
        return _too_late(name)
    if isinstance(error, exceptions.ModelHTTPError):
        status = error.status_code
        message = f"{name} answered {status}: {preview(_explanation(error.body), _QUOTED_CHARACTERS)}"
        details = {"status": status, "body": error.body}
        if code_of(status) == "connection_lost":
            return AmbiguousOutcome(
                "connection_lost", message, retry_after=error.retry_after, details=details
            )
        code = _STATUS_CODES.get(status, code)
        return ActionError(code, message, retry_after=error.retry_after, details=details)
    if isinstance(error, exceptions.ModelConnectionError):
        if error.phase in ("pool", "connect"):
            return ActionError("unavailable", f"{name} could not be reached: {_first_cause(error)}")
        if isinstance(error, exceptions.ModelTimeoutError):
            return _too_late(name)
        return AmbiguousOutcome(
            "connection_lost", f"the connection to {name} was lost: {_first_cause(error)}"
        )
    if code == "error" and isinstance(error, exceptions.ModelAPIError) and error.in_stream:
        code = "unavailable"
    return ActionError(code, f"{name}: {error}")


def require_whole(name: str, reply: ModelResponse) -> None:
    """Half an answer must not pass for one, and half a tool call must not run."""
    reason, details = (reply.provider_details or {}).get("finish_reason"), contents(reply)
    if reply.finish_reason == "length":
        message = f"the reply of {name} was cut off at its limit of tokens. Raise settings.max_tokens."
        raise ActionError("too_large", message, details=details)
    if reply.finish_reason == "content_filter":
        why = (reply.provider_details or {}).get("refusal")
        raise ActionError("refused", f"{name} refused to answer{f': {why}' if why else ''}", details=details)
    if reply.finish_reason == "error" or reason in _BROKE_DOWN:
        raise ActionError("unavailable", f"{name} failed in the middle of its reply", details=details)
    # Only Anthropic's protocol always gives a reason, and only its replies may have been streamed.
    if reply.state in ("incomplete", "interrupted") or (not reason and reply.provider_name == "anthropic"):
        raise _broken_off(name, details)
    if reason and not (reply.finish_reason or reason in _FINISHED or is_paused(reply)):
        message = f"{name} stopped with the reason {preview(reason)}, so its reply may not be complete"
        raise ActionError("invalid_output", message, details=details)


def _of_answer(name: str, code: str, error: Exception, answer: httpx2.Response) -> ActionError:
    try:
        body = parse_json(answer.text)
    except ValueError:
        body = answer.text
    problem = body.get("error") if isinstance(body, dict) else None
    if problem:
        meant = str(problem.get("code")) if isinstance(problem, dict) else ""
        code = _MEANT_CODES.get(meant, "unavailable" if code == "error" else code)
        cause = f"an error: {preview(_explanation(body), _QUOTED_CHARACTERS)}"
    elif code == "error":
        cause = f"what is no reply of its protocol: {preview(body, _QUOTED_CHARACTERS)}"
    else:
        cause = f"no reply: {error}"
    details = {"status": answer.status_code, "body": body}
    return ActionError(code, f"{name} answered {answer.status_code} with {cause}", details=details)


def _broken_off(name: str, details: Json) -> AmbiguousOutcome:
    return AmbiguousOutcome("connection_lost", f"the reply of {name} broke off", details=details)


def _too_late(name: str) -> AmbiguousOutcome:
    return AmbiguousOutcome("timeout", f"{name} gave no answer in time")


def _explanation(body: Json) -> Json:
    for key in ("error", "message"):
        body = body.get(key, body) if isinstance(body, dict) else body
    return body


def _first_cause(error: BaseException) -> str:
    return (error.__cause__ and _first_cause(error.__cause__)) or str(error)
