"""Debian's docker-registry on loopback, a token server for it, and a relay that makes faults."""

import base64
import contextlib
import http.client
import json
import os
import re
import select
import socket
import ssl
import subprocess
import threading
import time
import urllib.parse
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

USER, PASSWORD, IDENTITY_TOKEN = "alice", "pa:ss w\u00f6rd&=", "identity+token/1"
BASIC = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()

# Never resolved: requests for it reach a relay that stands as the proxy.
REMOTE_NAME = "registry.invalid"


@dataclass
class Request:
    method: str
    path: str
    headers: http.client.HTTPMessage
    body: bytes
    time: float = field(default_factory=time.time)


@dataclass
class Answer:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    cut_at: int | None = None  # the connection closes after this many bytes of the body
    states_length: bool = True


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def note(self) -> Request:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body)
        self.server.requests.append(request)
        return request

    def do_GET(self):
        answer = self.server.answer(self.note())
        self.send_response(answer.status)
        for name, value in answer.headers.items():
            self.send_header(name, value)
        if answer.states_length:
            self.send_header("Content-Length", len(answer.body))
        self.end_headers()
        self.wfile.write(answer.body[: answer.cut_at])
        self.close_connection = answer.cut_at is not None

    do_POST = do_GET

    def do_CONNECT(self):
        """Tunnels to the relay's registry, whatever host is asked for."""
        self.note()
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", self.server.registry.port)) as upstream:
            self.send_response(200)
            self.end_headers()
            other = {upstream: self.connection, self.connection: upstream}
            while True:
                source = select.select(list(other), [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return
                other[source].sendall(data)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """Serves for the length of a `with` block, and keeps the requests that it got."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.requests: list[Request] = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, client_address):
        with contextlib.suppress(ConnectionError):
            super().finish_request(request, client_address)

    def requests_for(self, pattern) -> list[Request]:
        return [request for request in self.requests if re.search(pattern, request.path)]


class Relay(Server):
    """Stands in front of a registry, as the registry itself, its mirror or a proxy."""

    def __init__(self, registry):
        super().__init__()
        self.registry = registry
        self.faults = []

    def inject(self, pattern, fault, times=1):
        """`fault(request)` answers the next `times` requests whose path matches; -1 is all."""
        self.faults.append([pattern, fault, times])

    def answer(self, request) -> Answer:
        for rule in self.faults:
            pattern, fault, times = rule
            if times != 0 and re.search(pattern, request.path):
                rule[2] -= 1
                return fault(request)
        return self.forward(request)

    def forward(self, request, without=()) -> Answer:
        headers = {name: value for name, value in request.headers.items() if name not in without}
        with contextlib.closing(http.client.HTTPConnection(self.registry.host)) as upstream:
            upstream.request("GET", urllib.parse.urlsplit(request.path).path, headers=headers)
            response = upstream.getresponse()
            framing = ("Content-Length", "Transfer-Encoding")
            kept = {name: value for name, value in response.getheaders() if name not in framing}
            return Answer(response.status, response.read(), kept)


def status(code, **headers):
    return lambda _: Answer(code, headers={k.replace("_", "-"): v for k, v in headers.items()})


def cut(relay, at, without=()):
    return lambda request: replace(relay.forward(request, without), cut_at=at)


def altered(relay, change):
    def fault(request):
        answer = relay.forward(request)
        return replace(answer, body=change(answer.body))

    return fault


def flip(body):
    return body[:-1] + bytes([body[-1] ^ 1])


class Certificate:
    """Self-signed, for TLS and for signing tokens."""

    def __init__(self, folder: Path):
        self.path, self.key = folder / "certificate.pem", folder / "key.pem"
        command = f"""openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test
                      -addext subjectAltName=IP:127.0.0.1,DNS:{REMOTE_NAME}""".split()
        files = ["-out", self.path, "-keyout", self.key]
        subprocess.run([*command, *files], check=True, capture_output=True)

    def sign(self, claims) -> str:
        def encode(data):
            return base64.urlsafe_b64encode(data).rstrip(b"=")

        chain = [base64.b64encode(ssl.PEM_cert_to_DER_cert(self.path.read_text())).decode()]
        header = {"typ": "JWT", "alg": "RS256", "x5c": chain}
        signed = b".".join(encode(json.dumps(part).encode()) for part in (header, claims))
        command = ["openssl", "dgst", "-sha256", "-sign", self.key]
        return (signed + b"." + encode(subprocess.check_output(command, input=signed))).decode()


class TokenServer(Server):
    """Anyone may pull from public/; the rest takes the password or the identity token."""

    def __init__(self, certificate: Certificate):
        super().__init__()
        self.certificate = certificate

    def settings(self):
        token = {"realm": f"{self.url}/token", "service": "test registry", "issuer": "test"}
        return {"token": token | {"rootcertbundle": str(self.certificate.path)}}

    def answer(self, request) -> Answer:
        if request.method == "POST":
            fields = dict(urllib.parse.parse_qsl(request.body.decode()))
            login, key = (fields["grant_type"], fields["refresh_token"]), "access_token"
        else:
            fields = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(request.path).query))
            login, key = request.headers["Authorization"], "token"
        if login not in (None, f"Basic {BASIC}", ("refresh_token", IDENTITY_TOKEN)):
            return Answer(401)
        kind, name, _ = fields["scope"].split(":")
        actions = ["pull"] if login or name.startswith("public/") else []
        now = int(time.time())
        claims = {"iss": "test", "aud": fields["service"], "nbf": now, "exp": now + 300}
        claims["access"] = [{"type": kind, "name": name, "actions": actions}]
        return Answer(200, json.dumps({key: self.certificate.sign(claims)}).encode())


class Registry:
    """Runs for the length of a `with` block. Several may serve one `storage`."""

    def __init__(self, folder: Path, storage: Path, auth=None, tls: Certificate | None = None):
        self.settings = folder / "registry.json"
        self.log = folder / "registry.log"
        settings = {
            "version": 0.1,
            "log": {"level": "info", "accesslog": {"disabled": True}},
            "storage": {"filesystem": {"rootdirectory": str(storage)}},
            "http": {"addr": "127.0.0.1:0"},
        }
        if auth:
            settings["auth"] = auth
        if tls:
            settings["http"]["tls"] = {"certificate": str(tls.path), "key": str(tls.key)}
        self.settings.write_text(json.dumps(settings))

    def __enter__(self):
        # It takes every variable that starts with REGISTRY_ as a setting.
        with self.log.open("w") as log:
            command = ["docker-registry", "serve", self.settings]
            self.process = subprocess.Popen(command, stderr=log, env={"PATH": os.environ["PATH"]})
        while not (found := re.search(r"listening on (\S+:(\d+))[\",]", self.log.read_text())):
            assert self.process.poll() is None, self.log.read_text()
            time.sleep(0.01)
        self.host, self.port = found[1], int(found[2])
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


def htpasswd(folder: Path):
    path = folder / "htpasswd"
    subprocess.run(["htpasswd", "-Bbc", path, USER, PASSWORD], check=True, capture_output=True)
    return {"htpasswd": {"realm": "Bearer, of course", "path": str(path)}}
