"""What the mock services share: an HTTP server on a free loopback port, in a thread."""

import socket
import threading
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024  # With the default of 5, a crowd's connections wait for seconds.


class QuietHandler(BaseHTTPRequestHandler):
    """`self.server.mock` is the `Loopback` that the request came to."""

    def log_message(self, *args):
        pass


class Loopback:
    """Serves at `origin` for the length of a `with` block."""

    def __init__(self, handler):
        self._server = _Server(("127.0.0.1", 0), handler)
        self._server.mock = self
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self.origin = f"http://127.0.0.1:{self._server.server_address[1]}"
        self.closed = threading.Event()

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *error):
        if not self.closed.is_set():
            self.closed.set()
            socket.create_connection(self._server.server_address).close()  # Wakes the thread.
            self._thread.join()
            self._server.server_close()

    def _accept(self):
        """Unlike `serve_forever`, this does not poll, so stopping it takes no time."""
        while not self.closed.is_set():
            self._server.handle_request()
