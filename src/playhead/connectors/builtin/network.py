"""What the connectors that use the network agree on."""

LOOPBACK = ("localhost", "127.0.0.1", "::1")

# Less than servers keep an idle connection: one that they close under a request leaves its outcome unknown.
KEEP_ALIVE_SECONDS = 1


# The error code of an HTTP status. A gateway that lost the service cannot say what that did.
_CODES = {
    401: "unauthorized",
    403: "unauthorized",
    404: "not_found",
    408: "unavailable",
    409: "conflict",
    410: "not_found",
    429: "rate_limited",
    502: "connection_lost",
    503: "unavailable",
    504: "connection_lost",
}
NOT_IDEMPOTENT = ("POST", "PATCH")


def code_of(status: int) -> str:
    return _CODES.get(status, "invalid_input" if 400 <= status < 500 else "error")
