"""Reads the host's files and folders as streams, for upload."""

from __future__ import annotations

import os
import stat
import tarfile
from collections.abc import Iterator

from .connection import CHUNK
from .errors import SandboxError

_TYPES = {
    stat.S_IFREG: tarfile.REGTYPE,
    stat.S_IFDIR: tarfile.DIRTYPE,
    stat.S_IFLNK: tarfile.SYMTYPE,
}


def pack(folder: str) -> Iterator[bytes]:
    """A tar archive of what a folder holds. Links stay links; sockets and the like are left out."""
    pending = bytearray()
    for piece in _entries(folder):
        pending += piece
        if len(pending) >= CHUNK:
            yield bytes(pending)
            pending.clear()
    yield bytes(pending) + bytes(2 * tarfile.BLOCKSIZE)


def _entries(root: str) -> Iterator[bytes]:
    folders = [""]
    while folders:
        folder = folders.pop()
        for child in sorted(os.listdir(os.path.join(root, folder))):
            name = os.path.join(folder, child)
            path = os.path.join(root, name)
            if header := _header(path, name):
                yield header.tobuf(tarfile.PAX_FORMAT, "utf-8", "surrogateescape")
                if header.isdir():
                    folders.append(name)
                elif header.isreg():
                    yield from _contents(path, header.size)


def _header(path: str, name: str) -> tarfile.TarInfo | None:
    status = os.lstat(path)
    if stat.S_IFMT(status.st_mode) not in _TYPES:
        return None
    header = tarfile.TarInfo(name)
    header.type = _TYPES[stat.S_IFMT(status.st_mode)]
    header.mode = status.st_mode & 0o777
    header.mtime = int(status.st_mtime)
    header.size = status.st_size if header.isreg() else 0
    header.linkname = os.readlink(path) if header.issym() else ""
    return header


def _contents(path: str, size: int) -> Iterator[bytes]:
    # A sandbox that has this folder mounted could put a link or a FIFO in the file's place.
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        left = size
        while left:
            if not (data := file.read(min(left, CHUNK))):
                raise SandboxError(f"{path} shrank while it was uploaded")
            left -= len(data)
            yield data
    yield bytes(-size % tarfile.BLOCKSIZE)
