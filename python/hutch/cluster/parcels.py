"""Templates and snapshots as archives in Ray's object store, from where the nodes fetch them."""

from __future__ import annotations

import os
import secrets
import tarfile
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import ray

from ..errors import CacheMiss, InvalidArgument, NotFound
from ..options import encode
from ..stock import RECIPE, SAVED
from ..store import export_snapshot, export_template, find_snapshot, prepare

_PIECE = 16 << 20


@dataclass(frozen=True)
class Parcel:
    """An archive, and the name of the snapshot that it becomes on each node."""

    name: str
    pieces: list[ray.ObjectRef[bytes]]
    withheld: dict[str, Any]  # options that no archive carries, and so each task gives again


class Parcels:
    """Builds and exports each origin once. Archives share the pieces of the layers they share."""

    def __init__(self, home: Any) -> None:
        self.prefix = f"ray-{secrets.token_hex(8)}-"
        self._home = home
        self._packing: defaultdict[bytes, threading.Lock] = defaultdict(threading.Lock)
        self._parcels: dict[bytes, Parcel] = {}
        self._storing = threading.Lock()
        self._blobs: dict[str, list[ray.ObjectRef[bytes]]] = {}

    def get(self, options: Mapping[str, Any]) -> Parcel:
        """The parcel that a sandbox with these options starts from."""
        origin = self._origin(options)
        key = encode(origin)
        with self._storing:
            packing = self._packing[key]
        with packing:
            if key not in self._parcels:
                self._parcels[key] = self._pack(origin, options)
            return self._parcels[key]

    def clear(self) -> None:
        """Let Ray free the archives."""
        self._parcels.clear()
        self._blobs.clear()

    def _origin(self, options: Mapping[str, Any]) -> dict[str, Any]:
        recipe = {key: options[key] for key in sorted(options.keys() & RECIPE)}
        if not (saved := options.keys() & SAVED):
            return recipe
        if recipe or len(saved) > 1 or options.get("refresh"):
            raise InvalidArgument("cache and snapshot exclude each other, a template and an image")
        name = options[saved.pop()]
        try:
            return {"snapshot": find_snapshot(name, self._home).id}
        except NotFound:
            if "cache" in options:
                raise CacheMiss(f"nothing is cached as {name!r}; save it with .cache()") from None
            raise

    def _pack(self, origin: dict[str, Any], options: Mapping[str, Any]) -> Parcel:
        with tempfile.TemporaryDirectory(prefix="hutch-") as folder:
            path = os.path.join(folder, "archive.tar")
            if "snapshot" in origin:
                withheld = export_snapshot(origin["snapshot"], path, home=self._home)
            else:
                withheld = self._export_recipe(origin, path, options)
            with self._storing:
                pieces = list(self._store(path))
        return Parcel(self.prefix + secrets.token_hex(8), pieces, withheld)

    def _export_recipe(
        self, recipe: dict[str, Any], path: str, options: Mapping[str, Any]
    ) -> dict[str, Any]:
        arguments = {"template": None, "progress": options.get("progress", True)} | recipe
        if options.get("refresh"):
            prepare(refresh=True, remember=False, home=self._home, **arguments)
        return export_template(file=path, home=self._home, **arguments)

    def _store(self, path: str) -> Iterator[ray.ObjectRef[bytes]]:
        with open(path, "rb") as file, tarfile.open(fileobj=file) as archive:
            for member in archive.getmembers():
                end = member.offset_data + member.size + -member.size % tarfile.BLOCKSIZE
                if not (pieces := self._blobs.get(member.name)):
                    file.seek(member.offset)
                    sizes = (min(_PIECE, end - at) for at in range(member.offset, end, _PIECE))
                    pieces = [ray.put(file.read(size)) for size in sizes]
                if member.name.startswith("blobs/"):
                    self._blobs[member.name] = pieces
                yield from pieces
        yield ray.put(bytes(2 * tarfile.BLOCKSIZE))
