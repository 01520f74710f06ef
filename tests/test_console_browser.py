"""The console in headless Chromium. HUTCH_SCREENSHOTS names a folder for a picture of each page."""

import json
import os
import shlex
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from console_support import CONFIG, open_site
from harness import ROOT, eventually
from plugin_support import install
from runner_support import Runner, free_port

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
MARKUP = "<b>bold<script>"  # a name has no space or slash
SPACED = "<img src=x onerror=alert(1)><b>"

SCREEN = """
extends = "host"
env = { DISPLAY = ":0" }

[services.display]
command = ["Xtigervnc", ":0", "-geometry", "640x400", "-rfbport", "5900", "-rfbauth", "/tmp/vnc"]
ready = { tcp = 5900 }

[controls.desktop]
vnc = { port = 5900, password_command = ["sh", "-c", "tigervncpasswd -f > /tmp/vnc"] }
"""

# Runs in a page on another port, which the browser counts as the same site.
FORGERY = """async ([origin, sandbox]) => {
  const path = `${origin}/v1/sandboxes/${sandbox}`;
  await fetch(`${path}/stop`, { method: "POST", mode: "no-cors", credentials: "include" });
  const socket = new WebSocket(`${path.replace("http", "ws")}/exec`);
  return new Promise((resolve) => (socket.onopen = socket.onerror = ({ type }) => resolve(type)));
}"""


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture(scope="module")
def site(programs):
    with open_site(programs) as site:
        yield site


