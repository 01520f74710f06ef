"""Writes the binary formats that the seeds are in."""

import hashlib
import io
import json
import struct
import tarfile


def encode(seed):
    """Bytes stay, text becomes UTF-8, a tuple is an input's parts, and the rest is JSON."""
    if isinstance(seed, tuple):
        return b"\n~~\n".join(map(encode, seed))
    if isinstance(seed, bytes):
        return seed
    return (seed if isinstance(seed, str) else json.dumps(seed)).encode()


def record(*members):
    """Of wire/record.h. A number is 32 bits; for 64, write a 0 after it."""

    def member(value):
        if isinstance(value, int):
            return struct.pack("<I", value)
        if isinstance(value, list):
            return record(len(value), *value)
        return value if isinstance(value, bytes) else record(len(value), value.encode()) + b"\0"

    return b"".join(map(member, members))


def frame(kind, *members):
    payload = record(*members)
    return record(len(payload), kind, payload)


def archive(*entries, format=tarfile.PAX_FORMAT):
    """Each entry is a name and its bytes, or a name and its attributes."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=format) as tar:
        for name, content in entries:
            attributes = content if isinstance(content, dict) else {"size": len(content)}
            entry = tarfile.TarInfo(name)
            for key, value in attributes.items():
                setattr(entry, key, value)
            tar.addfile(entry, io.BytesIO(content) if entry.size else None)
        return stream.getvalue() + bytes(1024)


def digest(data):
    return "sha256:" + hashlib.sha256(encode(data)).hexdigest()


def descriptor(data, **more):
    return {"digest": digest(data), "size": len(encode(data)), **more}


def answer(status, body=b"", header="X: y"):
    head = f"HTTP/1.1 {status} So\r\n{header}\r\nConnection: close\r\n"
    return encode(f"{head}Content-Length: {len(encode(body))}\r\n\r\n") + encode(body)


def websocket(opcode, data, *, masked=False):
    """One short frame. `opcode` has 0x80 in a message's last."""
    return bytes([opcode, len(encode(data)) | masked << 7]) + bytes(4 * masked) + encode(data)


def packet(protocol, payload):
    """An Ethernet frame from the guest to its name server."""
    addresses = bytes([10, 0, 2, 15, 10, 0, 2, 3])
    header = struct.pack("!BxH4xBB2x", 0x45, 20 + len(payload), 64, protocol) + addresses
    return bytes(12) + b"\x08\x00" + header + payload


def segment(sequence, flags, data=b""):
    return packet(6, struct.pack("!HHIIBBH4x", 4000, 53, sequence, 1, 0x50, flags, 9000) + data)
