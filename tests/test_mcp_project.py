"""`hutch mcp --project`: the folder is the sandbox's to change, and what git obeys is not."""

import shutil
import subprocess

import pytest

from cli_support import HOST, refusal
from mcp_support import serving, shell

GIT = "git -c user.name=A -c user.email=a@example.org -c protocol.file.allow=always"


def sh(folder, script):
    script = f'git() {{ command {GIT} "$@"; }}; {script}'
    return subprocess.check_output(["sh", "-ec", script], cwd=folder, text=True)


@pytest.fixture
def project(tmp_path):
    sh(tmp_path, "git init -q 'my project'; cd my*; git commit -q --allow-empty -m first")
    return tmp_path / "my project"


def assert_untouchable(server, *paths):
    """Neither the path nor a folder on the way to it can be changed, or give way to another."""
    for path in paths:
        attempts = [f"test -d {path} && touch {path}/new", f"echo >> {path}", f"ln {path} link"]
        parts = path.split("/")
        attempts += [f"mv {'/'.join(parts[: n + 1])} moved" for n in range(len(parts))]
        attempts += [f"touch other && mv -T other {path}", f"umount {path}"]
        # Across mounts, mv would copy and then delete what it can.
        attempts = [each.replace(" moved", f" {each[3:]}.moved") for each in attempts]
        script = "".join(f"({each}) 2>/dev/null && echo '{each}'\n" for each in attempts)
        assert server.run(f"test -e {path} || exit; {script} rm -f other") == ""


def test_a_sandbox_edits_and_commits_and_leaves_git_as_it_was(hutch, project):
    sh(project, "rm -r .git/hooks")
    with serving(hutch, *HOST, "--project", project) as server:
        assert server.run(f"pwd; echo a > a; git add a; {GIT} commit -qm second") == "/workspace\n"
        assert_untouchable(server, ".git/config", ".git/hooks", ".git/commondir", ".git/modules")
    assert sh(project, "git status --short; git log --format=%s") == "second\nfirst\n"
    sh(project, "git worktree add -q ../other; git gc -q; git clone -q . ../clone; git fsck")


def test_every_account_has_the_same_guards(anyone, project):
    folder = anyone.give(shutil.copytree(project, anyone.folder / "guarded-project"))
    with serving(anyone, *HOST, "--project", folder) as server:
        server.run("touch mine")
        assert_untouchable(server, ".git/config", ".git/hooks", ".git/commondir")
    assert {(folder / name).stat().st_uid for name in ("mine", ".git/commondir")} == {anyone.uid}


def test_what_settings_and_hooks_name_in_the_project_is_read_only_too(hutch, project):
    sh(
        project,
        """
        mkdir scripts; touch scripts/check scripts/free
        ln -s ../../scripts/check .git/hooks/pre-commit
        git init -q ../lib; git -C ../lib commit -q --allow-empty -m a
        git submodule -q add ../lib; git worktree add -q ../other
        git config include.path ../team.gitconfig
        git config includeIf.onbranch:later.path ../later/settings
        git config -f team.gitconfig core.hooksPath tools/hooks
        """,
    )
    with serving(hutch, *HOST, "--project", project) as server:
        assert_untouchable(server, "scripts/check", "tools/hooks", ".git/config.worktree")
        assert_untouchable(server, "team.gitconfig", "later/settings")
        assert_untouchable(server, ".git/modules/lib/config", ".git/worktrees/other/commondir")
        server.run("echo a > scripts/free; touch tools/new")


def test_a_git_file_is_read_only_and_shows_nothing_outside(hutch, project):
    sh(project, "git worktree add -q ../other")
    with serving(hutch, *HOST, "--project", project.with_name("other")) as server:
        assert_untouchable(server, ".git")
        assert server.ask(shell(f"ls '{project}'"))["result"]["isError"]
    sh(project, "mv .git .bare; echo 'gitdir: ./.bare' > .git")
    with serving(hutch, *HOST, "--project", project) as server:
        assert_untouchable(server, ".git", ".bare/config", ".bare/hooks", ".bare/commondir")


def test_a_bare_repository_stays_bare(hutch, project):
    sh(project, "git config core.bare true")
    with serving(hutch, *HOST, "--project", project) as server:
        assert_untouchable(server, ".git")
    assert sh(project, "git rev-parse --is-bare-repository") == "true\n"


def test_a_folder_with_no_repository_gets_none(hutch, tmp_path):
    for _ in range(2):
        with serving(hutch, *HOST, "--project", tmp_path, "--workdir", "/code") as server:
            assert_untouchable(server, ".git")
            assert server.run("pwd; ls -A . .git") == "/code\n.:\n.git\n\n.git:\n"
    sh(tmp_path, "git init -q")


@pytest.mark.parametrize("path", [".git", ".git/hooks", ".git/config", ".git/modules"])
def test_a_link_in_gits_place_is_refused_and_not_followed(hutch, project, path):
    sh(project, f'mkdir .git/modules; mv {path} ../moved; ln -s "$PWD/../moved" {path}')
    assert "symbolic link" in refusal(hutch, "mcp", "--project", project)
    assert not (project.parent / "moved/commondir").exists()


def test_what_is_no_project_is_refused(hutch, project):
    assert "Not a directory" in refusal(hutch, "mcp", "--project", project / ".git/HEAD")
    home = hutch.env | {"HOME": str(project)}
    assert "startup files" in refusal(hutch, "mcp", "--project", project.parent, env=home)


def test_the_settings_stay_read_only_after_git_on_the_host_has_replaced_them(hutch, project):
    with serving(hutch, *HOST, "--project", project) as server:
        server.run("touch /tmp/kept")
        sh(project, "git config a.b c")
        assert_untouchable(server, ".git/config")
        assert server.run("git config a.b; ls /tmp/kept") == "c\n/tmp/kept\n"
    for visits in range(1, 3):
        with serving(hutch, *HOST, "--project", project, "--session", "project") as server:
            assert_untouchable(server, ".git/config")
            assert server.run("echo >> /tmp/visits; wc -l < /tmp/visits") == f"{visits}\n"
        sh(project, "git config a.b d; git gc -q")
    hutch.cli("sessions", "--rm", "project")


def test_the_local_runtime_does_not_pretend(new_hutch, project):
    hutch = new_hutch(config={"computer_use": {"runtime": "local"}})
    with serving(hutch, "--project", project) as server:
        result = server.ask(shell("true"))["result"]
        assert result["isError"]
        assert "mounts" in result["content"][0]["text"]
