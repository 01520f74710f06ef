"""Builds OCI layouts entry by entry, so that a test says exactly what each layer holds."""

import gzip
import hashlib
import io
import json
import platform
import shutil
import subprocess
import tarfile
from pathlib import Path

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
OCI = "application/vnd.oci.image"
APPLETS = "cat echo env id pwd sh sleep test true"

Entry = tuple[tarfile.TarInfo, bytes]


def entry(name, kind, mode, data=b"", target="", owner=(0, 0)) -> Entry:
    info = tarfile.TarInfo(name)
    info.type, info.mode, info.size, info.linkname = kind, mode, len(data), target
    info.uid, info.gid = owner
    info.mtime = 1_600_000_000
    return info, data


def file(name, data=b"", mode=0o644, owner=(0, 0)) -> Entry:
    return entry(name, tarfile.REGTYPE, mode, data, owner=owner)


def folder(name, mode=0o755, owner=(0, 0)) -> Entry:
    return entry(name, tarfile.DIRTYPE, mode, owner=owner)


def symlink(name, target, owner=(0, 0)) -> Entry:
    return entry(name, tarfile.SYMTYPE, 0o777, target=target, owner=owner)


def hard_link(name, target) -> Entry:
    return entry(name, tarfile.LNKTYPE, 0o644, target=target)


def layer(*entries: Entry) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for info, data in entries:
            archive.addfile(info, io.BytesIO(data))
    return packed.getvalue()


def busybox(name) -> Entry:
    """Debian's busybox-static, which needs nothing else from an image."""
    return file(name, Path(shutil.which("busybox")).read_bytes(), 0o755)


def base_layer() -> bytes:
    return layer(
        folder("bin"),
        busybox("bin/busybox"),
        *(symlink(f"bin/{applet}", "busybox") for applet in APPLETS.split()),
        folder("etc"),
        file("etc/passwd", b"root:x:0:0::/root:/bin/sh\napp:x:1000:1001::/home/app:/bin/sh\n"),
        file("etc/group", b"root:x:0:\napp:x:1001:\n"),
        folder("root", 0o700),
        folder("tmp", 0o1777),
    )


def digest(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def skopeo_copy(source, target, *options):
    command = ["skopeo", "--insecure-policy", "copy", "--quiet", *options, source, target]
    subprocess.run(command, check=True)


class Layout:
    def __init__(self, path: Path):
        self.path = path
        self.tags = {}
        (path / "blobs/sha256").mkdir(parents=True)
        (path / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')

    def blob_path(self, descriptor) -> Path:
        return self.path / "blobs" / descriptor["digest"].replace(":", "/")

    def add_blob(self, kind, data: bytes):
        descriptor = {"mediaType": f"{OCI}.{kind}", "digest": digest(data), "size": len(data)}
        self.blob_path(descriptor).write_bytes(data)
        return descriptor

    def add_document(self, kind, **fields):
        return self.add_blob(f"{kind}.v1+json", json.dumps(fields).encode())

    def add_manifest(self, layers, architecture=ARCHITECTURE, **config):
        target = {"os": "linux", "architecture": architecture}
        rootfs = {"type": "layers", "diff_ids": [digest(plain) for plain in layers]}
        packed = [gzip.compress(plain, 1, mtime=0) for plain in layers]
        manifest = self.add_document(
            "manifest",
            schemaVersion=2,
            config=self.add_document("config", **target, rootfs=rootfs, config=config),
            layers=[self.add_blob("layer.v1.tar+gzip", data) for data in packed],
        )
        return manifest | {"platform": target}

    def tag(self, name, descriptor) -> str:
        """Returns the reference."""
        self.tags[name] = descriptor | {"annotations": {"org.opencontainers.image.ref.name": name}}
        index = {"schemaVersion": 2, "manifests": list(self.tags.values())}
        (self.path / "index.json").write_text(json.dumps(index))
        return f"oci:{self.path}:{name}"

    def add_image(self, name, layers, **config) -> str:
        return self.tag(name, self.add_manifest(layers, **config))

    def add_index(self, name, manifests) -> str:
        return self.tag(name, self.add_document("index", schemaVersion=2, manifests=manifests))
