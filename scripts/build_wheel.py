"""build_wheel.py BUILD STAGE FOLDER: makes a wheel that carries its libraries, and prints its path.

It packs what `make` has built, on Debian or Ubuntu. auditwheel cannot do this job, since it puts a
Python script in front of each program that it repairs.
"""

import base64
import hashlib
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import tomllib

SOURCE = Path(__file__).resolve().parent.parent

# The part of the manylinux baseline that even a minimal system has. With the host's own glibc, its
# ways of looking up names and users work.
BASELINE = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+|z))\.so\..*")

# So that neither LD_LIBRARY_PATH nor a library of the host's, such as an NSS module, mixes the two.
MARK = "hutch-"

# What templates/debian/equip.sh looks for.
DEBIAN_FILES = {
    "debootstrap": "/usr/sbin/debootstrap",
    "functions": "/usr/share/debootstrap/functions",
    "scripts/debian-common": "/usr/share/debootstrap/scripts/debian-common",
    "scripts/trixie": "/usr/share/debootstrap/scripts/trixie",
    "keyring.gpg": "/usr/share/keyrings/debian-archive-keyring.gpg",
    "bin/dpkg-deb": "/usr/bin/dpkg-deb",
    "bin/gpgv": "/usr/bin/gpgv",
    "bin/wget": "/usr/bin/wget",
}


def run(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def copy(source: Path, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, target))


def libraries_of(program: Path) -> dict[str, Path]:
    """All that it loads beyond the baseline, by soname. ldd fails for a static program."""
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=False).stdout
    found = re.findall(r"(\S+) => (.+?)(?: \(0x\w+\))?$", listing, re.MULTILINE)
    return {name: Path(path) for name, path in found if not BASELINE.fullmatch(name)}


def relink(file: Path, names: set[str], folder: str) -> None:
    """Makes it load those of `names` that it needs from `folder`."""
    if needed := sorted(names.intersection(run("patchelf", "--print-needed", file).split())):
        changes = [word for name in needed for word in ("--replace-needed", name, MARK + name)]
        run("patchelf", *changes, file)
        run("patchelf", "--set-rpath", folder, file)


def carry_libraries(prefix: Path) -> set[Path]:
    """Gives the programs in bin/ their libraries in lib/hutch/, and returns the originals."""
    libraries: dict[str, Path] = {}
    for program in (prefix / "bin").iterdir():
        if own := libraries_of(program):
            relink(program, set(own), "$ORIGIN/../lib/hutch")
            libraries |= own
    for name, original in libraries.items():
        library = copy(original, prefix / "lib/hutch" / (MARK + name))
        run("patchelf", "--set-soname", library.name, library)
        relink(library, set(libraries), "$ORIGIN")
    return set(libraries.values())


def carry_debian_tools(folder: Path) -> set[Path]:
    """The folder goes whole into a sandbox, so it has libraries of its own."""
    for name, original in DEBIAN_FILES.items():
        copy(Path(original), folder / name)
    return {*map(Path, DEBIAN_FILES.values()), *carry_libraries(folder)}


def static_libraries(build: Path) -> set[Path]:
    named = re.findall(r" (/\S+\.a)\b", (build / "build.ninja").read_text())
    implied = [run("cc", f"-print-file-name={name}").strip() for name in ("libc.a", "libgcc.a")]
    return set(map(Path, named + implied))


def write_licences(originals: set[Path], folder: Path) -> None:
    """Each package's terms, the texts that they refer to, and the versions of their sources."""
    # dpkg may know a file by its name from before /lib became a link to /usr/lib.
    patterns = ["*" + str(path.resolve()).removeprefix("/usr") for path in originals]
    owners = re.findall(r"^(\S+): /", run("dpkg-query", "--search", *patterns), re.MULTILINE)
    columns = "--showformat=${Package} ${source:Package} ${source:Version}\n"
    table = run("dpkg-query", "--show", columns, *sorted(set(owners)))
    for line in table.splitlines():
        package = line.split()[0]
        copy(Path("/usr/share/doc", package, "copyright"), folder / package / "copyright")
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    copy(SOURCE / "LICENSE", folder / "LICENSE")
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    (folder / "PACKAGES").write_text(f"# Package, source package and version, in {system}\n{table}")


def metadata(version: str) -> str:
    project = tomllib.loads((SOURCE / "pyproject.toml").read_text())["project"]
    lines = [
        "Metadata-Version: 2.1",
        f"Name: {project['name']}",
        f"Version: {version}",
        f"Summary: {project['description']}",
        f"Requires-Python: {project['requires-python']}",
        *(f"Classifier: {classifier}" for classifier in project["classifiers"]),
        *(f"Requires-Dist: {needed}" for needed in project["dependencies"]),
        "Description-Content-Type: text/markdown",
    ]
    for extra, needs in project["optional-dependencies"].items():
        lines.append(f"Provides-Extra: {extra}")
        lines += [f'Requires-Dist: {needed}; extra == "{extra}"' for needed in needs]
    return "\n".join([*lines, "", (SOURCE / "README.md").read_text()])


def fill_prefix(build: Path, stage: Path, prefix: Path) -> set[Path]:
    """Returns the files of other projects that went into it."""
    if not (stage / "share/hutch/web/lib/package-lock.json").exists():
        sys.exit("The console's libraries are missing; run `make` where npm can get them.")
    shutil.copytree(stage, prefix, ignore=shutil.ignore_patterns("__pycache__"))
    run("strip", *(prefix / "bin").iterdir())
    tools = prefix / "share/hutch/templates/debian/tools"
    return carry_libraries(prefix) | carry_debian_tools(tools) | static_libraries(build)


def pack(tree: Path, record: str, wheel: Path) -> None:
    rows = []
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in sorted(filter(Path.is_file, tree.rglob("*"))):
            content = file.read_bytes()
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
            rows.append(f"{file.relative_to(tree)},sha256={digest},{len(content)}\n")
            archive.write(file, file.relative_to(tree))
        archive.writestr(record, "".join(rows) + f"{record},,\n")


def main(build: Path, stage: Path, folder: Path) -> None:
    version = run(stage / "bin/hutch", "--version").split()[1]
    glibc = platform.libc_ver()[1].replace(".", "_")
    tag = f"py3-none-manylinux_{glibc}_{platform.machine()}"
    wheel = folder / f"hutch-{version}-{tag}.whl"
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch)
        # With bin/ among the data, no installer can part the programs from lib/ and share/.
        prefix = tree / f"hutch-{version}.data/data"
        info = tree / f"hutch-{version}.dist-info"
        write_licences(fill_prefix(build, stage, prefix), info / "licenses")
        shutil.copytree(prefix / "share/hutch/python/hutch", tree / "hutch")
        (info / "METADATA").write_text(metadata(version))
        (info / "WHEEL").write_text(
            f"Wheel-Version: 1.0\nGenerator: hutch\nRoot-Is-Purelib: false\nTag: {tag}\n"
        )
        pack(tree, f"{info.name}/RECORD", wheel)
    print(wheel)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
