"""Holds the source to docs/architecture.md, and the docs to the files that they name."""

import ast
import graphlib
import re
from collections import defaultdict
from pathlib import Path

from harness import ROOT

SOURCE = ROOT / "src"
PYTHON = ROOT / "python"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def first_column(heading):
    """The names in that column of a table of docs/architecture.md, in their order."""
    table = (ROOT / "docs/architecture.md").read_text().split(f"\n| {heading} |")[1]
    rows = table.partition("\n\n")[0].splitlines()[2:]
    return [name for row in rows for name in re.findall(r"`(.+?)`", row.split("|")[1])]


def includes():
    """Each file of src/ with each header of src/ that it includes."""
    for path in [*SOURCE.rglob("*.[ch]"), *SOURCE.rglob("*.cpp")]:
        for header in re.findall(r'^#include "(.+\.h)"', path.read_text(), re.M):
            yield path.relative_to(SOURCE), Path(header)


def assert_no_cycle(edges):
    needs = defaultdict(set)
    for user, used in edges:
        needs[user].add(used)
    assert needs
    graphlib.TopologicalSorter(needs).prepare()


def test_the_table_has_each_folder_in_the_order_of_the_build():
    folders = first_column("`src/`")
    assert sorted(folders) == sorted(path.name for path in SOURCE.iterdir())
    assert folders == re.findall(r"subdir\('src/(\w+)'\)", (ROOT / "meson.build").read_text())


def test_the_table_has_each_program():
    builds = "".join(path.read_text() for path in SOURCE.rglob("meson.build"))
    programs = re.findall(r"executable\(\s*'(hutch[\w-]*)'", builds)
    assert sorted(first_column("program")) == sorted(programs)


def test_a_folder_includes_only_those_above_it():
    rank = first_column("`src/`").index
    assert [
        f"{file} includes {header}"
        for file, header in includes()
        if rank(header.parts[0]) > rank(file.parts[0])
    ] == []


def test_no_header_is_in_a_cycle():
    assert_no_cycle(includes())


def test_no_subfolders_are_in_a_cycle():
    """A subfolder is a part of its folder, so those two may include each other."""
    assert_no_cycle(
        (file.parts[:2], header.parts[:2])
        for file, header in includes()
        if min(len(file.parts), len(header.parts)) > 2 and file.parts[:2] != header.parts[:2]
    )


def imported_names(node, package):
    """What a module imports when it runs, in its functions too."""
    if isinstance(node, ast.Import):
        yield from (alias.name.split(".") for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        base = package[: len(package) + 1 - node.level] if node.level else ()
        module = node.module.split(".") if node.module else []
        yield from ([*base, *module, alias.name] for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported_names(child, package)


def module_of(name):
    """The file of the SDK that has this dotted name, if any does."""
    path = PYTHON.joinpath(*name)
    files = (path.with_suffix(".py"), path / "__init__.py")
    return name and next((file for file in files if file.is_file()), None)


def test_no_python_module_is_in_a_cycle():
    assert_no_cycle(
        (path, module)
        for path in PYTHON.rglob("*.py")
        for name in imported_names(ast.parse(path.read_text()), path.relative_to(PYTHON).parts[:-1])
        if (module := module_of(name) or module_of(name[:-1]))
    )


def test_the_table_has_each_python_package():
    packages = [path.parent.relative_to(PYTHON) for path in PYTHON.rglob("__init__.py")]
    assert sorted(first_column("`python/`")) == sorted(map(str, packages))


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def links_of(page):
    """Each relative link's file and anchor."""
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_link_leads_somewhere():
    assert [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ] == []


def test_the_readme_links_to_every_page():
    readme, *pages = PAGES
    linked = {target for target, _ in links_of(readme)}
    assert [page.name for page in pages if page not in linked] == []
