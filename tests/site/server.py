"""Runs in a sandbox: serves this folder, and keeps the last form that was sent."""

import time
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(SimpleHTTPRequestHandler):
    def answer(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in ({"Content_Type": "text/html; charset=utf-8"} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        path, _, query = self.path.partition("?")
        if path == "/slow":
            time.sleep(float(query))
            self.answer(b"<title>Slow</title>At last")
        elif path == "/attachment":
            self.answer(b"a,b\n", Content_Disposition=f'attachment; filename="{query}"')
        elif path == "/locked":
            self.answer(b"Keep out", 401, WWW_Authenticate="Basic")
        else:
            super().do_GET()

    def do_POST(self):
        Path("/tmp/sent").write_bytes(self.rfile.read(int(self.headers["Content-Length"])))
        time.sleep(0.2)
        self.answer(b"<title>Sent</title><h1>Thank you</h1>")


server = ThreadingHTTPServer(("127.0.0.1", 8000), Handler)
print(flush=True)
server.serve_forever()
