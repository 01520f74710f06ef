"""Completions, typed into the real shells, and the man page."""

import contextlib
import re
import subprocess

import pytest

from cli_support import HOST, Terminal, refusal

PROMPT = "ready>"

# Each starts a shell that has read `hutch completion`, where Ctrl-T shows the line as it stands.
SHELLS = {
    "bash": ["bash", "--noprofile", "--rcfile", "bashrc", "-i"],
    "zsh": ["env", "ZDOTDIR=.", "zsh", "--no-globalrcs", "-i"],
    "fish": ["fish", "--no-config", "--init-command", "source config.fish", "-i"],
}
SETTINGS = {
    "bashrc": f"""
PS1='{PROMPT}'
source <(hutch completion bash)
bind -x '"\\C-t": printf "%s<%s>end" line "$READLINE_LINE"; READLINE_LINE='
""",
    ".zshrc": f"""
PS1='{PROMPT}'
autoload -U compinit && compinit -u -D
source <(hutch completion zsh)
show() {{ printf '%s<%s>end' line "$BUFFER"; BUFFER= }}
zle -N show && bindkey '^T' show
""",
    "config.fish": f"""
function fish_prompt; echo '{PROMPT}'; end
set fish_autosuggestion_enabled 0
hutch completion fish | source
bind \\t complete
bind \\ct 'printf "%s<%s>end" line (commandline); commandline ""'
""",
}


def offered(hutch, *words):
    kind, *lines = hutch.cli("--complete", *words).stdout.splitlines()
    return [line.partition("\t")[0] for line in lines] + ["(files)"] * (kind == "files")


def commands_of(hutch):
    return re.findall(r"^  ([a-z]+)(?:, \w+)?  +[A-Z]", hutch.cli("--help").stdout, re.M)


def options_of(hutch, command):
    return re.findall(r"^  (?:-\w, |    )(--[a-z-]+)", hutch.cli(command, "--help").stdout, re.M)


@contextlib.contextmanager
def shell_of(hutch, name, folder):
    """Gives a function that types keys, and returns the line that they leave."""
    for file, text in SETTINGS.items():
        (folder / file).write_text(text)
    # Without this folder, fish starts a reader of all man pages that outlives it.
    (folder / "fish/generated_completions").mkdir(parents=True)
    places = dict.fromkeys(["HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"], str(folder))
    command = ["env", "--chdir", folder, *SHELLS[name]]
    with contextlib.closing(Terminal(command, hutch.env | places)) as terminal:
        terminal.resize(30, 200)
        terminal.expect(PROMPT)

        def line_after(keys):
            terminal.type(keys + "\x14")
            terminal.expect("line<")
            start = terminal.position
            terminal.expect(">end")
            return terminal.seen[start : terminal.position].decode().removesuffix(">end").strip()

        yield line_after


@pytest.fixture(scope="module")
def stocked(shared):
    hutch = shared(None)
    hutch.cli("create", *HOST, "--name", "completed")
    hutch.cli("snapshot", "completed", "--name", "saved-for-tab")
    yield hutch
    hutch.cli("rm", "completed")
    hutch.cli("snapshots", "--rm", "saved-for-tab")


def test_all_that_help_shows_is_completed_and_in_the_manual(new_hutch):
    hutch = new_hutch()
    page = hutch.programs / "../share/man/man1/hutch.1"
    lint = subprocess.run(["mandoc", "-Tlint", "-Wwarning", page], capture_output=True, text=True)
    assert (lint.returncode, lint.stdout) == (0, "")
    text = re.sub(".\b", "", subprocess.check_output(["mandoc", "-Tutf8", page], text=True))
    sections = dict(re.findall(r"^   hutch (\w+)(.*?)^ +Examples:", text, re.M | re.S))
    assert offered(hutch, "") == commands_of(hutch) == list(sections)
    for command, section in sections.items():
        flags = options_of(hutch, command)
        assert offered(hutch, command, "-") == [*flags, "--help"]
        assert [flag for flag in flags if flag not in section] == []
    assert "hutch run -- python3 -c 'print(6 * 7)'" in text


def test_what_is_offered_with_no_daemon(new_hutch):
    hutch = new_hutch()
    cases = {
        "help snap": "snapshot snapshots",
        "desktop dev sc": "screenshot scroll",
        "desktop --scale 0.5 dev scroll ": "up down left right",
        "desktop dev screenshot ": "(files)",
        "desktop dev click ": "",
        "browser web fi": "fill",
        "runners sync laptop ": "on off",
        "token ": "create list revoke",
        "config un": "unset",
        "completion ": "bash zsh fish",
        "run --template ho": "host",
        "run --template ./": "(files)",
        "run --template vr/openx": "vr/openxr",
        "run --gpu ": "any none",
        "export --template host we": "(files)",
        "run --network=off": "--network=offline",
        "run -te --network --netw": "--network",
        "run python --netw": "",
        "run -- --netw": "",
        "exec ": "",
        "run --from ": "",
        "nonsense ": "",
    }
    assert {line: " ".join(offered(hutch, *line.split(" "))) for line in cases} == cases
    assert "bash, zsh, fish" in refusal(hutch, "completion", "tcsh")
    assert not hutch.home.exists()


def test_a_daemon_that_says_nothing_is_not_waited_for(impostor):
    impostor.answers |= {"sandboxes": b"", "linger": True}
    assert impostor.cli("--complete", "exec", "", timeout=15).stdout == "words\n"


@pytest.mark.parametrize("name", SHELLS)
def test_tab(stocked, name, tmp_path):
    (tmp_path / "my notes.txt").touch()
    cases = {
        "hutch doc\t": "hutch doctor",
        "hutch run --netw\toff\t": "hutch run --network offline",
        "hutch run --template=hos\t": "hutch run --template=host",
        "hutch run --from saved-f\t": "hutch run --from saved-for-tab",
        "hutch run --setup=my\t": r"hutch run --setup=my\ notes.txt",
        "hutch exec -e 'A=b c' complet\t": "hutch exec -e 'A=b c' completed",
        "hutch rm other complet\t": "hutch rm other completed",
        "hutch desktop complet\tdou\t": "hutch desktop completed double-click",
        "hutch cp my\tcomplet\t/tmp": r"hutch cp my\ notes.txt completed:/tmp",
    }
    with shell_of(stocked, name, tmp_path) as line_after:
        lines = {keys: line_after(keys).replace("\\:", ":") for keys in cases}
    assert lines == cases


@pytest.mark.parametrize("name", SHELLS)
def test_a_name_stays_text(impostor, name, tmp_path):
    hostile = "chat $(touch ran) `touch ran`; * 'a' \\ \"b\":c"
    sessions = [{"session": hostile, "state": "$(touch ran)\x1b[2J"}, {"session": "chat\nb"}]
    impostor.answers["sessions"] = {"sandboxes": sessions}
    with shell_of(impostor, name, tmp_path) as line_after:
        word = line_after("hutch sessions --rm ch\t").removeprefix("hutch sessions --rm ")
    read_back = subprocess.check_output([name, "-c", f"printf %s {word}"], cwd=tmp_path, text=True)
    assert read_back == hostile
    assert not (tmp_path / "ran").exists()