@pytest.fixture
def page(browser, site):
    """It fails the test on a script's error, a breach of the policy, or markup that was obeyed."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 760}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        yield page
    site.clear()
    assert not faults


def look(page, name):
    assert page.locator("img[src=x], b").count() == 0
    if folder := os.environ.get("HUTCH_SCREENSHOTS"):
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=Path(folder, f"{name}-{scheme}.png"))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()
    expect(page.get_by_role("link", name=name, exact=True)).to_have_attribute(
        "aria-current", "page"
    )


def answer(page, text):
    """Types into the dialog that is opening, by the keyboard alone."""
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.insert_text(text)
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_hidden()


def open_as_operator(page, site, place=None):
    page.goto(site.link())
    expect(page.get_by_role("heading", name="Sandboxes")).to_be_visible()
    assert "code" not in page.url
    if place:
        page.goto(f"{site.origin}/#/{place}")


def test_a_sandboxs_life(page, site):
    open_as_operator(page, site)
    assert page.evaluate("document.cookie") == ""
    look(page, "empty")
    press(page, "New sandbox")
    expect(page.get_by_role("dialog")).to_be_visible()
    look(page, "create")
    answer(page, "first")
    expect(page.locator(".xterm-rows")).to_contain_text("bash-")
    page.keyboard.type("echo $((6 * 7))x$(stty size | tr ' ' x) | tee typed\n")
    expect(page.locator(".xterm-rows")).to_contain_text("42x")
    assert int(site.run("first", "cat typed").split("x")[2]) > 100
    page.keyboard.press("F6")
    expect(page.get_by_text("to leave the terminal")).to_be_focused()
    look(page, "terminal")

    press(page, "Rename first")
    answer(page, MARKUP)
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    follow(page, "Details")
    look(page, "details")
    follow(page, "Sandboxes")
    expect(page.get_by_role("row").last).to_contain_text("KiB")
    look(page, "sandboxes")
    press(page, f"Snapshot {MARKUP}")
    answer(page, "saved")
    press(page, f"Stop {MARKUP}")
    expect(page.get_by_role("row").last).to_contain_text("stopped")
    press(page, f"Delete {MARKUP}")
    press(page, "Delete")
    expect(page.get_by_text("No sandboxes yet")).to_be_visible()

    follow(page, "Snapshots")
    look(page, "snapshots")
    press(page, "New sandbox from saved")
    answer(page, "second")
    assert site.run("second", "cat typed").startswith("42x")


def test_files_and_logs_stay_text(page, site):
    sandbox = site.sandbox()
    site.run(sandbox, f"mkdir 文件夹; echo '{SPACED}' > '{SPACED}.html'")
    service = {"command": f"printf '\\033[1m%s\\n' '{SPACED}'; sleep 600"}
    site.hutch.api("POST", f"/v1/sandboxes/{sandbox}/processes", service)
    open_as_operator(page, site, f"sandboxes/{sandbox}/files")
    press(page, f"{SPACED}.html")
    expect(page.get_by_role("dialog").locator("pre")).to_have_text(SPACED)
    look(page, "preview")
    page.keyboard.press("Escape")
    with page.expect_download() as download:
        press(page, f"Download {SPACED}.html")
    assert download.value.path().read_text() == SPACED + "\n"
    look(page, "files")
    press(page, "文件夹/")
    expect(page.get_by_text("This folder is empty")).to_be_visible()
    upload = {"name": "a+b #1?.txt", "mimeType": "text/plain", "buffer": b"sent"}
    page.locator("[type=file]").set_input_files(upload)
    expect(page.get_by_role("row").last).to_contain_text(upload["name"])
    assert site.run(sandbox, "cat '文件夹/a+b #1?.txt'") == "sent"
    follow(page, "Logs")
    expect(page.get_by_role("region", name="Output")).to_have_text(SPACED)
    look(page, "logs")


def test_the_live_desktop_takes_the_pointer_and_opens_no_port(page, site):
    if not shutil.which("Xtigervnc"):
        pytest.skip("TigerVNC's server is not installed")
    template = site.hutch.folder / "screen.toml"
    template.write_text(SCREEN)
    sandbox = site.sandbox(template=str(template))
    site.hutch.api("POST", f"/v1/sandboxes/{sandbox}/processes", {"command": "xev > events"})
    open_as_operator(page, site, f"sandboxes/{sandbox}/desktop")
    expect(page.get_by_text("to leave the desktop")).to_be_visible()
    expect(page.locator("canvas")).to_have_attribute("width", "640")
    eventually(lambda: "MapNotify" in site.run(sandbox, "cat events"))
    page.locator("canvas").click(position={"x": 40, "y": 40})
    eventually(lambda: "ButtonPress" in site.run(sandbox, "cat events"))
    assert site.hutch.api("GET", f"/v1/sandboxes/{sandbox}")[1]["forwards"] == []
    look(page, "desktop")


def test_settings_and_a_plugins_form(page, site):
    folder = install(site.hutch, ROOT / "tests/plugins/ledger")
    schema = json.loads((folder / "_conf_schema.json").read_text())
    schema["ledger_ttl"]["hint"] = SPACED
    (folder / "_conf_schema.json").write_text(json.dumps(schema))
    site.hutch.cli("plugins", "load", "ledger")
    site.hutch.api("PATCH", "/v1/plugins/ledger/config", {"ledger_token": "hush"})
    open_as_operator(page, site, "plugins")
    expect(page.get_by_text(SPACED)).to_be_visible()
    expect(page.get_by_label("ledger_token")).to_have_value("********")
    page.get_by_label("Seconds").fill("90")
    page.get_by_label("ledger_region").select_option(label="south")
    page.get_by_label("pin").fill("1234")
    press(page, "Save")
    expect(page.get_by_label("pin")).to_have_value("********")
    saved = json.loads((site.hutch.home / "config/ledger_config.json").read_text())
    assert [saved[f"ledger_{key}"] for key in ("ttl", "region", "token")] == [90, "south", "hush"]
    assert saved["test"]["pin"] == "1234"
    look(page, "plugins")

    follow(page, "Settings")
    page.get_by_label("Provider").select_option(label="ledger (plugin)")
    page.get_by_label("Admins", exact=True).fill("carol\n 12345 \n")
    page.get_by_label("Stop when idle").fill("soon")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("idle_timeout")
    page.get_by_label("Stop when idle").fill("1h")
    press(page, "Save")
    expect(page.get_by_text("Saved the settings", exact=True)).to_be_visible()
    config = site.hutch.api("GET", "/v1/config")[1]
    assert config["computer_use"]["admins"] == ["carol", "12345"]
    assert config["sandbox"]["mode"] == "ledger"
    page.get_by_role("heading", level=1).scroll_into_view_if_needed()
    look(page, "settings")
    follow(page, "Audit log")
    expect(page.get_by_role("row").nth(1)).to_contain_text("carol")
    look(page, "audit")


def test_a_user_has_only_their_own_things_and_chooses_a_runner(page, site):
    site.hutch.configure(**CONFIG | {"sandbox": CONFIG["sandbox"] | {"ws_port": free_port()}})
    site.ask("POST /v1/sessions/one", site.log_in(site.token("bob")), {"name": "bobs"})
    page.goto(f"{site.origin}/#code={site.token('bob')}")  # a link cannot log in by a token
    page.get_by_label("Token").fill("hutch_wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not a token")
    look(page, "login")
    page.get_by_label("Token").fill(f" {site.token('alice')} ")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No sandboxes yet")).to_be_visible()
    pages = page.get_by_role("navigation").get_by_role("link")
    expect(pages).to_have_text(["Sandboxes", "Templates", "Runners", "Audit log"])
    press(page, "New sandbox")
    answer(page, "hers")
    press(page, "Stop hers")
    expect(page.get_by_text("This sandbox is stopped")).to_be_visible()
    press(page, "Start hers")
    expect(page.locator(".xterm-rows")).to_contain_text("bash-")

    follow(page, "Runners")
    press(page, "New runner")
    page.get_by_label("Name").fill("laptop")
    press(page, "Add")
    words = shlex.split(page.get_by_label("Join line").input_value())
    look(page, "join")
    press(page, "Done")
    with Runner(site.hutch, "laptop", *words[2:6]) as runner:
        runner.connected()
        expect(page.get_by_role("row").last).to_contain_text("connected")
        page.get_by_label("Active runner").select_option("laptop")
        press(page, "Save")
        page.get_by_label("Sync laptop").click()
        eventually(lambda: site.hutch.api("GET", "/v1/runners")[1]["runners"][0]["sync"])
        assert site.hutch.api("GET", "/v1/routing?user=alice")[1]["active_runner"] == "laptop"
        look(page, "runners")
    press(page, "Log out")
    expect(page.get_by_label("Token")).to_be_focused()
    assert page.context.cookies() == []


def test_a_build_shows_its_progress(page, site):
    folder = site.hutch.programs.parent / "share/hutch/templates/games"
    files = {
        folder / "tiny.toml": 'extends = "host"\n[setup]\nscript = "tiny.sh"\n',
        folder / "tiny.sh": f"echo '{SPACED}'\n",
    }
    try:
        for path, text in files.items():
            path.write_text(text)
        open_as_operator(page, site, "templates")
        press(page, "Build games/tiny")
        expect(page.get_by_text("It is ready")).to_be_visible()
        expect(page.locator(".log")).to_contain_text(SPACED)
        expect(page.get_by_role("button", name="Rebuild games/tiny")).to_be_visible()
        look(page, "templates")
        press(page, "Build vr/gunspinning")
        expect(page.get_by_text("--input game=PATH")).to_be_in_viewport()
        look(page, "templates-input")
    finally:
        for path in files:
            path.unlink()


def test_a_page_on_a_forwarded_port_cannot_use_the_login(page, site):
    sandbox = site.sandbox()
    path = f"/v1/sandboxes/{sandbox}"
    site.run(sandbox, "echo hello > index.html; busybox httpd -p 8000 > /dev/null 2>&1")
    port = site.hutch.api("POST", f"{path}/forwards", {"port": 8000})[1]["host_port"]
    open_as_operator(page, site)
    page.goto(f"http://127.0.0.1:{port}/")
    assert page.evaluate(FORGERY, [site.origin, sandbox]) == "error"
    assert site.hutch.api("GET", path)[1]["state"] == "running"
    refused = site.hutch.api("GET", "/v1/audit?outcome=refused&limit=2")[1]["entries"]
    assert [entry["request"] for entry in refused] == [f"POST {path}/stop", f"GET {path}/exec"]


def test_the_page_says_when_a_library_is_missing(page, site):
    page.route("**/console/lib/**", lambda route: route.fulfill(status=404))
    open_as_operator(page, site, f"sandboxes/{site.sandbox()}")
    expect(page.get_by_role("alert")).to_contain_text("has no xterm.js")
