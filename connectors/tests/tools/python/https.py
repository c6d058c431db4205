"""Answers 204 to every POST, on a loopback port, to clients with a certificate from ca.pem."""

import ssl
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(204)
        self.end_headers()


if __name__ == "__main__":
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="ca.pem")
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_cert_chain("server.pem", "server.key")
    server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Receiver)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.serve_forever()
