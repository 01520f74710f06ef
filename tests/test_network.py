"""What a sandbox can reach. The tests and all that they start run inside network_world."""

import contextlib
import hashlib
import os
import signal
import socket
from pathlib import Path

import pytest

from harness import Hutch, eventually
from network_world import (
    DEAF_PORT,
    ECHO_PORT,
    GATEWAY,
    HOST,
    OTHER_PUBLIC,
    PRIVATE,
    PROXY_PORT,
    PUBLIC,
    RESOLVER,
    RUDE_PORT,
    SILENT_RESOLVER,
    SINK_PORT,
    SOURCE_PORT,
    STAND_IN,
    WEB_PORT,
    ZONE,
    World,
    stream_data,
)

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make the test's network")

PROBE = Path(__file__).with_name("network_probe.py").read_text()
NO_PROXY = dict.fromkeys(["http_proxy", "https_proxy", "all_proxy", "no_proxy"], "")
DENIED = ("ECONNREFUSED", "EHOSTUNREACH")


@pytest.fixture(scope="module", autouse=True)
def world():
    with contextlib.closing(World()) as world, world.host.entered():
        yield world


@pytest.fixture(scope="module")
def resolv_conf(tmp_path_factory):
    return tmp_path_factory.mktemp("network") / "resolv.conf"


@pytest.fixture(autouse=True)
def set_resolvers(resolv_conf, world):
    def write(*addresses):
        resolv_conf.write_text("".join(f"nameserver {address}\n" for address in addresses))

    write(RESOLVER)
    world.names_asked.clear()
    return write


@pytest.fixture(scope="module")
def options(resolv_conf):
    """For a Hutch that sees the world's name server, and none of the real host's proxies."""
    resolv_conf.touch()
    bind = 'mount --bind "$0" /etc/resolv.conf && exec "$@"'
    return {"env": NO_PROXY, "prefix": ["unshare", "--mount", "sh", "-c", bind, resolv_conf]}


@pytest.fixture(scope="module")
def hutch(world, programs, options):
    with contextlib.closing(Hutch(programs, **options)) as hutch:
        yield hutch.start()


def probe_command(action, host, port):
    return ["python3", "-IS", "-c", PROBE, action, host, str(port)]


def probe(sandbox, action, host, port=WEB_PORT, **options):
    return sandbox.run(probe_command(action, host, port), check=True, **options).stdout.strip()


def reach(env, host):
    """What comes of TCP, and of UDP."""
    return probe(env, "tcp", host), probe(env, "udp", host, ECHO_PORT)


def reached(address):
    return f"{address}:{WEB_PORT}", "100 bytes"


def hutch_net_pid(hutch):
    home = f"HUTCH_HOME={hutch.home}".encode()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            named = (process / "comm").read_text() == "hutch-net\n"
            if named and home in (process / "environ").read_bytes().split(b"\0"):
                return int(process.name)
    return None


def holds_a_tap(process):
    return any(os.path.realpath(fd) == "/dev/net/tun" for fd in process.glob("fd/*"))


def test_internet_reaches_public_addresses(hutch):
    with hutch.sandbox() as env:
        assert reach(env, "public.test") == reached(PUBLIC)
        assert reach(env, STAND_IN) == reached(STAND_IN)
        assert probe(env, "largest_udp", PUBLIC, ECHO_PORT) == "65492 bytes"
        assert probe(env, "tcp", PUBLIC, 81) == "ECONNREFUSED"
        assert probe(env, "udp", PUBLIC, 81) == "ECONNREFUSED"
        assert probe(env, "resolve", "missing.test") == "no such name"


@pytest.mark.parametrize("address", [*PRIVATE, HOST])
def test_only_allow_cidrs_opens(hutch, address):
    neighbour = PRIVATE[0] if address == HOST else HOST
    with hutch.sandbox() as env:
        assert reach(env, address) == DENIED
    with hutch.sandbox(network={"allow_cidrs": [address]}) as env:
        assert reach(env, address) == reached(address)
        assert reach(env, neighbour) == DENIED
        assert reach(env, PUBLIC) == reached(PUBLIC)


def test_host_loopback(hutch):
    with hutch.sandbox(network={"allow_cidrs": ["10.0.0.0/8"]}) as env:
        for alias in (GATEWAY, "10.0.2.3", "10.0.2.77"):
            assert reach(env, alias) == DENIED
        assert probe(env, "tcp", "127.0.0.1") == "ECONNREFUSED"
    command = probe_command("tcp", GATEWAY, WEB_PORT)
    opened = hutch.cli("run", "--template", "host", "--allow-cidr", "127.0.0.1", "--", *command)
    assert opened.stdout == f"127.0.0.1:{WEB_PORT}\n"


