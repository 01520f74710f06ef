"""Pulls from a real registry: formats, logins, mirrors, proxies and faults."""

import email.utils
import json
import os
import random
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from image_layouts import Layout, base_layer, file, layer, skopeo_copy
from image_servers import (
    BASIC,
    IDENTITY_TOKEN,
    PASSWORD,
    REMOTE_NAME,
    USER,
    Answer,
    Certificate,
    Registry,
    Relay,
    TokenServer,
    altered,
    cut,
    flip,
    htpasswd,
    status,
)
from image_user import User

CONTENT = layer(file("noise", random.Random(1).randbytes(300_000)))


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    return tmp_path_factory.mktemp("storage")


@pytest.fixture(scope="module")
def layout(tmp_path_factory):
    return Layout(tmp_path_factory.mktemp("layout"))


@pytest.fixture(scope="module")
def manifest(layout):
    return layout.add_manifest([CONTENT])


@pytest.fixture(scope="module")
def blob(layout, manifest):
    """The digest of the one layer of app:1 and public/app:1."""
    return json.loads(layout.blob_path(manifest).read_text())["layers"][0]["digest"]


def push(source, registry, name, *options):
    skopeo_copy(source, f"docker://{registry.host}/{name}", "--dest-tls-verify=false", *options)


@pytest.fixture(scope="module")
def registry(tmp_path_factory, storage, layout, manifest):
    with Registry(tmp_path_factory.mktemp("open"), storage) as registry:
        for name in ("app:1", "public/app:1"):
            push(layout.tag("app", manifest), registry, name, "--preserve-digests")
        yield registry


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return Certificate(tmp_path_factory.mktemp("certificate"))


@pytest.fixture(scope="module")
def basic_registry(tmp_path_factory, storage, registry):
    folder = tmp_path_factory.mktemp("basic")
    with Registry(folder, storage, htpasswd(folder)) as guarded:
        yield guarded


@pytest.fixture
def tokens(certificate):
    with TokenServer(certificate) as server:
        yield server


@pytest.fixture
def token_registry(tmp_path, storage, registry, tokens):
    with Registry(tmp_path, storage, tokens.settings()) as guarded:
        yield guarded


@pytest.fixture
def relay(registry):
    with Relay(registry) as relay:
        yield relay


