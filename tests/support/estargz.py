"""Converts a layer to eStargz with that format's own tool, through a containerd of the test's."""

import hashlib
import io
import json
import subprocess
import tarfile
import tempfile
from pathlib import Path

from support.abilities import needs_root
from support.debian import unpacked
from support.programs import run, wait_for

OCI = "application/vnd.oci.image"
CONFIGURATION = """version = 2
root = "{0}/root"
state = "{0}/state"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
[grpc]
address = "{0}/socket"
"""


def _write_image(root, path):
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w", format=tarfile.GNU_FORMAT) as archive:
        archive.add(root, ".")
    with tarfile.open(path, "w") as image:
        def add(name, content):
            member = tarfile.TarInfo(name)
            member.size = len(content)
            image.addfile(member, io.BytesIO(content))

        def blob(kind, content):
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            digest = hashlib.sha256(content).hexdigest()
            add(f"blobs/sha256/{digest}", content)
            return {"mediaType": f"{OCI}.{kind}", "digest": f"sha256:{digest}",
                    "size": len(content)}

        layers = [blob("layer.v1.tar", layer.getvalue())]
        config = blob("config.v1+json", {"os": "linux", "architecture": "amd64", "rootfs": {
            "type": "layers", "diff_ids": [layers[0]["digest"]]}})
        manifest = blob("manifest.v1+json",
                        {"schemaVersion": 2, "config": config, "layers": layers})
        manifest["annotations"] = {"io.containerd.image.name": "localhost/plain:1"}
        add("index.json", json.dumps({"schemaVersion": 2, "manifests": [manifest]}).encode())
        add("oci-layout", b'{"imageLayoutVersion": "1.0.0"}')


def prefetched_files(root, record):
    """The regular files before the landmark, in an image of `root` that is made with `record`."""
    needs_root("run containerd")
    tools = unpacked("estargz", lambda _: ["containerd", "stargz-snapshotter"]) / "usr/bin"
    # The path of a socket must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        (folder / "config").write_text(CONFIGURATION.format(folder))
        _write_image(root, folder / "image")
        with subprocess.Popen([tools / "containerd", "--config", folder / "config"]) as daemon:
            try:
                wait_for((folder / "socket").exists, "containerd")
                images = [tools / "ctr-remote", "--address", folder / "socket", "images"]
                run(*images, "import", "--no-unpack", "--all-platforms", folder / "image")
                run(*images, "convert", "--estargz", "--oci", "--all-platforms",
                    "--estargz-record-in", record, "localhost/plain:1", "localhost/ordered:1")
            finally:
                daemon.terminate()
        layer, = (path for path in folder.glob("root/*/blobs/sha256/*")
                  if path.read_bytes().startswith(b"\x1f\x8b"))
        with tarfile.open(layer) as archive:
            names = [member.name.removeprefix("./") for member in archive if member.isreg()]
    return names[:names.index(".prefetch.landmark")]
