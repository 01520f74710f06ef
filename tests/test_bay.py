"""Bay's routes, called by the client that AstrBot uses, and the components of the plugin."""

import asyncio
import base64
import contextlib
import json
import random
import time

import httpx
import pytest
from shipyard_neo import BayClient, errors

from harness import ROOT, Hutch, eventually
from hutch import AsyncSandbox

CONFIG = {"sandbox": {"template": "host"}, "computer_use": {"admins": ["bot"]}}


class Bay:
    """A daemon that listens, and a token for it."""

    def __init__(self, hutch, user="bot"):
        self.hutch = hutch
        self.url = hutch.cli("serve", "--detach", "--listen", "0").stdout.strip() + "/bay"
        self.token = self.new_token(user)

    def new_token(self, user):
        return self.hutch.cli("token", "create", *(["--user", user] if user else [])).stdout.strip()

    def run(self, scenario, token=None):
        async def connected():
            async with BayClient(self.url, token or self.token, max_retries=0) as client:
                return await scenario(client)

        return asyncio.run(connected())

    def in_sandbox(self, scenario, **options):
        async def around(client):
            sandbox = await client.create_sandbox(**options)
            await settled(sandbox)
            await scenario(sandbox)
            await sandbox.delete()

        self.run(around)

    def states(self):
        listed = self.hutch.api("GET", "/v1/sandboxes")[1]["sandboxes"]
        return {sandbox["session"]: sandbox["state"] for sandbox in listed}


async def settled(sandbox):
    while sandbox.status == "starting":
        await asyncio.sleep(0.1)
        await sandbox.refresh()
    return sandbox


@pytest.fixture(scope="module")
def bay(programs):
    with contextlib.closing(Hutch(programs, config=CONFIG)) as hutch:
        yield Bay(hutch)


def test_the_shell(bay):
    async def scenario(sandbox):
        assert (sandbox.status, sandbox.profile) == ("ready", "python-default")
        run = sandbox.shell.exec
        result = await run("mkdir d; echo ' 你好 '; echo oops >&2; exit 3")
        assert (result.output, result.error, result.exit_code) == ("你好", "oops", 3)
        assert (result.success, result.command) == (False, None)
        result = await run("pwd", cwd="d", include_code=True, tags="ignored")
        assert (result.output, result.error, result.command) == ("/workspace/d", None, "pwd")
        result = await run("echo so far; sleep 60", timeout=1)
        assert (result.success, result.exit_code, result.output) == (False, -1, "so far")
        assert "timed out" in result.error
        pid = (await run("setsid sleep 60 > /dev/null 2>&1 & echo $!")).output
        assert (await run(f"kill -0 {pid}")).success

    bay.in_sandbox(scenario)


def test_python_keeps_state_and_gives_figures(bay):
    async def scenario(sandbox):
        run = sandbox.python.exec
        assert (await run("x = 6")).output == ""
        assert (await run("print('a'); x * 7")).output == "a\n42"
        result = await run("1 / 0")
        assert not result.success and "ZeroDivisionError" in result.error
        assert "timed out" in (await run("while True: pass", timeout=1)).error
        result = await run("from PIL import Image; Image.new('L', (x, x))", timeout=120)
        [image] = result.data["output"]["images"]
        assert base64.b64decode(image["image/png"]).startswith(b"\x89PNG")

    bay.in_sandbox(scenario)


def test_output_comes_whole_or_not_at_all(bay):
    async def scenario(sandbox):
        result = await sandbox.python.exec("""print('{"a": "%s"}' % ('x' * 10_000_000))""")
        assert json.loads(result.output) == {"a": "x" * 10_000_000}
        with pytest.raises(errors.ValidationError, match="more than 32 MiB"):
            await sandbox.shell.exec("yes | head -c 33M")
        with pytest.raises(errors.ValidationError, match="80 MiB as JSON"):
            await sandbox.python.exec("print(chr(0) * 7_000_000)")

    bay.in_sandbox(scenario)


