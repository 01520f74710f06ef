"""Writes downloads to the host. All that a guest sends is untrusted.

Every path is walked from the destination's descriptor, one name at a time, and no link is
followed. An entry is made under a temporary name and renamed, so no existing file is written to.
tarfile only decodes headers here: its extraction follows links, and its reader is unbounded.
"""

from __future__ import annotations

import errno
import os
import stat
import tarfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

from .connection import CHUNK
from .errors import DiskFull, InvalidArgument, UnsafeArchive

Source = Callable[[int], Awaitable[bytes]]

_LONGEST_HEADER = 1 << 20
_LONG_NAMES = {tarfile.GNUTYPE_LONGNAME: "path", tarfile.GNUTYPE_LONGLINK: "linkpath"}
_FOLDER = os.O_PATH | os.O_DIRECTORY


async def save_file(
    source: Callable[[int], Awaitable[memoryview]], destination: str, mode: int
) -> None:
    """Put a file at `destination` once all of it has come."""

    async def pieces() -> AsyncIterator[memoryview]:
        while data := await source(CHUNK):
            yield data

    _check_destination(destination, stat.S_IFREG)
    with _destination(os.path.dirname(destination)) as folder:
        await _write(folder, os.path.basename(destination), pieces(), mode, None)


async def save_folder(source: Source, destination: str) -> None:
    """Unpack a tar archive into `destination`. Devices, FIFOs and set-id bits are left out."""
    _check_destination(destination, stat.S_IFDIR)
    with _destination(destination) as root:
        while entry := await _next_entry(source):
            await _unpack(source, entry, root)
    while await source(CHUNK):  # A failure in the guest shows only at the very end.
        pass


def _check_destination(path: str, kind: int) -> None:
    try:
        found = stat.S_IFMT(os.lstat(path).st_mode)
    except FileNotFoundError:
        return
    if found == stat.S_IFLNK:
        raise InvalidArgument(f"{path} is a link, and a download follows none; give its target")
    if found == stat.S_IFDIR != kind:
        raise IsADirectoryError(errno.EISDIR, "Is a directory; end it with / to save into it", path)
    if found != kind:
        wanted = "folder" if kind == stat.S_IFDIR else "regular file"
        raise InvalidArgument(f"{path} exists and is not a {wanted}")


@contextmanager
def _destination(path: str) -> Iterator[int]:
    os.makedirs(path, exist_ok=True)
    folder = os.open(path, _FOLDER)
    try:
        yield folder
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFull(f"cannot download to {path}: the disk is full") from error
        raise
    finally:
        os.close(folder)


@contextmanager
def _parent(root: int, path: str) -> Iterator[tuple[int, str]]:
    """The folder that holds `path`, made if need be, and the last name; "." for the root."""
    names = [name for name in path.split("/") if name not in ("", ".")] or ["."]
    if path.startswith("/") or ".." in names or "\0" in path:
        raise UnsafeArchive(f"the download names {path!r}, which is outside its destination")
    folder = os.dup(root)
    try:
        for name in names[:-1]:
            outer, folder = folder, _enter(folder, name, 0o777, path)
            os.close(outer)
        yield folder, names[-1]
    finally:
        os.close(folder)


def _enter(folder: int, name: str, mode: int, path: str) -> int:
    with suppress(FileExistsError):
        os.mkdir(name, mode, dir_fd=folder)
    try:
        return os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=folder)
    except NotADirectoryError:
        raise UnsafeArchive(f"cannot write {path!r}: {name!r} is a link or a file") from None


@contextmanager
def _replacing(folder: int, name: str) -> Iterator[str]:
    temporary = f".hutch-{os.urandom(8).hex()}"
    try:
        yield temporary
        os.rename(temporary, name, src_dir_fd=folder, dst_dir_fd=folder)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary, dir_fd=folder)