def test_an_address_that_the_host_gains(hutch, world):
    with hutch.sandbox() as env:
        assert reach(env, OTHER_PUBLIC) == reached(OTHER_PUBLIC)
        world.host.ip(f"address add {OTHER_PUBLIC}/32 dev lo")
        try:
            socket.create_connection((OTHER_PUBLIC, WEB_PORT)).close()
            assert reach(env, OTHER_PUBLIC) == DENIED
        finally:
            world.host.ip(f"address del {OTHER_PUBLIC}/32 dev lo")
        assert reach(env, OTHER_PUBLIC) == reached(OTHER_PUBLIC)


def test_another_sandbox_is_reached_only_through_a_forward(hutch):
    with hutch.sandbox() as server, hutch.sandbox() as other:
        server.run("echo -n served > index.html")
        server.exec("python3 -m http.server 8000", background=True).close()
        eventually(lambda: probe(server, "tcp", "10.0.2.15", 8000) == "served")
        port = server.forward(8000).host_port
        for peer in [("10.0.2.15", 8000), (GATEWAY, 8000), (GATEWAY, port), (HOST, port)]:
            assert probe(other, "tcp", *peer) == "ECONNREFUSED"
        with hutch.sandbox(network={"allow_cidrs": ["127.0.0.1"]}) as trusted:
            assert probe(trusted, "tcp", GATEWAY, port) == "served"


def test_ping(hutch):
    with hutch.sandbox() as env:
        assert probe(env, "ping", PUBLIC) == "pong"
        assert probe(env, "ping", PRIVATE[0]) == "EHOSTUNREACH"
    with hutch.sandbox(network={"allow_cidrs": [PRIVATE[0]]}) as env:
        assert probe(env, "ping", PRIVATE[0]) == "pong"


def test_offline_sends_no_packet(hutch, world):
    with hutch.sandbox(network="offline") as offline, hutch.sandbox() as online:
        before = world.packets_sent()
        assert reach(offline, PUBLIC) == ("ENETUNREACH", "ENETUNREACH")
        assert PUBLIC not in probe(offline, "resolve", "public.test")
        assert world.packets_sent() == before
        assert probe(online, "resolve", "public.test") == PUBLIC
        assert world.packets_sent() > before


def test_going_offline(hutch, world):
    with hutch.sandbox() as env, env.exec(probe_command("listen", PUBLIC, DEAF_PORT)) as listener:
        assert listener.stdout.readline() == "connected\n"
        env.go_offline()
        assert listener.result().stdout == "ECONNRESET\n"
        for _ in range(2):
            assert reach(env, PUBLIC) == ("ENETUNREACH", "ENETUNREACH")
            assert PUBLIC not in probe(env, "resolve", "public.test")
            env.stop()
            env.start()
        assert world.names_asked == []


def test_allowlist_admits_what_permitted_names_resolve_to(hutch):
    with hutch.sandbox(network=" Alias.Test. ") as env, hutch.sandbox(network="alias.test") as twin:
        assert reach(env, PUBLIC) == DENIED
        assert reach(env, "alias.test") == reached(PUBLIC)
        assert reach(env, PUBLIC) == reached(PUBLIC)
        assert reach(env, OTHER_PUBLIC) == DENIED
        assert reach(twin, PUBLIC) == DENIED
    with hutch.sandbox(network=[OTHER_PUBLIC]) as env:
        assert reach(env, OTHER_PUBLIC) == reached(OTHER_PUBLIC)


def test_allowlist_lets_no_other_name_out(hutch, world):
    with hutch.sandbox(network="*.public.test") as env:
        for name in ("other.test", "public.test", "notpublic.test"):
            assert probe(env, "resolve", name) == "no such name"
            over_tcp = probe(env, "resolve", name, env={"RES_OPTIONS": "use-vc"})
            assert over_tcp == "no such name"
        assert probe(env, "udp", RESOLVER, 53) == "EHOSTUNREACH"
        assert probe(env, "resolve", "a.public.test", env={"RES_OPTIONS": "use-vc"}) == PUBLIC
        assert world.names_asked == ["a.public.test"]


def test_a_permitted_name_does_not_open_a_denied_address(hutch):
    hosts = ["private.test", "host.test"]
    with hutch.sandbox(network=hosts) as env:
        assert [reach(env, host) for host in hosts] == [DENIED, DENIED]
    with hutch.sandbox(network={"allowed_hosts": hosts, "allow_cidrs": [PRIVATE[0], HOST]}) as env:
        assert [reach(env, host) for host in hosts] == [reached(PRIVATE[0]), reached(HOST)]


def test_an_empty_allowlist_denies_everything(hutch, world):
    with hutch.sandbox(network=[]) as env:
        assert reach(env, PUBLIC) == DENIED
        assert probe(env, "resolve", "public.test") == "no such name"
        assert world.names_asked == []