def test_files(bay):
    async def scenario(sandbox):
        files = sandbox.filesystem
        name, text = "报告/a b+c%.txt", "\ufeff一\r\n\0two"
        await files.write_file(name, text)
        assert await files.read_file(f"/workspace/{name}") == text
        assert await files.download(f"workspace/{name}") == text.encode()
        [entry] = await files.list_dir("报告")
        assert (entry.path, entry.is_dir, entry.size) == (name, False, len(text.encode()))
        noise = random.Random(1).randbytes(3_000_000)
        for data in (b"", b"\r\n--", b"\r\n--x\r" * 30_000, noise):
            await files.upload("上传/数据.bin", data)
            assert await files.download("上传/数据.bin") == data
        with pytest.raises(errors.ValidationError, match="not UTF-8"):
            await files.read_file("上传/数据.bin")
        await files.delete("报告")
        for read in (files.read_file, files.download):
            with pytest.raises(errors.CargoFileNotFoundError):
                await read(name)
            with pytest.raises(errors.CargoFileNotFoundError):
                await read(str(bay.hutch.home / "config.json"))

    bay.in_sandbox(scenario)


def part(name, value):
    return f'--b\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{value}\r\n'


def test_a_broken_upload_leaves_the_file_as_it_was(bay):
    path, file, end = part("path", "kept"), part("file", "new"), "--b--\r\n"
    bodies = [file + path + end, path + end, path + file * 2 + end, path + file[:-3], "", "junk"]
    bodies += [part("path", "x" * 5000) + file + end, part("path", "a\0b") + file + end]

    async def scenario(sandbox):
        await sandbox.filesystem.write_file("kept", "old")
        url = f"{bay.url}/v1/sandboxes/{sandbox.id}/filesystem/upload"
        headers = {"Authorization": f"Bearer {bay.token}"}
        with httpx.Client(headers=headers, verify=False) as http:
            form = {"Content-Type": "multipart/form-data; boundary=b"}
            answers = [http.post(url, content=body, headers=form) for body in bodies]
            answers.append(http.post(url, json={}))
        assert {answer.json()["error"]["code"] for answer in answers} == {"validation_error"}
        assert await sandbox.filesystem.read_file("kept") == "old"

    bay.in_sandbox(scenario)


def test_failures_have_bays_codes(bay):
    async def scenario(sandbox):
        with pytest.raises(errors.NotFoundError, match="no execution history"):
            await sandbox.get_execution_history()
        with pytest.raises(errors.CapabilityNotSupportedError):
            await sandbox.browser.exec("snapshot")
        with pytest.raises(errors.InvalidPathError):
            await sandbox.filesystem.read_file(".")

    bay.in_sandbox(scenario)
    with pytest.raises(errors.UnauthorizedError, match="token"):
        bay.run(lambda client: client.list_profiles(), "wrong")
    with pytest.raises(errors.ForbiddenError, match="computer_use.admins"):
        bay.run(lambda client: client.create_sandbox(), bay.new_token("member"))


def test_profiles_are_built_in_templates(bay):
    own = bay.hutch.folder / "own.toml"
    own.write_text('extends = "host@1"')
    profiles = {each.id for each in bay.run(lambda client: client.list_profiles()).items}
    assert {"python-default", "coding", "data"} <= profiles
    for profile in ("host", str(own), "../templates/host", ""):
        with pytest.raises(errors.ValidationError, match="there is no profile"):
            bay.run(lambda client, profile=profile: client.create_sandbox(profile=profile))


def test_a_token_reaches_only_the_sandboxes_that_it_made(bay):
    made = bay.run(lambda client: client.create_sandbox()).id
    eventually(lambda: made in bay.states())
    for token in (bay.new_token("bot"), bay.new_token(None)):
        with pytest.raises(errors.NotFoundError):
            bay.run(lambda client: client.get_sandbox(made), token)
        with bay.hutch.sandbox() as other, pytest.raises(errors.NotFoundError):
            bay.run(lambda client: client.get_sandbox(other.id), token)


