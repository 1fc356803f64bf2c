"""A service for lookup.yaml to ask, which takes 20 ms over each answer."""

import json
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Owners(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        time.sleep(0.02)
        body = json.dumps({"owner": "owner of " + self.path.rpartition("/")[2]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Hundreds of requests a second would flood the terminal."""


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", 8081), Owners).serve_forever()
