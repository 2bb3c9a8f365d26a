"""A loopback HTTP server that answers as a test says, and remembers what it was asked."""

import json
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DROP = "drop"  # an answer: close the connection without a word
HANG = "hang"  # an answer: say nothing until the service closes


@dataclass
class Request:
    method: str
    path: str  # with the query, as it came
    headers: Message  # in any letter case; None for one that is missing
    body: bytes
    port: int  # the client's, which tells connections apart


@dataclass
class Reply:
    """A body of bytes goes as it is, an iterator of bytes in chunks, and anything else as JSON."""

    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)


class Service:
    """Use it with `with`. `answer` takes a Request, and gives a Reply, DROP or HANG."""

    def __init__(self):
        self.requests = []
        self.answer = lambda request: Reply(200, {"ok": True})
        self.closed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._server.service = self
        self._server.request_queue_size = 256
        self._server.server_bind()
        self._server.server_activate()
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def answers(self, *answers):
        """Give these in order, and then the last for ever."""
        waiting = list(answers)
        self.answer = lambda request: waiting.pop(0) if len(waiting) > 1 else waiting[0]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # clients give up, and are killed
            super().handle()

    def _serve(self):
        service = self.server.service
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body, self.client_address[1])
        service.requests.append(request)
        answer = service.answer(request)
        if isinstance(answer, Reply):
            return self._send(answer)
        if answer == HANG:
            service.closed.wait()
        self.close_connection = True
        return None

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _send(self, reply):
        body, headers = reply.body, {}
        if isinstance(body, Iterator):
            headers["Transfer-Encoding"] = "chunked"
        else:
            if not isinstance(body, bytes):
                body, headers["Content-Type"] = json.dumps(body).encode(), "application/json"
            headers["Content-Length"] = len(body)
        self.send_response(reply.status)
        for name, value in (headers | reply.headers).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        if isinstance(body, Iterator):
            for chunk in body:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")
        elif self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass
