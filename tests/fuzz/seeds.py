"""What each target starts from. It must take its SAMPLES; its FINDINGS once broke it."""

import gzip
import struct
import tarfile

from formats import answer, archive, descriptor, digest, frame, packet, record, segment, websocket

OK, FAILED, DATA, END, STARTED, STDOUT, STDERR, EXITED, PROCESS, ENTRY = range(100, 110)
ENDED = 1 << 16
READ, WRITE, STAT, LIST, REMOVE, MKDIR, PACK, UNPACK = range(8, 16)


def report(kind, flags=0, status=0):
    return frame(kind, 1, 2, flags, 0, status, 5, 0, 0, 0, "web", ["sh", "-c"])


def entry(name, mode):
    return frame(ENTRY, name, "target", mode, 0, 0, 5, 0, 1000, 0)


def content(data):
    return frame(OK) + frame(DATA, data) + frame(END)


def file_request(kind, path, data=b"", flags=0):
    request = frame(kind, "", "/tmp/top/own", path, "a", flags, 0o644, 0, 0, 99, 0)
    return request + frame(DATA, data) + frame(END)


def metric(kind, *fields):
    """Of Monado's, in Protocol Buffers. Each field is a number and a small value."""
    message = b"".join(bytes([number << 3, value]) for number, value in fields)
    return bytes([len(message) + 2, kind << 3 | 2, len(message)]) + message


def process_list(*processes):
    """Of CRIU's. Each has its pid, parent, group and session."""
    each = (struct.pack("<I8B", 8, 8, a, 16, b, 24, c, 32, d) for a, b, c, d in processes)
    return bytes(8) + b"".join(each)


def bodies(*answers):
    return [{"type": "ok", "body": body} for body in answers]


def event(method, **params):
    return {"method": method, "sessionId": "s", "params": params}


def node(number, role, name="", children=(), **more):
    known = {"nodeId": str(number), "backendDOMNodeId": number, "childIds": list(children)}
    return known | {"role": {"value": role}, "name": {"value": name}} | more


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


LAYER = archive(("a", b"text"))
CONFIG = {
    "rootfs": {"type": "layers", "diff_ids": [digest(LAYER)]},
    "config": {"Env": ["A=b"], "User": "me", "WorkingDir": "/srv"},
}
MANIFEST = {"config": descriptor(CONFIG), "layers": [descriptor(LAYER)]}
BARE_CONFIG = b'{"rootfs": {"type": "layers", "diff_ids": ["%s"]}}' % digest(LAYER).encode()
SAVED = b'[{"Config": "%s", "RepoTags": ["app:latest"], "Layers": ["l"]}]'
NAMED = {"annotations": {"org.opencontainers.image.ref.name": "app"}}
CHALLENGE = 'WWW-Authenticate: Bearer realm="http://127.0.0.1:5000/t",service=s,scope="a,b c"'
TYPES = {"folder": tarfile.DIRTYPE, "link": tarfile.SYMTYPE, "hard": tarfile.LNKTYPE}
TREE = [
    ("d", {"type": TYPES["folder"], "mode": 0o755}),
    ("d/f", b"text"),
    ("h", {"type": TYPES["hard"], "linkname": "d/f"}),
    ("l", {"type": TYPES["link"], "linkname": "../outside"}),
    ("n" * 120, b""),
]
QUESTION = b"\x01a\x03org\0\0\x01\0\x01"
QUERY = struct.pack("!6H", 7, 0x100, 1, 0, 0, 1) + QUESTION + b"\0\0\x29\x10\0" + bytes(6)
ALIAS = b"\xc0\x0c\0\x05\0\x01\0\0\0\x09\0\x04\x01b\xc0\x0e"
ADDRESS = b"\x01b\x03org\0\0\x01\0\x01\0\0\0\x09\0\x04\xc0\0\x02\x01"
STATELESS = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}
PARENT = """\
installation = "host"
user = 1000
[env]
A = 1
[resources]
cpu = 0.5
memory = { guest = "1GiB" }
network = { mode = "allowlist", allowed_hosts = ["*.a.org"] }
[services.db]
command = ["db", "-v"]
ready = { tcp = "localhost:5432" }
restart = "always"
[setup]
script = "setup.sh"
[inputs.game]
url = "https://a.org/game.zip"
sha256 = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
max_size = "1g"
[controls.desktop]
resolution = [800, 600]
"""
CHILD = """\
extends = "parent"
workdir = '/srv'
[setup]
script = "setup.sh"
inputs = ["parent.toml"]
[services.web]
command = '''serve "$A"'''
after = "db"
ready = { http = "http://127.0.0.1:80/up" } # a comment
[controls.desktop]
enabled = false
"""

