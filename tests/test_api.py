"""Holds hutchd to docs/openapi.yaml."""

import contextlib
import hashlib
import importlib
import io
import json
import pkgutil
import platform
import re
import tarfile
from urllib.parse import quote, urlencode

import jsonschema
import openapi_spec_validator
import pytest
import yaml

import tours
from harness import ROOT, UnixConnection, eventually, is_alive
from rawclient import BINARY, Raw, frame

TEXT = (ROOT / "docs/openapi.yaml").read_text()
SPEC = yaml.safe_load(TEXT)
SCHEMAS = SPEC["components"]["schemas"]
OPERATIONS = {
    f"{method.upper()} {path}": {
        **operation,
        "parameters": item.get("parameters", []) + operation.get("parameters", []),
    }
    for path, item in SPEC["paths"].items()
    for method, operation in item.items()
    if method != "parameters"
}
STATUSES = {code: int(status) for code, status in re.findall(r"- (\w+) +# (\d{3})\b", TEXT)}
SANDBOX = "/v1/sandboxes/{sandbox}"
PROCESS = SANDBOX + "/processes/{process}"


def resolve(node):
    while "$ref" in node:
        *_, section, name = node["$ref"].split("/")
        node = SPEC["components"][section][name]
    return node


def validate(value, schema):
    jsonschema.Draft202012Validator({**schema, "components": SPEC["components"]}).validate(value)


def parameters(name, place):
    found = map(resolve, OPERATIONS[name]["parameters"])
    return {parameter["name"]: parameter for parameter in found if parameter["in"] == place}


def body_schema(name):
    content = OPERATIONS[name].get("requestBody", {}).get("content", {})
    return content.get("application/json", {}).get("schema")


def url_of(name, values):
    path = name.split()[1].format_map({key: quote(str(values[key]), "") for key in values})
    query = {
        key: json.dumps(value) if isinstance(value, bool) else value
        for key, value in values.items()
        if key not in parameters(name, "path")
    }
    return f"{path}?{urlencode(query)}" if query else path


class Caller:
    """Calls operations, and validates all that goes either way."""

    def __init__(self, hutch):
        self.hutch = hutch
        self.succeeded = set()
        self.event_types = set()

    def url(self, name, values):
        known = parameters(name, "path") | parameters(name, "query")
        assert {key for key in known if known[key].get("required")} <= values.keys()
        for key, value in values.items():
            validate(value, known[key]["schema"])
        return url_of(name, values)

    def exchange(self, name, body, values):
        if isinstance(body, bytes):
            assert OPERATIONS[name]["requestBody"] and not body_schema(name)
        elif body is not None:
            validate(body, body_schema(name))
            body = json.dumps(body)
        with contextlib.closing(UnixConnection(self.hutch.home)) as connection:
            connection.request(name.split()[0], self.url(name, values), body)
            response = connection.getresponse()
            data, kind = response.read(), response.getheader("Content-Type")
        responses = OPERATIONS[name]["responses"]
        described = resolve(
            responses["default" if response.status >= 400 else str(response.status)]
        )
        if "content" not in described:
            assert (data, kind) == (b"", None)
        elif schema := described["content"][kind].get("schema"):
            lines = [json.loads(line) for line in data.splitlines()]
            for line in lines:
                validate(line, schema)
            data = lines if kind == "application/x-ndjson" else json.loads(data)
        else:
            assert "json" not in kind
        return response.status, data

    def __call__(self, name, body=None, **values):
        status, answer = self.exchange(name, body, values)
        assert status < 300, answer
        if "x-result" in OPERATIONS[name]:
            assert answer[-1]["type"] == "done", answer
            assert all(line.keys() == {"type", "text"} for line in answer[:-1])
            validate(answer[-1]["result"], OPERATIONS[name]["x-result"])
        self.succeeded.add(name)
        return answer

    def fails(self, code, name, body=None, **values):
        status, answer = self.exchange(name, body, values)
        if status == 200 and "x-result" in OPERATIONS[name]:
            assert (answer[-1]["type"], answer[-1]["error"]["code"]) == ("error", code)
        else:
            assert (status, answer["error"]["code"]) == (STATUSES[code], code), answer

    def stream(self, name, first=None, stdin=None, **values):
        """Returns the last event, stdout and stderr."""
        schemas = OPERATIONS[name]["x-messages"]
        assert "101" in OPERATIONS[name]["responses"]
        with Raw(self.hutch).upgrade(self.url(name, values)) as raw:
            if "first" in schemas:
                validate(first, schemas["first"])
                raw.say(first)
            if stdin:
                validate({"type": "eof"}, schemas["client"])
                raw.send(frame(BINARY, stdin)).say({"type": "eof"})
            *messages, closing_code = raw.rest()
        assert closing_code == 1000
        output = {1: b"", 2: b""}
        for message in messages:
            if isinstance(message, bytes):
                output[message[0]] += message[1:]
            else:
                validate(message, schemas["server"])
                self.event_types.add(message["type"])
        assert messages[0]["type"] == "started" or len(messages) == 1
        self.succeeded.add(name)
        return messages[-1], output[1], output[2]