@contextlib.contextmanager
def configured(bay, **sections):
    bay.hutch.configure(**{key: CONFIG[key] | sections.get(key, {}) for key in CONFIG})
    try:
        yield
    finally:
        bay.hutch.configure(**CONFIG)


def test_a_member_has_one_profile_and_a_members_budget(bay):
    async def scenario(client):
        assert [each.id for each in (await client.list_profiles()).items] == ["python-default"]
        with pytest.raises(errors.ValidationError, match="there is no profile"):
            await client.create_sandbox(profile="coding")
        sandbox = await settled(await client.create_sandbox())
        assert (await sandbox.shell.exec("echo mine")).output == "mine"
        with pytest.raises(errors.QuotaExceededError, match="max_kept_per_user"):
            await client.create_sandbox()
        await sandbox.delete()

    with configured(bay, computer_use={"members_execute": True}, sandbox={"max_kept_per_user": 1}):
        bay.run(scenario, bay.new_token("member"))


def test_a_user_who_is_kept_off_native_gets_no_sandbox(bay):
    async def scenario(client):
        with contextlib.suppress(errors.ForbiddenError):
            assert (await settled(await client.create_sandbox())).status == "failed"

    before = bay.states()
    with configured(bay, sandbox={"mode": "docker", "providers": ["docker"]}):
        bay.run(scenario)
    assert bay.states() == before


def test_a_stopped_sandbox_wakes_with_the_settings_of_now(bay):
    async def scenario(sandbox):
        listed = bay.hutch.api("GET", "/v1/sandboxes")[1]["sandboxes"]
        [path] = [f"/v1/sandboxes/{each['id']}" for each in listed if each["session"] == sandbox.id]
        assert bay.hutch.api("GET", path)[1]["network"]["mode"] != "offline"
        bay.hutch.api("POST", f"{path}/stop")
        with configured(bay, sandbox={"network": "offline"}):
            await sandbox.shell.exec("true")
        assert bay.hutch.api("GET", path)[1]["network"]["mode"] == "offline"

    bay.in_sandbox(scenario)


def test_calls_are_checked_and_audited(bay):
    async def scenario(sandbox):
        await sandbox.filesystem.upload("f", b"x")
        await sandbox.shell.exec("ls /missing")
        with (
            configured(bay, computer_use={"admins": []}),
            pytest.raises(errors.ForbiddenError, match="admin"),
        ):
            await sandbox.shell.exec("id")
        entries = bay.hutch.api("GET", f"/v1/audit?session={sandbox.id}")[1]["entries"]
        assert [(each["user"], each["tool"], each["outcome"]) for each in entries] == [
            ("bot", "upload_file", "ok"),
            ("bot", "shell", "failed"),
            ("bot", "shell", "refused"),
        ]
        assert entries[1]["error"] is None

    bay.in_sandbox(scenario)


def test_the_budget_is_bays_own_and_outlasts_the_daemon(new_hutch):
    sandbox = {"template": "host", "max_running": 1, "max_kept_per_user": 1}
    config = CONFIG | {"sandbox": sandbox, "bay": {"max_running": 2, "max_kept": 3}}
    bay = Bay(new_hutch(config=config))
    bay.hutch.tool("shell", {"command": "true"}, user="bot", session="own")

    async def fill(client):
        made = []
        for number in range(3):
            made.append(await settled(await client.create_sandbox()))
            await made[-1].filesystem.write_file("number", str(number))
        return [each.id for each in made]

    async def come_back(client):
        with pytest.raises(errors.QuotaExceededError, match="bay.max_kept"):
            await client.create_sandbox()
        assert await (await client.get_sandbox(first)).filesystem.read_file("number") == "0"

    first, second, third = bay.run(fill)
    assert bay.states() == {"own": "running", first: "stopped", second: "running", third: "running"}
    bay.hutch.kill()
    bay.url = Bay(bay.hutch).url
    bay.run(come_back)
    assert sorted(bay.states().values()) == ["running"] * 3 + ["stopped"]
    assert bay.states()["own"] == "running"