SAMPLES = {
    # What a guest says, and is told.
    "frames": [content(b"bytes") + frame(FAILED, 2, "gone")],
    "guest-requests": [
        record(0, "me", "/w", 1, ["ls"], ["A=b"], "", "web", 9, 0, 24, 80, 0, 0),
        record(1, "web", 9, 0),
        record(2, "", "/w", "a", "b", 0, 0o644, 0, 0, 9, 0),
        record(3, "", "/w", "/w", ".", ["-g"], ["-e"], 1, 60),
        record(4, 1, 2, 3, 1, 0, 80, 1, 0, 0, 9, 9, "{}"),
    ],
    "launcher-orders": [
        record(1, ["a", "b"], "c"),
        record(2, "s", ["guest"], 0o22),
    ],
    "guest-files": [
        (
            entry("a", 0o100644),
            entry("b", 0o120777) + entry("a", 0o40755) + frame(END),
            content(b"text"),
            frame(OK),
        )
    ],
    "guest-commands": [
        (
            report(STARTED)
            + frame(STDOUT, "é".encode() * 12)
            + frame(STDERR, b"no")
            + report(EXITED, ENDED, 9),
            report(PROCESS) + report(PROCESS, ENDED) + frame(END),
        )
    ],
    "guest-skill-list": [(content(b'{"a/b": "1"}'), frame(OK), frame(FAILED, 39, "no"), frame(OK))],
    "ripgrep-output": [
        (
            entry("src", 0o40755),
            report(STARTED) + frame(STDOUT, b"./a:1:x\r\n--\n./b-2-y") + report(EXITED, ENDED),
        )
    ],
    "file-content": ['a;b\r\n1;"é"\r\n2;3\r\n', "a,b\n1,2\n3,4\n".encode("utf-16")],
    "python-kernel": [
        (
            "early<mark>B\nout<mark>VNDI=\n<mark>IiVBORw0KGgoA\n<mark>P\n<mark>E\n",
            "<mark>B\nerr<mark>Tbm8=\n<mark>E\n",
        )
    ],
    "desktop-replies": [
        (
            frame(OK)
            + frame(300, 3, 2, 0, 0, 0, 1, 1, 3, 2, 25)
            + record(1, 3, b"rgb", 2, 0, b"rgbRGB"),
            frame(OK) + frame(301, 1, 2, "title", "app", 0, 0, 9, 9, 1, 0) + frame(END),
            content(b"copied"),
        )
    ],
    "browser-replies": [
        frame(OK) + frame(301, b'{"result": 1}') + frame(DATA, b"\xff") + frame(END)
    ],
    "gamepad-replies": [({"buttons": "a"}, frame(OK) + frame(204, *range(20)))],
    "vr-replies": [
        ({}, frame(OK) + frame(DATA, bytes(376))),
        (
            {"action": {"left": {"a_click": True}}, "format": "raw"},
            frame(OK)
            + frame(500, 0, 1, 0, 2, 0, 3, 0, 0)
            + frame(300, 2, 1, 0, 0, 0, 1, 1, 2, 1, 11)
            + record(1, 1, b"rgb"),
        ),
    ],
    # What the programs in a sandbox read, and what a guest has mounted.
    "fenced-files": [
        (file_request(WRITE, "d/e", b"text"), file_request(READ, "d/../d/e")),
        (file_request(READ, "l"), file_request(WRITE, "l"), file_request(LIST, "../shared")),
        (
            file_request(MKDIR, "up/new"),
            file_request(REMOVE, "../shared/f"),
            file_request(STAT, "l"),
        ),
        (file_request(UNPACK, "t", archive(*TREE[:4])), file_request(PACK, "../shared")),
    ],
    "gamepad-requests": [
        (
            frame(201, 3, 1, 1, bytes(68), 0),
            frame(200, 4, 0, 0, 1, bytes(64), 100),
            frame(202, 1, bytes(76), 0),
        )
    ],
    "monado-metrics": [
        (
            metric(4, (1, 1)) + metric(2, (1, 7), (2, 1), (10, 99)) + metric(3, (1, 7), (2, 1)),
            metric(2, (1, 7), (2, 2), (14, 1)) + metric(4, (1, 2)),
        )
    ],
    "mount-names": [(" b", "", ""), (" b", "", "a - b\\040\n#")],
    "process-list": [process_list((1, 0, 1, 1), (2, 1, 1, 1), (5, 2, 4, 3), (6, 5, 4, 3))],
    # Archives and images.
    "pax": [
        b"12 path=a/b\n14 mtime=-1.5\n9 size=4\n22 GNU.sparse.map=0,4\n25 SCHILY.xattr.user.a=b\n"
    ],
    "tar": [
        archive(*TREE),
        archive(*TREE, ("l/x", b""), ("d/.wh.f", b""), ("d/.wh..wh..opq", b""))[:-1024],
        archive(*TREE, format=tarfile.GNU_FORMAT),
        archive(("s", {"pax_headers": {"GNU.sparse.size": "9", "GNU.sparse.map": "9,0"}})),
    ],
    "image-reference": ["python:3.12", f"docker://a.org:5000/b/c:1@{digest('')}", "oci:/tmp/a:b"],
    "url": ["https://A.org:443/b?c", "http://[::1]:5000/"],
    "manifest": [
        [{"manifests": [descriptor("", platform={"os": "linux"})]}, MANIFEST, CONFIG],
        [{"Config": digest(""), "Layers": ["a/layer.tar"]}, CONFIG],
    ],
    "compressed": [
        gzip.compress(b"text" * 9, mtime=0),
        b"\x28\xb5\x2f\xfd\x20\x02\x11\0\0hi",
        "plain",
    ],
    "image-archive": [
        archive(
            ("manifest.json", SAVED % digest(BARE_CONFIG)[7:].encode()),
            (digest(BARE_CONFIG)[7:], BARE_CONFIG),
            ("layer", LAYER),
            ("l", {"type": TYPES["link"], "linkname": "./layer"}),
        )
    ],
    "image-layout": [{"manifests": [descriptor("a", **NAMED), descriptor("b")]}],
    "registry": [
        (
            answer(401, {"errors": [{"message": "who?"}]}, CHALLENGE),
            answer(200, {"token": "abc"}),
            answer(200, MANIFEST),
            answer(307, header="Location: /elsewhere"),
            answer(200, CONFIG),
            answer(200, LAYER),
        )
    ],
    "snapshot-label": [
        {
            "shell": "/bin/sh",
            "cpu": 0.5,
            "memory": "1g",
            "promised": 2,
            "gpu": True,
            "network": {"allowed_hosts": ["a.org"], "allow_cidrs": ["10.0.0.0/8"]},
            "controls": {"a": {"provider": "b"}},
            "services": {
                "db": {"command": "db", "ready": {"http": "http://localhost:80/"}, "env": {"A": 1}},
                "web": {"command": ["web"], "after": "db", "ready_timeout": 1.5, "user": 1},
            },
        }
    ],
    "logins": [
        {"auths": {"https://example.org/v1/": {"auth": "YTpi"}}, "credHelpers": {"a.org": "b"}},
        {"auths": {"example.org/team": {"username": "a", "password": "b", "identitytoken": ""}}},
    ],
    "docker-engine": [
        (
            answer(200, {"Mounts": [{"Type": "bind", "Source": "/srv", "Destination": "/home"}]}),
            answer(200, '{"status": "Pulling"}\r\n{"status": "Done"}\r\n'),
        )
    ],
    # What people write.
    "size": ["8GiB", "1.5 mb", "512"],
    "id-range": ["1000 100000 1000 100000 65535\n"],
    "duration": ["1h30m", "2 days", "0.25"],
    "encodings": ["\ufeffé\x1b[0m\u202e", "é".encode("utf-16"), "é".encode("utf-32")],
    "token": ["hutch_" + "0" * 16 + "_" + "f" * 64],
    "listen-address": ["8080", "[::1]:80", "a.org:443"],
    "config": [
        {
            "computer_use": {"runtime": "local", "admins": ["a", 7], "exchange_folders": ["/srv"]},
            "sandbox": {"memory": "1g", "cpu": 2, "network": "offline", "idle_timeout": "1h"},
            "images": {"mirrors": {"docker.io": ["https://a.org"]}},
            "server": {"listen": "80", "allowed_hosts": ["a.org"]},
            "provider_settings": {"a": {"token": "b"}},
        }
    ],
    "template": [(CHILD, PARENT), 'image = "a:1"\r\n[runtime_options]\r\ninit = "agent"\r\n'],
    "bay-command": ["fill @e12 'a b'", "click #name", "tab 2", "screenshot --full a.png"],
    "skill": [
        "---\r\nname: a\r\ndescription: >\r\n  Two\r\n  lines\r\nb: [c, {d: e}]\r\n---\r\nText"
    ],
    "network-policy": [
        "A.org, *.b.org., 192.0.2.1",
        {"mode": "allowlist", "allowed_hosts": ["a.org"], "allow_cidrs": ["10.0.0.0/8"]},
    ],
    "cli-arguments": [
        "run\n--memory=1g\n--cpu\n2\n-it\n-eA=b\n--mount\n.:/a:rw\n--ttl\n1m\nls\n-l",
        "create\n--network\na.org\n--allow-cidr\n10.0.0.0/8\n--resolution\n800x600\n--image\noci:.:a",
    ],
    # What clients and models send.
    "sandbox-options": [
        {
            "template": "host",
            "cpu": 1.5,
            "memory": "1g",
            "ttl": 60,
            "limits": "best-effort",
            "gpu": {"model": "H100", "shared": True},
            "env": {"A": "b"},
            "mounts": [{"source": "/usr/share", "destination": "/a/../b", "read_only": True}],
        }
    ],
    "command": [{"argv": ["ls"], "env": {"A": "b"}, "timeout": 1, "pty": {"rows": 9, "cols": 9}}],
    "tool-arguments": [
        {"command": "ls", "timeout": "3", "background": "true"},
        {"path": "a", "offset": 3.0, "limit": "9"},
        {"action": "poll", "id": 1, "wait": 2},
    ],
    "shell-words": [
        "A=1 env -u B nice ls -r 'a b' \"$(ls `pwd`)\" 2>&1 | tee x; if a; then b; fi # c",
        "f() { cat <<-E\n\t$x\n\tE\n}; sh -c 'echo $((1+2)) ${a:-b}' $'\\n' <(c)",
    ],
    "edit": [("a\r\nb\r\nc", "a\nb", "x\ny\nz"), ("a b a", "a", "aa")],
    "keys": ["ctrl+shift+Page_Down", "alt++", "F5", "é"],
    "desktop-script": [
        [
            {"mouse": {"left_click_drag": [[1, 2], [3, 4]], "scroll": {"dy": 2}}, "wait": 1},
            {"keyboard": {"text": "é\n", "keys": ["ctrl", "a"]}},
            {"action": "key", "text": "ctrl+s", "repeat": 2},
            {
                "action": "scroll",
                "scroll_direction": "up",
                "scroll_amount": 3,
                "coordinate": [1, 2],
            },
            {"action": "zoom", "region": [1, 2, 30, 40]},
            {"type": "scroll", "x": 1, "y": 2, "scroll_x": 0, "scroll_y": 250},
            {"type": "drag", "path": [{"x": 1, "y": 2}, {"x": 3, "y": 4}]},
        ]
    ],
    "gamepad-action": [
        {"names": ["up", "down"], "buttons": ["A", "left"], "axes": {"lx": -1, "axis2": 0.5}}
    ],
    "vr-action": [
        {
            "head": {"position": [0, 1.5, 0], "angles": [90, 0, 0]},
            "left": {"orientation": [0, 0, 1, 1], "hand_curl": [0, 1, 0, 1, 0], "a_click": True},
            "right": {"thumbstick": [-1, 0.5], "trigger_value": 1},
        }
    ],
    "http-request": [
        "POST /echo/a%2Fb?path=%C3%A9+&flag=true&count=3 HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}",
        "POST /echo/a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n",
    ],
    "http-form": [
        '--cut\r\nContent-Disposition: form-data; name="a"; filename="b"\r\n\r\nc\r\n--cut--\r\n'
    ],
    "http-websocket": [
        b"GET /socket HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
        b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
        + b"".join(websocket(code, "hi", masked=True) for code in (0x01, 0x89, 0x80, 0x82))
    ],
    "mcp": [
        rpc("initialize", protocolVersion="2025-06-18"),
        rpc("tools/call", name="shell", arguments={"command": "ls", "sandbox": ""}),
        rpc("resources/read", uri="skill://one/SKILL.md", _meta=STATELESS),
        {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}},
    ],
    "cli-mcp": ['{"params": {"id": [1], "a": "\\"id\\":"}, "id" : "x,}"}'],
    "cli-http": [
        answer(200, "{}", "Content-Type: application/json"),
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;a\r\nab\r\n0\r\n\r\n",
    ],
    "cli-websocket": [
        websocket(1, "a") + websocket(0x89, "") + websocket(0x80, "b") + b"\x82\x7e\0\1c"
    ],
    "cli-progress": [
        answer(200, '{"type": "output", "text": "\\u001b[1mé\\r"}\n{"type": "done"}\n')
    ],
    "cli-stream": [
        b"HTTP/1.1 101 So\r\n\r\n"
        + websocket(0x81, {"type": "started", "sandbox": "a", "process": 1})
        + websocket(0x82, "\1out")
        + websocket(0x89, "")
        + websocket(0x81, {"type": "exit", "returncode": 3})
    ],
    # The network.
    "packets": [
        (
            bytes(12) + b"\x08\x06\0\x01\x08\0\x06\x04\0\x01" + bytes(20),
            packet(1, b"\x08\0\0\0\0\x01\0\x01ping"),
            packet(17, struct.pack("!3H2x", 4000, 53, 8 + len(QUERY)) + QUERY),
            segment(0, 0x02),
            segment(1, 0x11, struct.pack("!H", len(QUERY)) + QUERY),
        )
    ],
    "dns": [(QUERY, struct.pack("!6H", 1, 0x8180, 1, 2, 0, 0) + QUESTION + ALIAS + ADDRESS)],
    # Chromium.
    "devtools-events": [
        [
            event("Page.frameStartedLoading", frameId="f"),
            event("Network.requestWillBeSent", type="XHR", requestId="1"),
            event(
                "Network.responseReceived", type="Document", frameId="f", response={"status": 200}
            ),
            event("Page.frameNavigated", frame={"id": "f", "url": "file:"}),
            event("Page.javascriptDialogOpening", type="prompt", message="é"),
            event("Browser.downloadWillBegin", guid="g", suggestedFilename="../.a"),
            event("Browser.downloadProgress", guid="g", state="completed"),
            event("Page.windowOpen", url="a"),
            event("Target.attachedToTarget", sessionId="t", targetInfo={"openerId": "f"}),
            event("Target.detachedFromTarget", sessionId="t"),
            event("Inspector.targetCrashed"),
        ],
        '{"id":1,"a":"\\ud83d\\ude00\\ud83d","b":99999999999999999999}\0'
        '{"method":"Target.detachedFromTarget","params":{"sessionId":"s"}}\0',
    ],
    "devtools-outline": [
        [
            {
                "nodes": [
                    node(1, "RootWebArea", children="234"),
                    node(
                        2,
                        "heading",
                        'A "b"\n',
                        properties=[{"name": "level", "value": {"value": 1}}],
                    ),
                    node(3, "generic", children="5"),
                    node(4, "Iframe"),
                    node(5, "slider", value={"value": 0.5}),
                ]
            },
            {"node": {"frameId": "g"}},
            {"nodes": [node(6, "StaticText", "é")]},
        ]
    ],
    # Plugins and runners.
    "plugin-manifest": ["name: a\ncommand: ./run 'b c'\ntimeout: 2m\nd: &e [1]\nf: *e\n"],
    "plugin-schema": [
        [
            {
                "a": {"type": "int", "default": 1, "options": [1, 2]},
                "b": {
                    "type": "object",
                    "items": {"token": {"type": "string"}, "c": {"type": "list"}},
                },
            },
            {"a": "2"},
            {"b": {"token": "t", "c": "[1]"}},
        ]
    ],
    "plugin-offer": [
        {
            "id": "one",
            "capabilities": ["shell"],
            "tool_names": ["t"],
            "tools": [{"name": "t", "description": "d", "parameters": {"type": "object"}}],
        }
    ],
    "plugin-rpc": [
        [
            {"id": 9, "method": "log", "params": {"call": 1}},
            {"id": 2, "error": {"code": -32601, "message": "no", "data": {"code": "invalid"}}},
            {"id": 1, "result": {}, "error": None},
        ]
    ],
    "plugin-answers": [
        [
            {"mode": 0o40755, "modified": 9},
            {"entries": [{"name": "f", "mode": 0o100644, "size": 1}]},
            *[{"mode": 0o100644, "size": 1}] * 2,
            {"data": "YQ=="},
            {"returncode": 1, "stdout": "YQ==", "timed_out": False},
        ]
    ],
    "plugin-script": [
        (
            "41ed 0 0 9 9 ./a/\n",
            "a1ff 0 0 1 9 ./l/\nf\n\0",
            *["81a4 0 0 1 9 ./l/\n"] * 2,
            "content",
            "output",
        )
    ],
    "runner-answers": [
        bodies(
            {"is_dir": True, "mode": 0o755, "mod_time": "2020-01-02T03:04:05Z"},
            {"entries": [{"name": "f", "size": 1}]},
            *[{"size": 1}] * 2,
            {"data": "YQ=="},
            {"exit_code": 1, "stdout": "a\ufffd", "stderr": ""},
        )
    ],
    "runner-marks": [b"out\xff\xff<id>007late", b"\xff<id>255"],
    "runner-registration": [
        {"type": "register", "body": {"auth_token": "a", "hutch": {"version": 1, "heartbeat": 500}}}
    ],
    "runner-link": [
        websocket(0x81, {"type": "ping", "id": "1"})
        + websocket(0x82, b"\1" + record(7, "machine"))
        + websocket(0x82, b"\2" + record(7, frame(1, "request"), b"more"))
        + b"".join(websocket(0x82, kind + record(7, 9)) for kind in (b"\3", b"\4", b"\5"))
    ],
    "runner-model": [
        {
            "choices": [{"message": {"tool_calls": [{"id": "1", "function": {"name": "f"}}]}}],
            "content": [{"text": "a"}, {"type": "tool_use", "id": "1", "name": "f", "input": {}}],
            "usage": {"input_tokens": 1, "cache_read_input_tokens": 2, "completion_tokens": 3},
            "messages": [
                {"role": "system", "content": "a"},
                {"role": "assistant", "tool_calls": [{"id": "1", "name": "f", "arguments": "{}"}]},
                {"role": "tool", "tool_call_id": "1", "content": "b"},
            ],
            "tools": [{"name": "f", "parameters": {}}],
            "thinking_mode": "enabled",
        }
    ],
}

FINDINGS = {
    "image-reference": ["oci:/tmp/a /"],
    "network-policy": ["a.org, *.."],
    "devtools-outline": [
        [{"nodes": [node(1, "heading", properties=[{"name": "level", "value": {"value": 1e12}}])]}],
        [{"nodes": [node(1, "generic", children="11")]}],
    ],
}