def make_image(folder):
    """An OCI layout of one small layer."""
    (folder / "blobs/sha256").mkdir(parents=True)

    def blob(kind, data):
        digest = hashlib.sha256(data).hexdigest()
        (folder / "blobs/sha256" / digest).write_bytes(data)
        media_type = f"application/vnd.oci.image.{kind}"
        return {"mediaType": media_type, "digest": f"sha256:{digest}", "size": len(data)}

    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("empty"))
    layer = blob("layer.v1.tar", data.getvalue())
    machine = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
    rootfs = {"type": "layers", "diff_ids": [layer["digest"]]}
    config = json.dumps({"architecture": machine, "os": "linux", "rootfs": rootfs}).encode()
    manifest = {"schemaVersion": 2, "config": blob("config.v1+json", config), "layers": [layer]}
    index = {
        "schemaVersion": 2,
        "manifests": [blob("manifest.v1+json", json.dumps(manifest).encode())],
    }
    (folder / "index.json").write_text(json.dumps(index))
    (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return f"oci:{folder}"


def tour_lifetimes(call, folder):
    (folder / "served.toml").write_text(
        'extends = "host"\n[services.idle]\ncommand = "sleep 600"\n'
    )
    options = {
        "template": str(folder / "served.toml"),
        "name": "first",
        "cpu": 1.5,
        "memory": "512MiB",
        "pids": 200,
        "limits": "best-effort",
        "network": {"mode": "allowlist", "allowed_hosts": ["example.invalid"]},
        "env": {"COLOUR": "red"},
        "mounts": [{"source": str(folder), "destination": "/mnt/given"}],
        "ttl": "1h",
    }
    sandbox = call("POST /v1/sandboxes", options)["id"]
    call.fails("conflict", "POST /v1/sandboxes", {"template": "host", "name": "first"})
    call.fails("not_prepared", "POST /v1/sandboxes", {"template": "coding", "prepare": False})
    call.fails("invalid", "POST /v1/sandboxes", {"memory": "lots"})
    call.fails("not_found", f"GET {SANDBOX}", sandbox="second")
    changes = {"name": "second", "ttl": 0, "network": "offline"}
    changed = call(f"PATCH {SANDBOX}", changes, sandbox="first")
    assert (changed["expires_at"], changed["network"]["mode"]) == (None, "offline")
    for verb, state in [("pause", "paused"), ("resume", "running"), ("stop", "stopped")]:
        assert call(f"POST {SANDBOX}/{verb}", sandbox=sandbox)["state"] == state
        assert call(f"GET {SANDBOX}", sandbox=sandbox)["state"] == state
    call.fails("conflict", f"POST {SANDBOX}/run", {"command": "true"}, sandbox=sandbox)
    assert call(f"POST {SANDBOX}/start", sandbox=sandbox)["state"] == "running"
    forward = call(f"POST {SANDBOX}/forwards", {"port": 80}, sandbox=sandbox)
    described = call(f"GET {SANDBOX}", sandbox="second")
    assert (described["forwards"], described["services"][0]["service"]) == ([forward], "idle")
    call(
        f"DELETE {SANDBOX}/forwards/{{host_port}}", sandbox=sandbox, host_port=forward["host_port"]
    )
    assert [each["id"] for each in call("GET /v1/sandboxes")["sandboxes"]] == [sandbox]
    return sandbox


def tour_commands(call, sandbox):
    request = {"command": "cat; echo $COLOUR >&2; exit 3", "input": "/gA=", "encoding": "base64"}
    result = call(f"POST {SANDBOX}/run", request, sandbox=sandbox)
    assert (result["returncode"], result["stdout"], result["stderr"]) == (3, "/gA=", "cmVkCg==")
    call.fails("too_large", f"POST {SANDBOX}/run", {"argv": ["x" * 200_000]}, sandbox=sandbox)

    command = {"command": "cat; printf no >&2", "stdin": True}
    last, *output = call.stream(f"GET {SANDBOX}/exec", command, b"\xfe\0z", sandbox=sandbox)
    assert (last["returncode"], output) == (0, [b"\xfe\0z", b"no"])
    last, *_ = call.stream(f"GET {SANDBOX}/exec", {"user": "stranger"}, sandbox=sandbox)
    assert last["error"]["code"] == "invalid"
    order = {"sandbox": {"template": "host"}, "command": {"command": "sleep 600", "timeout": 0.05}}
    assert call.stream("GET /v1/run", order)[0]["timed_out"]

    command = {"argv": ["sleep", "600"], "pty": {"rows": 24, "cols": 80}}
    process = call(f"POST {SANDBOX}/processes", command, sandbox=sandbox)
    assert process in call(f"GET {SANDBOX}/processes", sandbox=sandbox)["processes"]
    where = {"sandbox": sandbox, "process": str(process["id"])}
    assert call.stream(f"GET {PROCESS}/attach", follow=False, **where)[0] == {"type": "end"}
    call(f"POST {PROCESS}/resize", {"rows": 50, "cols": 100}, **where)
    call(f"POST {PROCESS}/signal", {"signal": "TERM"}, **where)
    assert call.stream(f"GET {PROCESS}/attach", **where)[0]["signal"] == 15
    assert call(f"GET {PROCESS}", **where)["exit"]["returncode"] == 143


def tour_files(call, sandbox):
    files = f"{SANDBOX}/files"
    call(f"POST {files}/mkdir", sandbox=sandbox, path="a")
    call(f"PUT {files}", b"hello", sandbox=sandbox, path="a/b", mode="600", append=True)
    assert call(f"GET {files}", sandbox=sandbox, path="a/b", offset=1, length=3) == b"ell"
    entry = call(f"GET {files}/stat", sandbox=sandbox, path="a/b", follow=True)
    assert call(f"GET {files}/list", sandbox=sandbox, path="a") == {"entries": [entry]}
    archive = call(f"GET {SANDBOX}/archive", sandbox=sandbox, path="a", **{"as": "copy"})
    call(f"PUT {SANDBOX}/archive", archive, sandbox=sandbox, path=".")
    call.fails("permission_denied", f"GET {files}", sandbox=sandbox, path="a/b", user="nobody")
    call.fails("file_exists", f"POST {files}/mkdir", sandbox=sandbox, path="copy/b")
    call.fails("is_directory", f"GET {files}", sandbox=sandbox, path="a")
    call.fails("not_directory", f"GET {files}/list", sandbox=sandbox, path="a/b")
    call.fails("not_empty", f"DELETE {files}", sandbox=sandbox, path="a")
    call.fails("disk_full", f"PUT {files}", b"more", sandbox=sandbox, path="/dev/full")
    call(f"DELETE {files}", sandbox=sandbox, path="a", recursive=True)
    call.fails("no_such_file", f"GET {files}", sandbox=sandbox, path="a/b")


def tour_snapshots(call, sandbox):
    snapshot = call(f"POST {SANDBOX}/snapshots", {"name": "kept", "replace": True}, sandbox=sandbox)
    assert call("GET /v1/snapshots") == {"snapshots": [snapshot]}
    assert call("GET /v1/snapshots/{snapshot}", snapshot="kept") == snapshot
    copies = call(f"POST {SANDBOX}/fork", {"count": 2, "ttl": 600}, sandbox=sandbox)["sandboxes"]
    assert len(copies) == 2
    for copy in copies:
        call(f"DELETE {SANDBOX}", sandbox=copy["id"], wait=False)
    call("DELETE /v1/snapshots/{snapshot}", snapshot=snapshot["id"])


def tour_templates(call, sandbox, folder):
    (folder / "good.sh").write_text("echo working\n")
    (folder / "bad.sh").write_text("exit 1\n")
    good, bad = {"script": str(folder / "good.sh")}, {"script": str(folder / "bad.sh")}
    assert {"type": "output", "text": "working\n"} in call(
        f"POST {SANDBOX}/setup", good, sandbox=sandbox
    )
    call.fails("setup_failed", f"POST {SANDBOX}/setup", bad, sandbox=sandbox)
    call.fails("setup_failed", "POST /v1/sandboxes", {"template": "host", "setup": bad})
    lines = call("POST /v1/templates/prepare", {"template": "host", "setup": good})
    assert lines[0]["type"] == "step" and lines[-1]["result"]["built"]
    assert "host" in [each["name"] for each in call("GET /v1/templates")["templates"]]
    image = call("POST /v1/images/pull", {"image": make_image(folder / "image")})[-1]["result"]
    assert call("GET /v1/images") == {"images": [image]}
    call("DELETE /v1/images", reference=image["reference"])


def test_every_operation_behaves_as_described(new_hutch):
    hutch = new_hutch(config={"sandbox": {"template": "host"}}).start()
    folder = hutch.folder / "given"
    folder.mkdir()
    call = Caller(hutch)
    pid = call("GET /v1")["pid"]
    assert call("GET /v1/doctor")["checks"]
    sandbox = tour_lifetimes(call, folder)
    tour_commands(call, sandbox)
    tour_files(call, sandbox)
    tour_snapshots(call, sandbox)
    tour_templates(call, sandbox, folder)
    call(f"DELETE {SANDBOX}", sandbox=sandbox)
    for module in pkgutil.iter_modules(tours.__path__, "tours."):
        importlib.import_module(module.name).tour(call, hutch)
    assert call("POST /v1/gc", {"budget": 0})["freed"] > 0
    hutch.assert_nothing_is_left()
    call("POST /v1/shutdown")
    eventually(lambda: not is_alive(pid))
    assert call.succeeded == OPERATIONS.keys()
    assert call.event_types == {
        variant["properties"]["type"]["const"] for variant in SCHEMAS["Event"]["oneOf"]
    }


def test_the_routes_are_the_operations(hutch):
    assert sorted(hutch.api("GET", "/v1")[1]["routes"]) == sorted(OPERATIONS)


def test_the_error_codes_are_the_servers():
    table = re.findall(r'= \{"(\w+)", (\d+)\}', (ROOT / "src/base/error.c").read_text())
    assert {code: int(status) for code, status in table} == STATUSES
    assert SCHEMAS["Error"]["properties"]["code"]["enum"] == list(STATUSES)


def keys_named_by(error):
    """The server lists the keys that it takes, when it is given one that is like none of them."""
    assert 'unknown key "#########"' in error["message"]
    return set(error["message"].partition("the keys are ")[2].replace(",", " ").split())


def objects_in(schema, wrap=lambda value: value):
    """Each object's schema, with a function that puts a value in that object's place."""
    schema = resolve(schema)
    if schema.get("additionalProperties") is False:
        yield schema, wrap
    for key, member in schema.get("properties", {}).items():
        yield from objects_in(member, lambda value, key=key: wrap({key: value}))
    if "items" in schema:
        yield from objects_in(schema["items"], lambda value: wrap([value]))
    for variant in schema.get("oneOf", []):
        yield from objects_in(variant, wrap)


@pytest.fixture(scope="module")
def places(shared):
    with shared(None).sandbox() as sandbox:
        yield {"sandbox": sandbox.id, "process": "1", "host_port": 1}


def bare_url(name, places):
    return url_of(name, {key: places.get(key, "none") for key in parameters(name, "path")})


@pytest.mark.parametrize("name", OPERATIONS)
def test_the_query_parameters_are_the_servers(hutch, places, name):
    status, answer = hutch.api(name.split()[0], bare_url(name, places) + "?" + "%23" * 9 + "=1")
    assert status == 400
    assert keys_named_by(answer["error"]) == parameters(name, "query").keys()


TAKES_BYTES = {name for name in OPERATIONS if "requestBody" in OPERATIONS[name]} - {
    name for name in OPERATIONS if body_schema(name)
}


@pytest.mark.parametrize("name", sorted(OPERATIONS.keys() - TAKES_BYTES))
def test_the_keys_of_bodies_are_the_servers(hutch, places, name):
    for schema, wrap in objects_in(body_schema(name) or {"additionalProperties": False}):
        status, answer = hutch.api(name.split()[0], bare_url(name, places), wrap({"#" * 9: 1}))
        assert status == 400
        assert keys_named_by(answer["error"]) == schema.get("properties", {}).keys()


@pytest.mark.parametrize("name", ["GET /v1/run", f"GET {SANDBOX}/exec"])
def test_the_keys_of_first_messages_are_the_servers(hutch, places, name):
    for schema, wrap in objects_in(OPERATIONS[name]["x-messages"]["first"]):
        with Raw(hutch).upgrade(bare_url(name, places)) as raw:
            error = raw.say(wrap({"#" * 9: 1})).next_message()["error"]
        assert keys_named_by(error) == schema["properties"].keys()


def test_the_file_is_openapi():
    openapi_spec_validator.OpenAPIV31SpecValidator(SPEC).validate()


def test_no_mapping_is_split_by_a_comma_or_repeats_a_key():
    """In {description: this, or that} YAML sees a key "or that", which any schema may have."""
    nodes = [yaml.compose(TEXT)]
    while nodes:
        node = nodes.pop()
        if isinstance(node, yaml.SequenceNode):
            nodes += node.value
        elif isinstance(node, yaml.MappingNode):
            assert len({key.value for key, _ in node.value}) == len(node.value), node.start_mark
            for key, value in node.value:
                assert not value.tag.endswith(":null"), key.start_mark
                nodes.append(value)
