"""loopd's only way to the forge, for git and the API alike. It can be down, and it sees each write."""

import http.client
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_FRAMING = {"connection", "content-length", "transfer-encoding"}


class Relay(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target = target
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.is_down = False
        self.after_write = []
        """Each is called with the path and the body, once the forge has taken it and before loopd hears."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):  # A daemon that is killed hangs up.
            super().handle()

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.is_down:
            self._answer(503, [("Content-Type", "text/plain")], b"Down for maintenance.")
            return
        with closing(http.client.HTTPConnection(self.server.target, timeout=120)) as forge:
            forge.request(self.command, self.path, body, dict(self.headers))
            reply = forge.getresponse()
            content = reply.read()
        is_read = self.command == "GET" or self.path.endswith("git-upload-pack")
        is_refused = reply.status >= 300 or b"ng refs/" in content
        if not is_read and not is_refused:
            for listener in self.server.after_write:
                listener(self.path, body)
        self._answer(reply.status, reply.getheaders(), content)

    def _answer(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in _FRAMING:
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = serve
