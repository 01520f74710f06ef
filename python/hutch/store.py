"""Templates, images and snapshots: what a home keeps on disk."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

from .client import blocking_client, query, segment
from .connection import CHUNK
from .endpoint import Home
from .options import host_path, resolve, snapshot_id
from .progress import Progress
from .values import DiskUsage, Image, Setup, Snapshot, StrPath, TemplateInfo, parse
from .waiting import complete


def _call(home: Home | None, method: str, target: str, body: object = None) -> Any:
    return complete(blocking_client(home).call(method, target, body))


def prepare(
    template: StrPath | None = None,
    *,
    image: StrPath | None = None,
    setup: StrPath | Setup | None = None,
    inputs: Mapping[str, StrPath] | None = None,
    remember: bool = True,
    refresh: bool = False,
    progress: Progress = True,
    home: Home | None = None,
) -> None:
    """Build what is missing of a template now, so that its first sandbox starts at once.

    With `remember`, the home keeps the `inputs` for the template's later uses.
    """
    body = resolve({"template": template, "image": image, "setup": setup, "refresh": refresh})
    if inputs:
        body |= resolve({"inputs": inputs}) | {"remember": remember}
    complete(blocking_client(home).follow("/v1/templates/prepare", body, progress))


def templates(*, home: Home | None = None) -> list[TemplateInfo]:
    """List the built-in templates."""
    return [parse(TemplateInfo, each) for each in _call(home, "GET", "/v1/templates")["templates"]]


def pull(image: StrPath, *, progress: Progress = True, home: Home | None = None) -> Image:
    """Resolve an image's tag anew, and fetch its missing layers."""
    pulling = blocking_client(home).follow("/v1/images/pull", resolve({"image": image}), progress)
    return parse(Image, complete(pulling))


def images(*, home: Home | None = None) -> list[Image]:
    """List the images that have been pulled."""
    return [parse(Image, each) for each in _call(home, "GET", "/v1/images")["images"]]


def remove_image(image: StrPath | Image, *, home: Home | None = None) -> None:
    """Forget an image. `gc` frees the layers that nothing else needs."""
    reference = image.reference if isinstance(image, Image) else resolve({"image": image})["image"]
    _call(home, "DELETE", "/v1/images" + query(reference=reference))


def snapshots(*, home: Home | None = None) -> list[Snapshot]:
    """List the snapshots, the oldest first."""
    return [parse(Snapshot, each) for each in _call(home, "GET", "/v1/snapshots")["snapshots"]]


def remove_snapshot(snapshot: str | Snapshot, *, home: Home | None = None) -> None:
    """Forget a snapshot or a cache. Sandboxes made from it are unharmed."""
    _call(home, "DELETE", f"/v1/snapshots/{segment(snapshot_id(snapshot))}")


def export_snapshot(
    snapshot: str | Snapshot, file: StrPath, *, home: Home | None = None
) -> dict[str, Any]:
    """Write a snapshot's files and settings as an OCI archive, which appears once it is whole.

    Return the options that no archive may carry: its `gpu`, and a `network` with `allow_cidrs`.
    """
    return _export({"snapshot": snapshot_id(snapshot)}, file, home)


def export_template(
    template: StrPath | None,
    file: StrPath,
    *,
    image: StrPath | None = None,
    setup: StrPath | Setup | None = None,
    inputs: Mapping[str, StrPath] | None = None,
    progress: Progress = True,
    home: Home | None = None,
) -> dict[str, Any]:
    """The same for a template, an image or both. What is missing is built first."""
    recipe = resolve({"template": template, "image": image, "setup": setup, "inputs": inputs})
    prepare(**recipe, remember=False, progress=progress, home=home)
    return _export(recipe, file, home)


def _export(origin: dict[str, Any], file: StrPath, home: Home | None) -> dict[str, Any]:
    from .unpacking import save_file

    with complete(blocking_client(home).begin_json("POST", "/v1/export", origin)) as exchange:
        complete(exchange.answer())
        complete(save_file(exchange.borrow, host_path(file), 0o600))
    return dict(json.loads(exchange.headers["hutch-withheld"]))


def import_snapshot(
    file: StrPath,
    name: str | None = None,
    *,
    replace: bool = False,
    host_programs: bool = False,
    home: Home | None = None,
) -> Snapshot:
    """Make a snapshot of an OCI archive.

    One from the template `host`, or with a plugin's control, needs `host_programs`.
    """
    with open(host_path(file), "rb") as archive:
        pieces = iter(lambda: archive.read(CHUNK), b"")
        return import_pieces(pieces, home, name=name, replace=replace, host_programs=host_programs)


def import_pieces(
    pieces: Iterable[bytes], home: Home | None, **options: str | bool | None
) -> Snapshot:
    """As `import_snapshot`, from an archive in pieces, none of which is empty."""
    target, headers = "/v1/import" + query(**options), "Transfer-Encoding: chunked\r\n"
    with complete(blocking_client(home).begin("POST", target, headers)) as exchange:
        for piece in pieces:
            complete(exchange.send_chunk(piece))
        complete(exchange.send_chunk(b""))
        return parse(Snapshot, complete(exchange.result()))


def find_snapshot(snapshot: str, home: Home | None) -> Snapshot:
    """The snapshot with this id or name."""
    return parse(Snapshot, _call(home, "GET", f"/v1/snapshots/{segment(snapshot)}"))


def gc(
    budget: int | str | None = None, *, dry_run: bool = False, home: Home | None = None
) -> DiskUsage:
    """Free disk space down to `budget`, sparing what is in use or named, and report its use."""
    return parse(DiskUsage, _call(home, "POST", "/v1/gc", {"budget": budget, "dry_run": dry_run}))