def test_sandboxes_stop_when_idle_and_expire(new_hutch):
    sandbox = {"template": "host", "idle_timeout": 0.2}
    bay = Bay(new_hutch(config=CONFIG | {"sandbox": sandbox, "bay": {"orphan_timeout": 3}}))

    async def scenario(client):
        orphan, brief = [await client.create_sandbox(ttl=ttl) for ttl in (0, 1)]
        kept = await settled(await client.create_sandbox(ttl=0))
        assert orphan.expires_at is None
        assert (brief.expires_at - brief.created_at).total_seconds() == 1
        deadline = time.monotonic() + 30
        while bay.states() != {kept.id: "stopped"}:
            assert time.monotonic() < deadline
            await kept.refresh()
            with contextlib.suppress(errors.NotFoundError):
                await brief.refresh()
            await asyncio.sleep(0.2)
        assert (await kept.shell.exec("echo awake")).output == "awake"

    bay.run(scenario)


def test_a_build_goes_on_behind_the_status_starting(new_hutch):
    hutch = new_hutch(config=CONFIG)
    for name, ending in {"good": "echo built > /built", "bad": "false"}.items():
        (hutch.folder / f"{name}.sh").write_text(f"sleep 4; {ending}")
        text = f'extends = "host@1"\n[setup]\nscript = "{name}.sh"'
        (hutch.folder / f"{name}.toml").write_text(text)
    bay = Bay(hutch)

    async def scenario(client):
        hutch.configure(**CONFIG, bay={"template": str(hutch.folder / "good.toml")})
        given_up, good = await asyncio.gather(client.create_sandbox(), client.create_sandbox())
        assert good.status == "starting"
        await given_up.delete()
        hutch.configure(**CONFIG, bay={"template": str(hutch.folder / "bad.toml")})
        bad = await client.create_sandbox()
        assert (await settled(good)).status == "ready"
        assert await good.filesystem.read_file("/built") == "built\n"
        assert (await settled(bad)).status == "failed"
        with pytest.raises(errors.SessionNotReadyError, match="did not start"):
            await bad.shell.exec("true")
        await bad.delete()
        eventually(lambda: list(bay.states()) == [good.id])

        (hutch.folder / "bad.sh").write_text("sleep 600")
        cut_short = asyncio.create_task(client.create_sandbox())
        await asyncio.sleep(0.3)
        hutch.cli("shutdown", timeout=60)
        await asyncio.gather(cut_short, return_exceptions=True)

    bay.run(scenario)


def test_the_plugins_components(bay, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "integrations/astrbot")
    from booters.components import Files, Python, Shell

    async def scenario():
        async with await AsyncSandbox.create(home=bay.hutch.home) as sandbox:
            files, name = Files(sandbox), "笔记/一.txt"
            await files.write_file(name, "a\nb\fc\u2028a\nd\n")
            assert (await files.edit_file(name, "a", "x"))["replacements"] == 1
            assert (await files.read_file(name, offset=1, limit=1))["content"] == "b\fc\u2028a\n"
            assert (await files.search_files("a", "笔记"))["content"] == f"{name}:2:b\fc\u2028a\n"
            result = await Shell(sandbox).exec("echo $N; exit 3", env={"N": 1})
            assert (result["success"], result["stdout"], result["exit_code"]) == (False, "1\n", 3)
            result = await Python(sandbox).exec("print(1); 2")
            assert result["data"] == {"output": {"text": "1\n2", "images": []}, "error": ""}

    asyncio.run(scenario())
