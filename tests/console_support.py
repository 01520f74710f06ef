"""A daemon with its console, and a client that behaves as a browser does."""

import contextlib
import http.client
import json
from urllib.parse import urlsplit

from harness import Hutch

CONFIG = {
    "sandbox": {"template": "host", "max_kept_per_user": 2, "pids": 321},
    "computer_use": {"admins": ["alice", "bob"]},
}


class Site:
    """The console of a daemon of its own, on loopback."""

    def __init__(self, hutch):
        self.hutch = hutch
        self.origin = self.link().partition("/#")[0]
        self.address = urlsplit(self.origin).hostname, urlsplit(self.origin).port

    def link(self):
        return self.hutch.cli("console").stdout.strip()

    def code(self):
        return self.link().partition("#code=")[2]

    def token(self, user=None):
        return self.hutch.api("POST", "/v1/tokens", {"user": user})[1]["token"]

    def ask(self, request, headers=None, body=None):
        """Returns the status and the body, and keeps the response's `headers`."""
        with contextlib.closing(http.client.HTTPConnection(*self.address, timeout=60)) as link:
            link.request(*request.split(), body and json.dumps(body), headers or {})
            response = link.getresponse()
            data, self.headers = response.read(), response.headers
        is_json = self.headers["Content-Type"] == "application/json"
        return response.status, json.loads(data) if is_json else data

    def log_in(self, secret):
        """The headers of a request from the page that has logged in."""
        status, answer = self.ask("POST /v1/login", {"Origin": self.origin}, {"secret": secret})
        assert status == 201, answer
        cookie = self.headers["Set-Cookie"].partition(";")[0]
        return {"Origin": self.origin, "Cookie": cookie, "Hutch-Key": answer["key"]}

    def sandbox(self, **options):
        options = {"template": "host", "detached": True, **options}
        status, sandbox = self.hutch.api("POST", "/v1/sandboxes", options)
        assert status == 201, sandbox
        return sandbox["id"]

    def run(self, sandbox, command):
        result = self.hutch.api("POST", f"/v1/sandboxes/{sandbox}/run", {"command": command})[1]
        assert result["returncode"] == 0, result
        return result["stdout"]

    def clear(self):
        for sandbox in self.hutch.api("GET", "/v1/sandboxes")[1]["sandboxes"]:
            self.hutch.api("DELETE", f"/v1/sandboxes/{sandbox['id']}")
        self.hutch.configure(**CONFIG)


@contextlib.contextmanager
def open_site(programs):
    with contextlib.closing(Hutch(programs, config=CONFIG)) as hutch:
        yield Site(hutch)