@pytest.fixture
def second(relay):
    with Relay(relay.registry) as other:
        yield other


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def user(new_hutch, tmp_path, closed_port, monkeypatch):
    """Whatever is not on loopback meets a proxy that is down, so no request leaves the machine."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    return User(new_hutch, tmp_path, f"http://{closed_port}")


def authorizations(server):
    return {request.headers["Authorization"] for request in server.requests}


@pytest.mark.parametrize(
    "options", [["--format=v2s2"], ["--format=oci", "--dest-compress-format=zstd"]]
)
def test_formats(user, registry, relay, layout, options):
    name = f"formats/{options[0].removeprefix('--format=')}"
    push(layout.add_image("format", [layer(file(name))]), registry, name, *options)
    answers = []
    relay.inject("", lambda request: answers.append(relay.forward(request)) or answers[-1], -1)
    user.pulls(f"{relay.host}/{name}")
    expected = "docker.image.rootfs" if "v2s2" in name else "tar+zstd"
    assert expected in json.loads(answers[0].body)["layers"][0]["mediaType"]


@pytest.mark.parametrize("form", ["oci", "v2s2"])
def test_an_index_gives_this_architecture(user, registry, relay, layout, manifest, blob, form):
    foreign = [layout.add_manifest([layer(file(name))], name) for name in ("s390x", "riscv64")]
    options = ["--all", f"--format={form}"]
    push(layout.add_index("all", [*foreign, manifest]), registry, f"app:all-{form}", *options)
    push(layout.add_index("foreign", foreign), registry, f"app:foreign-{form}", *options)
    message = user.fails(f"{relay.host}/app:foreign-{form}", "unsupported")
    assert "only for linux/s390x, linux/riscv64" in message
    user.pulls(f"{relay.host}/app:all-{form}")
    assert len(relay.requests_for(blob)) == 1
    assert len(relay.requests_for("/blobs/")) == 2


def test_images_share_their_layers(user, registry, relay, layout):
    for name in ("one", "two"):
        source = layout.add_image(name, [base_layer(), layer(file("name", name.encode()))])
        push(source, registry, f"sharing/{name}")
        run = user.hutch.cli("run", "--image", f"{relay.host}/sharing/{name}", "--", "cat", "/name")
        assert run.stdout == name
    assert len(relay.requests_for("/one/blobs/")) == 3
    assert len(relay.requests_for("/two/blobs/")) == 2


def test_a_tag_is_looked_up_once_until_it_is_pulled(user, registry, relay, layout):
    def publish(text):
        source = layout.add_image("moving", [base_layer(), layer(file("version", text))])
        push(source, registry, "moving")

    def version():
        return user.hutch.cli("run", "--image", reference, "--", "cat", "/version").stdout

    reference = f"docker://{relay.host}/moving:latest"
    publish(b"old")
    assert version() == "old"
    publish(b"new")
    assert version() == "old"
    assert len(relay.requests_for("/manifests/")) == 1
    assert user.hutch.cli("pull", f"{relay.host}/moving").stdout == f"{reference}\n"
    assert version() == "new"


def test_callers_at_once_fetch_a_layer_once(user, relay, blob):
    user.hutch.start()
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(user.pulls, [f"{relay.host}/app:1", f"{relay.host}/public/app:1"] * 4))
    assert len(relay.requests_for(blob)) == 1


def test_a_killed_caller_ends_its_pull(user, relay, blob):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        relay.inject(blob, status(307, Location=f"http://127.0.0.1:{silent.getsockname()[1]}/"))
        with user.hutch.popen("pull", f"{relay.host}/app:1") as caller:
            connection, _ = silent.accept()
            caller.kill()
        with connection, connection.makefile("rb") as received:
            connection.settimeout(30)  # well before a stall would end it
            assert received.read().startswith(b"GET / ")
    user.hutch.assert_nothing_is_left()
    user.pulls(f"{relay.host}/app:1")


def test_a_digest_overrides_the_tag(user, relay, manifest):
    relay.inject("/manifests/", altered(relay, lambda body: body + b" "))
    pinned = f"{relay.host}/app:absent@{manifest['digest']}"
    assert "does not match its digest" in user.fails(pinned, "invalid")
    user.pulls(pinned)


@pytest.mark.parametrize("name", ["app:absent", "absent", "app@sha256:" + "0" * 64])
def test_a_missing_image(user, registry, name):
    assert "no such image" in user.fails(f"{registry.host}/{name}", "not_found")


def test_an_unreachable_registry(user, closed_port):
    assert f"cannot reach {closed_port}" in user.fails(f"{closed_port}/app:1", "setup_failed")


@pytest.mark.parametrize(
    ("part", "change", "words"),
    [
        ("layer", flip, "does not match its digest"),
        ("layer", lambda body: body[:-1], "bytes, not"),
        ("layer", lambda body: body + b"more", "sent more than"),
        ("/blobs/", flip, "does not match its digest"),
        ("/manifests/", lambda body: body + b" ", "does not match its digest"),
        ("/manifests/", lambda _: b"<html>Sign in to the guest network", "not valid JSON"),
        ("/manifests/", lambda _: b" " * (9 << 20), "sent more than"),
    ],
)
def test_corruption_is_refused_and_not_kept(user, relay, blob, part, change, words):
    relay.inject(blob if part == "layer" else part, altered(relay, change))
    assert words in user.fails(f"{relay.host}/app:1", "invalid")
    assert user.hutch.json("images") == []
    relay.requests.clear()
    user.pulls(f"{relay.host}/app:1")
    assert relay.requests_for(blob)


def test_a_busy_registry_is_tried_again(user, relay, blob):
    relay.inject("/manifests/", status(503))
    relay.inject("/manifests/", cut(relay, 10))
    relay.inject(blob, status(429))
    user.pulls(f"{relay.host}/app:1")
    assert [r.headers["Range"] for r in relay.requests_for("/manifests/")] == [None] * 3
    assert len(relay.requests_for(blob)) == 2


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_retry_after(user, relay, form):
    earliest = []

    def busy(request):
        earliest.append(request.time + 1 if form == "seconds" else int(request.time) + 2)
        date = email.utils.formatdate(earliest[0], usegmt=True)
        return Answer(429, headers={"Retry-After": "1" if form == "seconds" else date})

    relay.inject("/manifests/", busy)
    user.pulls(f"{relay.host}/app:1")
    assert relay.requests[1].time >= earliest[0]


def test_a_pause_of_hours_is_not_sat_out(user, relay):
    relay.inject("", status(429, Retry_After="21600"))
    assert "a pause of 6h" in user.fails(f"{relay.host}/app:1", "setup_failed")
    assert len(relay.requests) == 1


def test_a_cut_download_resumes_while_it_advances(user, relay, blob):
    relay.inject(blob, lambda request: replace(cut(relay, 40_000)(request), states_length=False))
    relay.inject(blob, cut(relay, 40_000), 5)
    user.pulls(f"{relay.host}/app:1")
    ranges = [request.headers["Range"] for request in relay.requests_for(blob)]
    assert ranges == [None] + [f"bytes={40_000 * n}-" for n in range(1, 7)]


@pytest.mark.parametrize("reaction", ["ignores", "refuses", "misplaces"])
def test_a_server_that_cannot_resume(user, relay, blob, reaction):
    reactions = {
        "ignores": lambda request: relay.forward(request, without=["Range"]),
        "refuses": status(416),
        "misplaces": lambda _: Answer(206, b"x", {"Content-Range": "bytes 7-7/8"}),
    }
    relay.inject(blob, cut(relay, 40_000))
    relay.inject(blob, reactions[reaction])
    user.pulls(f"{relay.host}/app:1")
    assert len(relay.requests_for(blob)) == (2 if reaction == "ignores" else 3)


def test_a_download_that_never_advances_ends(user, relay, blob):
    relay.inject(blob, cut(relay, 40_000, without=["Range"]), -1)
    assert "cut short" in user.fails(f"{relay.host}/app:1", "setup_failed")
    assert len(relay.requests_for(blob)) == 5


def test_basic_login(user, basic_registry):
    reference = f"{basic_registry.host}/app:1"
    assert f"docker login {basic_registry.host}" in user.fails(reference, "forbidden")
    user.log_in(basic_registry.host, username=USER, password="wrong-password")
    message = user.fails(reference, "forbidden")
    assert "refused the stored login" in message
    assert "wrong-password" not in message
    user.log_in(basic_registry.host)
    user.pulls(reference)


@pytest.mark.parametrize("key", ["auth", "identitytoken"])
def test_token_login(user, token_registry, key):
    reference = f"{token_registry.host}/app:1"
    assert "docker login" in user.fails(reference, "forbidden")
    user.log_in(token_registry.host, **{key: "YTpi"})
    assert "refused the stored login" in user.fails(reference, "forbidden")
    user.log_in(token_registry.host, **{key: BASIC if key == "auth" else IDENTITY_TOKEN})
    user.pulls(reference)


def test_a_credential_helper(user, basic_registry):
    helper = user.folder / "docker-credential-test"
    helper.write_text(f"#!/bin/sh\necho '{json.dumps({'Username': USER, 'Secret': PASSWORD})}'\n")
    helper.chmod(0o755)
    (user.folder / "config.json").write_text('{"credsStore": "test"}')
    user.pulls(f"{basic_registry.host}/app:1")


def test_a_missing_helper_stops_only_private_images(user, token_registry, tokens):
    (user.folder / "config.json").write_text('{"credsStore": "absent"}')
    user.pulls(f"{token_registry.host}/public/app:1")
    assert len(tokens.requests) == 1
    assert "docker-credential-absent" in user.fails(f"{token_registry.host}/app:1", "forbidden")


def test_a_token_that_expires_twice_in_one_layer(user, token_registry, tokens, relay, blob):
    relay.registry = token_registry
    for _ in range(2):
        relay.inject(blob, cut(relay, 40_000))
        relay.inject(blob, lambda request: relay.forward(request, without=["Authorization"]))
    user.log_in(relay.host)
    user.pulls(f"{relay.host}/app:1")
    assert len(tokens.requests) == 3
    assert relay.requests[-1].headers["Range"] == "bytes=80000-"


def test_a_login_stays_with_its_host_on_a_redirect(user, basic_registry, relay, second, blob):
    relay.registry = basic_registry
    relay.inject(blob, lambda request: Answer(307, headers={"Location": f"{request.path}?moved"}))
    relay.inject(
        "moved", lambda request: Answer(307, headers={"Location": second.url + request.path})
    )
    user.log_in(relay.host)
    user.pulls(f"{relay.host}/app:1")
    assert relay.requests_for("moved")[0].headers["Authorization"] == f"Basic {BASIC}"
    assert authorizations(second) == {None}


def test_a_redirect_target_cannot_ask_for_the_login(user, token_registry, tokens, relay, second):
    second.registry = token_registry
    relay.inject("", lambda request: Answer(302, headers={"Location": second.url + request.path}))
    user.log_in(relay.host)
    assert "redirected" in user.fails(f"{relay.host}/app:1", "setup_failed")
    assert not tokens.requests


@pytest.mark.parametrize("key", ["auth", "identitytoken"])
def test_a_token_server_cannot_pass_the_login_on(user, relay, second, key):
    relay.inject("/manifests/", status(401, WWW_Authenticate=f'Bearer realm="{relay.url}/token"'))
    relay.inject("/token", status(307, Location=f"{second.url}/token"))
    second.inject("/token", lambda _: Answer(200, b'{"token": "granted"}'))
    user.log_in(relay.host, **{key: BASIC})
    user.pulls(f"{relay.host}/app:1")
    assert [(r.headers["Authorization"], r.body) for r in second.requests] == [(None, b"")]


def test_challenges_as_servers_write_them(user, relay):
    challenge = (
        'Basic realm="x", bearer error="a, realm=b",Service = svc, '
        f'scope="repository:app:pull,push other:x",realm="{relay.url}/token?a=b"'
    )
    relay.inject("/manifests/", status(401, WWW_Authenticate=challenge))
    relay.inject("/token", lambda _: Answer(200, b'{"token": "granted"}'))
    user.pulls(f"{relay.host}/app:1")
    query = "a=b&service=svc&scope=repository%3Aapp%3Apull%2Cpush&scope=other%3Ax"
    assert relay.requests[1].path == f"/token?{query}"
    assert relay.requests[2].headers["Authorization"] == "Bearer granted"


def test_a_token_cannot_add_headers(user, relay):
    relay.inject("/manifests/", status(401, WWW_Authenticate=f'Bearer realm="{relay.url}/token"'))
    relay.inject("/token", lambda _: Answer(200, rb'{"token": "a\r\nExtra: b"}'))
    assert "no valid token" in user.fails(f"{relay.host}/app:1", "setup_failed")


def test_only_http_is_followed(user, relay, layout, manifest):
    target = layout.blob_path(manifest).as_uri()
    relay.inject("", status(302, Location=target))
    relay.inject("", status(401, WWW_Authenticate=f'Bearer realm="{target}"'))
    relay.inject("", status(302, Location="/again"), -1)
    assert "redirects to something" in user.fails(f"{relay.host}/app:1", "invalid")
    assert "token server something" in user.fails(f"{relay.host}/app:1", "invalid")
    assert "more than 10 times" in user.fails(f"{relay.host}/app:1", "setup_failed")


def test_what_a_registry_says_is_shown_safely(user, basic_registry, relay):
    def denial(text):
        return lambda _: Answer(403, json.dumps({"errors": [{"message": text}]}).encode())

    relay.registry = basic_registry
    user.log_in(relay.host)
    relay.inject("", denial("billing \033[2Jis off"))
    assert r"billing \x1b[2Jis off" in user.fails(f"{relay.host}/app:1", "forbidden")
    for secret in (BASIC, PASSWORD):
        relay.inject("/blobs/", denial(f"unknown login {secret}"))
        assert secret not in user.fails(f"{relay.host}/app:1", "forbidden")


def test_a_mirror_comes_first(user, relay, second):
    user.settings = {"mirrors": {relay.host: [f"{second.url}/"]}}
    user.pulls(f"{relay.host}/app:1")
    assert len(second.requests) == 3
    assert not relay.requests


@pytest.mark.parametrize("fault", ["missing", "busy", "portal", "corrupt"])
def test_bad_mirrors_are_passed_over(user, relay, second, closed_port, blob, fault):
    faults = {
        "missing": ("", status(404)),
        "busy": ("", status(429, Retry_After="60")),
        "portal": ("", lambda _: Answer(200, b"<html>")),
        "corrupt": (blob, altered(second, flip)),
    }
    second.inject(*faults[fault], -1)
    user.settings = {"mirrors": {relay.host: [f"http://{closed_port}", second.url]}}
    progress = user.pulls(f"{relay.host}/app:1")
    assert progress.count(f"passing over the mirror {closed_port}") == 1
    assert f"passing over the mirror {second.host}" in progress
    assert relay.requests_for(blob)


def test_a_mirror_gets_no_login(user, basic_registry, token_registry, tokens, relay, second):
    relay.registry, second.registry = basic_registry, token_registry
    user.settings = {"mirrors": {basic_registry.host: [relay.url, second.url]}}
    user.log_in(basic_registry.host)
    user.pulls(f"{basic_registry.host}/app:1")
    assert authorizations(relay) == authorizations(tokens) == {None}


def test_an_insecure_registry(user, basic_registry, relay):
    relay.registry = basic_registry
    user.env |= {"HTTP_PROXY": relay.url, "HTTPS_PROXY": relay.url}
    user.settings = {"insecure": [f"{REMOTE_NAME}:5000"]}
    user.log_in(f"{REMOTE_NAME}:5000")
    user.pulls(f"{REMOTE_NAME}:5000/app:1")
    relay.requests.clear()
    assert "images.insecure" in user.fails(f"{REMOTE_NAME}:5001/app:1", "setup_failed")
    assert {request.method for request in relay.requests} == {"CONNECT"}


@pytest.mark.parametrize("trusted", [True, False])
@pytest.mark.parametrize("place", ["loopback", "behind a proxy"])
def test_tls(user, tmp_path, storage, relay, certificate, place, trusted):
    with Registry(tmp_path, storage, htpasswd(tmp_path), certificate) as relay.registry:
        host = relay.registry.host if place == "loopback" else REMOTE_NAME
        user.env["HTTPS_PROXY"] = relay.url
        user.log_in(host)
        if trusted:
            user.env["SSL_CERT_FILE"] = str(certificate.path)
            user.pulls(f"{host}/app:1")
        else:
            assert "SSL_CERT_FILE" in user.fails(f"{host}/app:1", "setup_failed")


def test_no_login_goes_to_a_token_server_in_plain_http(user, relay):
    realm = f"http://{REMOTE_NAME}/token"
    relay.inject("/manifests/", status(401, WWW_Authenticate=f'Bearer realm="{realm}"'))
    relay.inject(realm, status(401))
    user.env["http_proxy"] = relay.url
    user.log_in(relay.host)
    assert "images.insecure" in user.fails(f"{relay.host}/app:1", "forbidden")
    assert relay.requests_for(realm)
    assert authorizations(relay) == {None}
