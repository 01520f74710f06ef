"""Starts runners and what they talk to, all on the loopback."""

import contextlib
import http.server
import json
import select
import socket
import subprocess
import threading
import urllib.parse

from harness import eventually

SHARED_TOKEN = "the shared token"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def open_port(hutch, server=None, **settings):
    """Gives a daemon a port for runners, and returns its URL."""
    port = settings.pop("ws_port", None) or free_port()
    config = {
        "sandbox": {"template": "host", "ws_port": port, "auth_token": SHARED_TOKEN, **settings},
        "computer_use": {"require_admin": False},
    }
    config["server"] = server or {}
    hutch.home.mkdir(exist_ok=True)
    (hutch.home / "config.json").write_text(json.dumps(config))
    hutch.cli("runners")
    return f"ws://127.0.0.1:{port}"


def listed(hutch, name):
    runners = hutch.api("GET", "/v1/runners")[1]["runners"]
    return next((runner for runner in runners if runner["name"] == name), {"connected": False})


def tool(server, user, runner, name, **arguments):
    query = {"options": json.dumps({"runner": runner})} | ({"user": user} if user else {})
    return server.api("POST", f"/v1/tools/{name}?{urllib.parse.urlencode(query)}", arguments)


class Runner:
    """`hutch runner`, with a folder for its machine's home. Leaving it ends it cleanly."""

    def __init__(self, hutch, name, *arguments, machine="machine", env=None):
        self.hutch, self.name = hutch, name
        self.folder = hutch.folder / machine / "runners" / name
        self.workspace = self.folder / "workspace"
        self.log = hutch.folder / f"{machine}-{name}.log"
        template = [] if "--provider" in arguments else ["--template", "host"]
        self.command = hutch.command("runner", "--name", name, *template, *arguments)
        self.env = hutch.env | {"HUTCH_HOME": str(hutch.folder / machine)} | (env or {})
        self.start()

    def start(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(self.command, env=self.env, stderr=log)
        return self

    def says(self, words, times=1):
        def has_said():
            has_ended = self.process.poll() is not None
            text = self.log.read_text()
            assert text.count(words) >= times or not has_ended, text
            return text.count(words) >= times

        eventually(has_said)
        return self

    def connected(self, times=1):
        return self.says("hutch: connected to", times)

    def is_refused(self, words):
        return self.says(words).process.wait(20) == 125

    def sandboxes(self):
        """How many it holds, spares included."""
        return len(list(self.folder.glob("home/sandboxes/*")))

    def stop(self):
        if self.process.poll() is None:
            self.process.terminate()
            assert self.process.wait(20) == 0, self.log.read_text()
        assert "Sanitizer" not in self.log.read_text(), self.log.read_text()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()


def join(hutch, name, *arguments, user=None, server=None, **options):
    """A new runner with a token of its own."""
    added = hutch.json("runners", "add", name, *(["--user", user] if user else []))
    address = ["--server", server or added["server"], "--token", added["token"]]
    return Runner(hutch, name, *address, *arguments, **options)


class Relay:
    """Stands between a runner and its server: to cut the line or to mute it."""

    def __init__(self, url):
        self.target = ("127.0.0.1", int(url.rpartition(":")[2]))
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"ws://127.0.0.1:{self.listener.getsockname()[1]}"
        self.lines, self.muted, self.is_up = [], [], True
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                line = self.listener.accept()[0]
                threading.Thread(target=self.carry, args=[line], daemon=True).start()

    def carry(self, near):
        with contextlib.suppress(OSError), near, socket.create_connection(self.target) as far:
            self.lines.append(near)
            while self.is_up and (
                data := (ready := select.select([near, far], [], [])[0][0]).recv(1 << 16)
            ):
                if near not in self.muted:
                    (far if ready is near else near).sendall(data)

    def cut(self):
        self.is_up = False
        self.lines[-1].shutdown(socket.SHUT_RDWR)

    def mute(self):
        self.muted.append(self.lines[-1])

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


@contextlib.contextmanager
def web_server(answers):
    """Answers each path with its (status, object). Gives its URL, and the requests that it got."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append((self.headers, json.loads(body) if body else None))
            status, answer = answers.get(self.path, (404, {}))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        def log_message(self, *arguments):
            pass

    Handler.do_GET = Handler.do_POST = Handler.answer
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()