@pytest.mark.parametrize(
    ("network", "message"), [("ofline", 'did you mean "offline"'), ("https://a.test", "is a URL")]
)
def test_a_mistaken_policy_is_named(hutch, network, message):
    result = hutch.cli("run", "--template", "host", "--network", network, "--", "true", check=False)
    assert result.returncode == 125
    assert message in result.stderr


def test_an_answer_too_large_for_udp(hutch):
    with hutch.sandbox(network="large.test") as env:
        assert sorted(probe(env, "resolve", "large.test").split()) == sorted(ZONE["large.test"])
        assert reach(env, PUBLIC) == reached(PUBLIC)


@pytest.mark.parametrize(
    "resolvers",
    [["127.0.0.53"], ["::1"], ["127.0.0.9", RESOLVER], [SILENT_RESOLVER, RESOLVER]],
    ids=["loopback", "ipv6", "first-is-down", "first-is-silent"],
)
def test_the_hosts_name_servers(hutch, set_resolvers, resolvers):
    set_resolvers(*resolvers)
    with hutch.sandbox() as env:
        assert probe(env, "resolve", "public.test") == PUBLIC


def test_a_proxy_on_the_hosts_loopback(new_hutch, options):
    proxied = NO_PROXY | {"http_proxy": f"http://127.0.0.1:{PROXY_PORT}"}
    hutch = new_hutch(**options | {"env": proxied}).start()
    with hutch.sandbox() as env:
        assert env.run("curl -sS http://anywhere.test").stdout == f"127.0.0.1:{PROXY_PORT}"
        assert reach(env, GATEWAY) == DENIED
    with hutch.sandbox(network="public.test") as env:
        assert probe(env, "tcp", GATEWAY, PROXY_PORT) == "ECONNREFUSED"
        assert env.run("curl -sS http://public.test").stdout == f"{PUBLIC}:{WEB_PORT}"


def test_slow_readers_get_every_byte(hutch):
    data = stream_data()
    with hutch.sandbox() as env:
        assert probe(env, "download", PUBLIC, SOURCE_PORT) == hashlib.sha256(data).hexdigest()
        uploaded = probe(env, "upload", PUBLIC, SINK_PORT, input=data)
        assert uploaded == hashlib.sha256(data).hexdigest()


def test_a_blocked_sender_learns_of_a_reset(hutch):
    with hutch.sandbox() as env:
        outcome = probe(env, "upload", PUBLIC, RUDE_PORT, input=stream_data() * 2)
        assert outcome in ("EPIPE", "ECONNRESET")


def test_one_sandbox_cannot_take_every_socket(hutch):
    command = ["prlimit", "--nofile=2048:", *probe_command("hoard", PUBLIC, DEAF_PORT)]
    with hutch.sandbox() as greedy, hutch.sandbox() as other, greedy.exec(command) as hoarder:
        assert hoarder.stdout.readline() == "1024\n"
        assert reach(other, "public.test") == reached(PUBLIC)
        assert hoarder.result().stdout == "ECONNREFUSED\n"


def test_finished_flows_do_not_count_against_the_limits(hutch):
    with hutch.sandbox() as env:
        assert probe(env, "churn", PUBLIC) == "1500"


@pytest.mark.parametrize("victim", ["hutchd", "hutch-net"])
def test_the_network_and_its_policy_return_after_a_kill(new_hutch, options, victim):
    hutch = new_hutch(**options).start()
    with hutch.sandbox() as wide, hutch.sandbox(network="public.test") as narrow:
        assert reach(wide, "public.test") == reached(PUBLIC)
        first = hutch_net_pid(hutch)
        if victim == "hutchd":
            hutch.kill()
            hutch.start()
        else:
            os.kill(first, signal.SIGKILL)
        eventually(lambda: hutch_net_pid(hutch) not in (first, None))
        for env in (wide, narrow):
            eventually(lambda env=env: probe(env, "tcp", "public.test") == f"{PUBLIC}:{WEB_PORT}")
            assert reach(env, PRIVATE[0]) == DENIED
        assert reach(wide, OTHER_PUBLIC) == reached(OTHER_PUBLIC)
        assert reach(narrow, OTHER_PUBLIC) == DENIED


def test_every_account_has_a_confined_network(new_hutch, account):
    hutch = new_hutch(account, env=NO_PROXY).start()
    with hutch.sandbox() as env:
        assert reach(env, PUBLIC) == reached(PUBLIC)
        assert reach(env, HOST) == DENIED
        process = Path(f"/proc/{hutch_net_pid(hutch)}")
        status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
        assert status["Uid"].split() == [str(hutch.uid or 65534)] * 4
        assert status["Groups"].split() == []
        assert int(status["CapPrm"], 16) == 0
        assert (int(status["NoNewPrivs"]), int(status["Seccomp"])) == (1, 2)
        assert holds_a_tap(process)
    # A tap that stayed open would keep the sandbox's network namespace alive.
    eventually(lambda: not holds_a_tap(process))
