"""The whole table of runtime, role and tool, through each front door."""

import contextlib
import http.client
import json
from urllib.parse import urlencode

import pytest

from harness import Hutch
from hutch import Forbidden, Session
from mcp_support import message, serving

# In this order each call finds what the ones before it made.
CALLS = {
    "write_file": {"path": "note", "content": "one\n"},
    "edit_file": {"path": "note", "old": "one", "new": "two"},
    "read_file": {"path": "note"},
    "grep": {"pattern": "two"},
    "download_file": {"path": "note"},
    "upload_file": {"path": "upload_file.ran", "base64": ""},
    "shell": {"command": "touch shell.ran"},
    "python": {"code": "open('python.ran', 'w').close()"},
    "process": {"action": "list"},
    "screenshot": {},
}
FILES = {"write_file", "edit_file", "read_file", "grep"}
ON_HOST = FILES | {"shell", "process", "python"}
IN_SANDBOX = ON_HOST | {"upload_file", "download_file"}

ROLES = {
    "operator": (None, {}),
    "admin": ("alice", {"admins": ["alice"]}),
    "member": ("bob", {"admins": ["alice"]}),
    "executing member": ("bob", {"members_execute": True}),
    "anyone": ("bob", {"require_admin": False}),
}
PLACES = {
    "none": ("none", "native"),
    "local": ("local", "native"),
    "sandbox": ("sandbox", "native"),
    "no isolation": ("sandbox", "none"),
}


def expected(place, role):
    if place == "none":
        return set()
    if place == "sandbox":
        return FILES if role == "member" else IN_SANDBOX
    return FILES if "member" in role else ON_HOST


# A door gives the names of the tools, and a function that returns whether a call was let through.


@contextlib.contextmanager
def by_cli(daemon, user, session):
    who = ["--session", session, *(["--user", user] if user else [])]

    def call(name, arguments):
        result = daemon.cli("tool", name, *who, "--json", json.dumps(arguments), check=False)
        assert result.returncode == 0 or "is not offered" in result.stderr, result
        return result.returncode == 0

    yield daemon.cli("tools", "-q", *who).stdout.split(), call


@contextlib.contextmanager
def by_sdk(daemon, user, session):
    conversation = Session(session, user=user, home=daemon.home)

    def call(name, arguments):
        with contextlib.suppress(Forbidden):
            result = conversation.call(name, arguments)
            assert not result.is_error, result
            return True
        return False

    yield [tool["function"]["name"] for tool in conversation.tools("openai")], call


def over_tcp(daemon, user, method, path, body=None):
    """With the user's own token, so that nothing but the token says who it is."""
    headers = {
        "Authorization": f"Bearer {daemon.tokens[user]}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }
    with contextlib.closing(http.client.HTTPConnection(daemon.address, timeout=60)) as connection:
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        response = connection.getresponse()
        return response.status, json.loads(response.read() or "null")


@contextlib.contextmanager
def by_rest(daemon, user, session):
    query = urlencode({"session": session})

    def call(name, arguments):
        status, result = over_tcp(daemon, user, "POST", f"/v1/tools/{name}?{query}", arguments)
        assert status == 403 or not result["is_error"], result
        return status == 200

    tools = over_tcp(daemon, user, "GET", f"/v1/tools?{query}")[1]["tools"]
    yield [tool["name"] for tool in tools], call


def by_mcp(ask):
    def call(name, arguments):
        response = ask(message("tools/call", name=name, arguments=arguments))
        passed = "result" in response and not response["result"]["isError"]
        assert passed or "is not offered" in json.dumps(response), response
        return passed

    return [tool["name"] for tool in ask(message("tools/list"))["result"]["tools"]], call


@contextlib.contextmanager
def by_mcp_stdio(daemon, user, session):
    with serving(daemon, "--session", session, *(["--user", user] if user else [])) as stdio:
        yield by_mcp(stdio.ask)


@contextlib.contextmanager
def by_mcp_http(daemon, user, session):
    path = "/mcp?" + urlencode({"session": session})
    yield by_mcp(lambda request: over_tcp(daemon, user, "POST", path, request)[1])


@pytest.fixture(scope="module")
def daemon(programs):
    with contextlib.closing(Hutch(programs, config={"server": {"listen": "0"}})) as hutch:
        hutch.address = hutch.start().api("GET", "/v1/listener")[1]["url"].partition("//")[2]
        hutch.tokens = {
            user: hutch.cli("token", "create", *(["--user", user] if user else [])).stdout.strip()
            for user in (None, "alice", "bob")
        }
        yield hutch


def configure(daemon, place, **computer_use):
    runtime, mode = PLACES[place]
    daemon.configure(
        computer_use={"runtime": runtime, **computer_use},
        sandbox={"template": "host", "mode": mode},
    )


@pytest.mark.parametrize("door", [by_cli, by_sdk, by_rest, by_mcp_stdio, by_mcp_http])
@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("place", PLACES)
def test_only_what_is_offered_can_be_called(daemon, place, role, door):
    user, settings = ROLES[role]
    configure(daemon, place, **settings)
    session = f"{place}, {role}, {door.__name__}"
    wanted = expected(place, role)
    with door(daemon, user, session) as (offered, call):
        assert set(offered) == wanted
        assert {name for name, arguments in CALLS.items() if call(name, arguments)} == wanted

    entries = daemon.api("GET", "/v1/audit?" + urlencode({"session": session}))[1]["entries"]
    assert {entry["tool"]: (entry["user"], entry["outcome"]) for entry in entries} == {
        name: (user, "ok" if name in wanted else "refused") for name in CALLS
    }
    for sandbox in daemon.api("GET", "/v1/sessions")[1]["sandboxes"]:
        listing = daemon.api("GET", f"/v1/sandboxes/{sandbox['id']}/files/list?path=.")[1]
        daemon.api("DELETE", f"/v1/sandboxes/{sandbox['id']}")
        assert sandbox["provider"] == ("native" if place == "sandbox" else "local")
        assert {file["name"] for file in listing["entries"]} == {
            "note",
            *(f"{name}.ran" for name in wanted & {"upload_file", "shell", "python"}),
        }


@pytest.mark.parametrize("role", ["admin", "member", "executing member"])
@pytest.mark.parametrize("place", PLACES)
def test_a_sandboxs_own_routes_give_a_user_no_more_than_its_tools(daemon, place, role):
    user, settings = ROLES[role]
    configure(daemon, "local" if place == "none" else place, require_admin=False)
    path = "/v1/sandboxes/" + over_tcp(daemon, user, "POST", "/v1/sessions")[1]["id"]
    configure(daemon, place, **settings)
    status = over_tcp(daemon, user, "POST", path + "/run", {"command": "true"})[0]
    assert status == (200 if "shell" in expected(place, role) else 403)
    other = "bob" if user == "alice" else "alice"
    assert over_tcp(daemon, other, "POST", path + "/run", {"command": "true"})[0] == 404
    daemon.api("DELETE", path)


def test_a_user_cannot_choose_what_a_sandbox_is_made_of(daemon):
    configure(daemon, "sandbox", admins=["alice"])
    for options in [{"provider": "local"}, {"mounts": [{"source": "/etc", "destination": "/x"}]}]:
        query = urlencode({"options": json.dumps(options)})
        assert over_tcp(daemon, "alice", "POST", f"/v1/sessions?{query}")[0] == 403
        assert over_tcp(daemon, "alice", "POST", "/v1/sandboxes", options)[0] == 403
