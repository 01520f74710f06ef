"""The ways to install Hutch, each used from outside the checkout."""

import contextlib
import os
import re
import shutil
import ssl
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import lean_system
from harness import ROOT
from image_servers import REMOTE_NAME, Answer, Certificate, Server

pytestmark = pytest.mark.slow

# The examples then run as they are written, with no template to build.
ON_HOST = {"sandbox": {"template": "host"}}

PROGRAM = """
from importlib.resources import files
from hutch import Sandbox
with Sandbox(template="host") as env:
    print(env.run("echo $((6 * 7))").stdout, files("hutch").joinpath("py.typed").is_file())
"""
UNIT_TEST = "import unittest\nclass Test(unittest.TestCase):\n    def test(self): print('tested')\n"
SHARED = [
    "bash-completion/completions/hutch",
    "fish/vendor_completions.d/hutch.fish",
    "hutch/apparmor/hutch",
    "hutch/gamepad.so",
    "hutch/templates/criu/hook.sh",
    "hutch/templates/gpu/etc/vulkan/icd.d/nvidia_icd.json",
    "hutch/web/lib/novnc/core/rfb.js",
    "hutch/web/lib/xterm/xterm.js",
    "man/man1/hutch.1",
    "zsh/site-functions/_hutch",
]


class Forger(Server):
    """A mirror, or a registry, that has nothing signed."""

    def answer(self, request):
        return Answer(200, b"Codename: trixie\n")


def run(hutch, *command):
    result = subprocess.run(
        [*hutch.prefix, *command],
        env=hutch.env,
        cwd=hutch.folder,
        input="",
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def use(hutch, prefix):
    hutch.programs = prefix / "bin"
    hutch.env["PATH"] = f"{hutch.programs}:/usr/bin:/bin"


def check_the_readmes_first_example(hutch, whole):
    """After its first line, it needs a `python` on the host, and a cgroup."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    example = next(block for block in blocks if block.startswith("hutch "))
    (hutch.folder / "test_it.py").write_text(UNIT_TEST)
    if not whole:
        example = example.partition("\n")[0]
    output = run(hutch, "sh", "-ec", example)
    assert output.startswith("42\n")
    assert ("tested\n" in output) == whole


def check_the_programs(hutch, whole_example=False):
    check_the_readmes_first_example(hutch, whole_example)
    assert [name for name in SHARED if not (hutch.programs / "../share" / name).is_file()] == []
    assert {"coding", "vr/openxr"} <= set(hutch.cli("templates").stdout.split())
    assert "_hutch" in hutch.cli("completion", "bash").stdout
    hutch.cli("plugins", "new", "mine")
    assert hutch.cli("run", "--provider", "mine", "echo", "plugged").stdout == "plugged\n"


def test_make_install(new_hutch):
    hutch = new_hutch(config=ON_HOST)
    prefix = hutch.folder / "a prefix"
    subprocess.run(
        ["make", "install", f"PREFIX={prefix}"], cwd=ROOT, check=True, capture_output=True
    )
    use(hutch, prefix)
    check_the_programs(hutch)


@pytest.mark.skipif(
    not os.environ.get("HUTCH_LONG_TESTS"), reason="compiles it all; set HUTCH_LONG_TESTS=1"
)
def test_pip_install_from_a_git_url(new_hutch):
    hutch = new_hutch(config=ON_HOST)
    venv = hutch.folder / "venv"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    quickly = "--config-settings=setup-args=-Doptimization=0"
    url = f"git+{ROOT.as_uri()}"
    subprocess.run([venv / "bin/pip", "install", "--quiet", quickly, url], check=True)
    use(hutch, venv)
    assert run(hutch, "python", "-c", PROGRAM) == "42\n True\n"
    check_the_programs(hutch)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    subprocess.run(["make", "wheel", f"DIST={dist}"], cwd=ROOT, check=True, capture_output=True)
    (built,) = dist.glob("hutch-*-py3-none-manylinux_2_*.whl")
    return built


def test_the_wheel_has_the_licences_of_what_it_carries(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    packages = " ".join(re.findall(r"/licenses/([^/ ]+)/copyright", " ".join(names)))
    for carried in "libgnutls", "libslirp", "libc6-dev", "libxcb1-dev", "debootstrap", "wget":
        assert carried in packages
    assert any(name.endswith("/common-licenses/LGPL-2.1") for name in names)


def make_lean(hutch, wheel):
    """Gives the account a lean /usr, where the authority that it returns is at SUSE's place."""
    usr = lean_system.make(hutch.folder / "usr")
    carried = set(re.findall(r"/hutch-(lib\S+)", " ".join(zipfile.ZipFile(wheel).namelist())))
    assert "libglib-2.0.so.0" in carried
    assert not carried & {path.name for path in usr.rglob("*.so*")}
    certificate = Certificate(hutch.folder)
    (hutch.folder / "ssl").mkdir()
    shutil.copy(certificate.path, hutch.folder / "ssl/ca-bundle.pem")
    as_root = hutch.prefix[: hutch.prefix.index("setpriv")]
    script = "mount --bind ssl /etc/ssl && mount --bind usr /usr"
    subprocess.run([*as_root, "sh", "-c", script], check=True)
    hutch.env = {name: hutch.env[name] for name in ("HOME", "HUTCH_HOME", "PATH", "G_DEBUG")}
    return certificate


@contextlib.contextmanager
def forgers(certificate):
    """A proxy that answers plain requests itself, and tunnels to a `registry` that speaks TLS."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate.path, certificate.key)
    proxy = Forger()
    registry = proxy.registry = Forger()
    registry.port = registry.server_port
    registry.socket = context.wrap_socket(registry.socket, server_side=True)
    with proxy, registry:
        yield proxy


def test_the_wheel_needs_no_root_compiler_or_library(new_hutch, wheel):
    hutch = new_hutch("user", config=ON_HOST | {"debian": {"mirror": "http://mirror.invalid"}})
    certificate = make_lean(hutch, wheel)
    venv = hutch.folder / "a venv"
    run(hutch, "python3", "-m", "venv", venv)
    run(hutch, venv / "bin/pip", "install", "--no-deps", shutil.copy(wheel, hutch.folder))
    use(hutch, venv)
    with forgers(certificate) as proxy:
        hutch.env |= {"http_proxy": proxy.url, "https_proxy": proxy.url}
        assert run(hutch, "python", "-c", PROGRAM) == "42\n True\n"
        pull = hutch.cli("pull", f"{REMOTE_NAME}/app:1", check=False)
        assert proxy.registry.requests_for("/v2/app/manifests/1"), pull.stderr
        # It gets as far as to refuse a forgery, by its own debootstrap, wget, gpgv and keyring.
        refused = hutch.cli("setup", "--template", "coding", check=False).stderr
        assert proxy.requests_for("mirror.invalid/dists/trixie/"), refused
        assert "Release signature" in refused
    check_the_programs(hutch, whole_example=bool(hutch.cgroups))
    assert hutch.checks()["debootstrap"]["status"] == "ok"
    assert Path(f"/proc/{hutch.pid}/exe").readlink() == venv / "bin/hutchd"
    assert re.findall(r"(\S+) =>", lean_system.output_of("ldd", venv / "bin/hutch")) == [
        "libc.so.6"
    ]
