"""Scripted stand-ins for both ends of xbot's runner protocol."""

import base64
import contextlib
import datetime
import itertools
import json
import os
import pty
import queue
import shutil
import signal
import subprocess
import tempfile
import threading
from pathlib import Path

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve


def encode(data):
    return base64.b64encode(data).decode()


class Line:
    """One runner's connection, as xbot's server sees it."""

    def __init__(self, socket):
        self.socket = socket
        self.path = socket.request.path
        self.registration = json.loads(socket.recv(20))["body"]
        self.ids, self.pushes = itertools.count(), []
        self.tell("register_ok", status="ok")

    def tell(self, type, id=None, **body):
        self.socket.send(json.dumps({"type": type, "body": body} | ({"id": id} if id else {})))

    def ask(self, type, **body):
        """Returns the answer's type and body."""
        self.tell(type, id := f"req_{next(self.ids):016x}", **body)
        while (message := json.loads(self.socket.recv(20))).get("id") != id:
            self.pushes.append(message)
        return message["type"], message.get("body")

    def sh(self, text, **more):
        kind, result = self.ask("exec", command=text, shell=True, **{"timeout": 20} | more)
        assert kind == "exec_result", result
        return result

    def stream(self, id, until=None):
        """What a stream has pushed once `until` is in that; or all of it, and its exit code."""
        while True:
            bodies = [push["body"] for push in self.pushes if push["body"]["stream_id"] == id]
            data = b"".join(base64.b64decode(body.get("data", "")) for body in bodies)
            if until and until in data:
                return data
            if bodies and "exit_code" in bodies[-1]:
                return data, bodies[-1]["exit_code"]
            self.pushes.append(json.loads(self.socket.recv(20)))


@contextlib.contextmanager
def xbot_server():
    """Gives its URL, and a function that returns the next Line."""
    lines, done = queue.Queue(), threading.Event()

    def hold(socket):
        lines.put(Line(socket))
        done.wait()

    with serve(hold, "127.0.0.1", 0, max_size=None, compression=None) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"ws://127.0.0.1:{server.socket.getsockname()[1]}", lambda: lines.get(timeout=20)
        finally:
            done.set()