async def _write(
    folder: int,
    name: str,
    pieces: AsyncIterator[bytes | memoryview],
    mode: int,
    modified: float | None,
) -> None:
    with _replacing(folder, name) as temporary:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with open(os.open(temporary, flags, mode & 0o777, dir_fd=folder), "wb") as file:
            async for data in pieces:
                file.write(data)
        if modified is not None:
            with suppress(OverflowError, ValueError):
                os.utime(temporary, (modified, modified), dir_fd=folder, follow_symlinks=False)


async def _unpack(source: Source, entry: tarfile.TarInfo, root: int) -> None:
    with _parent(root, entry.name) as (folder, name):
        if entry.isdir():
            os.close(_enter(folder, name, entry.mode & 0o777 | 0o700, entry.name))
        elif name == "." or "\0" in entry.linkname:
            raise UnsafeArchive(f"the download's entry {entry.name!r} is malformed")
        elif entry.type in (tarfile.REGTYPE, tarfile.AREGTYPE):
            await _write(folder, name, _contents(source, entry.size), entry.mode, entry.mtime)
        elif entry.issym():
            with _replacing(folder, name) as temporary:
                os.symlink(entry.linkname, temporary, dir_fd=folder)
        elif entry.islnk():
            with _parent(root, entry.linkname) as (other, first), _replacing(folder, name) as new:
                os.link(first, new, src_dir_fd=other, dst_dir_fd=folder, follow_symlinks=False)
        elif not entry.isdev():
            raise UnsafeArchive(f"the download's entry {entry.name!r} has an unknown type")


async def _pieces(source: Source, size: int) -> AsyncIterator[bytes]:
    while size:
        if not (data := await source(min(size, CHUNK))):
            raise UnsafeArchive("the download ends midway")
        size -= len(data)
        yield data


async def _exactly(source: Source, size: int) -> bytes:
    return b"".join([data async for data in _pieces(source, size)])


async def _contents(source: Source, size: int) -> AsyncIterator[bytes]:
    async for data in _pieces(source, size):
        yield data
    await _exactly(source, -size % tarfile.BLOCKSIZE)


async def _next_entry(source: Source) -> tarfile.TarInfo | None:
    """The next header with its extensions applied, or None at the archive's end."""
    extended: dict[str, str] = {}
    try:
        while any(block := await _exactly(source, tarfile.BLOCKSIZE)):
            entry = tarfile.TarInfo.frombuf(block, "utf-8", "surrogateescape")
            if entry.type != tarfile.XHDTYPE and entry.type not in _LONG_NAMES:
                return _extend(entry, extended)
            if not 0 <= entry.size <= _LONGEST_HEADER:
                raise ValueError("a header is too long")
            data = b"".join([data async for data in _contents(source, entry.size)])
            if entry.type in _LONG_NAMES:
                extended[_LONG_NAMES[entry.type]] = os.fsdecode(data.rstrip(b"\0"))
            else:
                extended = dict(_pax_records(data))
    except (tarfile.HeaderError, ValueError) as error:
        raise UnsafeArchive(f"the download is not a sound tar archive: {error}") from None
    return None


def _pax_records(data: bytes) -> Iterator[tuple[str, str]]:
    start = 0
    while start < len(data):
        space = data.index(b" ", start)
        end = start + int(data[start:space])
        if not space < end <= len(data):
            raise ValueError("a record has a wrong length")
        key, _, value = os.fsdecode(data[space + 1 : end - 1]).partition("=")
        yield key, value
        start = end


def _extend(entry: tarfile.TarInfo, extended: dict[str, str]) -> tarfile.TarInfo:
    entry.name = extended.get("path", entry.name)
    entry.linkname = extended.get("linkpath", entry.linkname)
    entry.size = int(extended.get("size", entry.size))
    entry.mtime = float(extended.get("mtime", entry.mtime))
    if entry.size < 0:
        raise ValueError("a size is negative")
    return entry