class StockRunner:
    """Does in a folder what xbot's own runner would, with the habits that hutchd has to mind."""

    def __init__(self, url, token, user, workspace, shell="/bin/sh"):
        self.socket = connect(f"{url}/ws/{user}", max_size=None, compression=None)
        self.workspace, self.processes, self.requests = workspace, {}, []
        self.stack = contextlib.ExitStack()
        self.env = os.environ | {"TMPDIR": self.stack.enter_context(tempfile.TemporaryDirectory())}
        body = {"user_id": user, "auth_token": token, "workspace": str(workspace), "shell": shell}
        self.send({"type": "register", "user_id": user, "body": body})
        self.welcome = json.loads(self.socket.recv(20))
        self.thread = threading.Thread(target=self.serve, daemon=True)
        self.thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.socket.close()
        self.thread.join()

    def send(self, message):
        with contextlib.suppress(ConnectionClosed):
            self.socket.send(json.dumps(message))

    def serve(self):
        with self.stack, contextlib.suppress(ConnectionClosed):
            for text in self.socket:
                self.requests.append(message := json.loads(text))
                try:
                    answer = {
                        "type": "ok",
                        "body": getattr(self, message["type"])(**message["body"]),
                    }
                except OSError as error:
                    code = "ENOENT" if isinstance(error, FileNotFoundError) else "EIO"
                    words = f"{message['type']}: {error.strerror.lower()}"
                    answer = {"type": "error", "body": {"code": code, "message": words}}
                if "id" in message:
                    self.send(answer | {"id": message["id"]})

    def spawn(self, id, argv, **stdio):
        process = subprocess.Popen(
            argv, cwd=self.workspace, env=self.env, start_new_session=True, **stdio
        )
        self.processes[id] = self.stack.enter_context(process)
        self.stack.callback(self.bg_kill, id)
        return process

    def exec(self, command, shell, timeout, args=None, env=(), dir=None, stdin=""):
        done = subprocess.run(
            ["sh", "-c", command] if shell else args,
            input=stdin,
            cwd=dir or self.workspace,
            env=self.env | dict(variable.split("=", 1) for variable in env),
            capture_output=True,
            text=True,
            check=False,
        )
        return {"stdout": done.stdout, "stderr": done.stderr, "exit_code": done.returncode}

    def bg_exec(self, task_id, args, stdin="", env=None, **unused):
        assert not env, "xbot's runner would drop its own variables"
        files = {
            name: self.stack.enter_context(tempfile.NamedTemporaryFile())  # noqa: SIM115
            for name in ("stdin", "stdout", "stderr")
        }
        Path(files["stdin"].name).write_text(stdin)
        self.spawn(task_id, args, **files).files = files

    def bg_status(self, task_id):
        process = self.processes[task_id]
        code = process.poll()
        status = "running" if code is None else "failed" if code else "completed"
        return {"status": status, "exit_code": max(code or 0, -1)} | {
            name: Path(process.files[name].name).read_text(errors="replace")
            for name in ("stdout", "stderr")
        }

    def bg_kill(self, task_id, **unused):
        if self.processes[task_id].poll() is None:
            os.killpg(self.processes[task_id].pid, signal.SIGKILL)

    def forward(self, kind, id, fd):
        def work():
            with contextlib.suppress(OSError):
                while data := os.read(fd, 32768):
                    self.send({"type": f"{kind}_data", "body": about | {"data": encode(data)}})
            os.close(fd)
            code = max(self.processes[id].wait(), -1)
            self.send({"type": f"{kind}_exit", "body": about | {"exit_code": code}})

        about = {"stream_id": id}
        threading.Thread(target=work, daemon=True).start()

    def stdio_start(self, stream_id, command, args, **unused):
        ours, theirs = os.pipe()
        stdio = {"stdin": subprocess.PIPE, "stdout": theirs, "stderr": subprocess.DEVNULL}
        self.spawn(stream_id, [command, *args], bufsize=0, **stdio)
        os.close(theirs)
        self.forward("stdio", stream_id, ours)

    def stdio_write(self, stream_id, data):
        self.processes[stream_id].stdin.write(base64.b64decode(data))

    def stdio_close(self, stream_id):
        self.processes[stream_id].stdin.close()

    def pty_create(self, stream_id, command, args, **unused):
        ours, theirs = pty.openpty()
        process = self.spawn(
            stream_id, [command, *args], stdin=theirs, stdout=theirs, stderr=theirs
        )
        process.terminal = ours
        os.close(theirs)
        self.forward("pty", stream_id, ours)

    def pty_stdin(self, stream_id, data):
        os.write(self.processes[stream_id].terminal, base64.b64decode(data))

    def pty_resize(self, stream_id, rows, cols):
        pass

    def pty_close(self, stream_id):
        self.bg_kill(stream_id)

    def read_file(self, path):
        return {"data": encode(Path(path).read_bytes())}

    def write_file(self, path, data, perm):
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, perm), "wb") as file:
            file.write(base64.b64decode(data))

    def stat(self, path):
        status = (path := self.workspace / path).stat()
        return {
            "name": path.name,
            "size": status.st_size,
            "mode": status.st_mode & 0o777 | path.is_dir() << 31,
            "mod_time": datetime.datetime.fromtimestamp(status.st_mtime).astimezone().isoformat(),
            "is_dir": path.is_dir(),
        }

    def read_dir(self, path):
        found = map(self.stat, Path(path).iterdir())
        return {"entries": [{key: e[key] for key in ("name", "is_dir", "size")} for e in found]}

    def mkdir_all(self, path, perm):
        os.makedirs(path, perm, exist_ok=True)

    def remove(self, path):
        (os.rmdir if Path(path).is_dir() else os.unlink)(path)

    def remove_all(self, path):
        (shutil.rmtree if Path(path).is_dir() else os.unlink)(path)
