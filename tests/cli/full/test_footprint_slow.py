"""`pagein footprint`: an image in other tools' hands, and a bundle of many files."""

import json
import os
import stat
from pathlib import Path

import pytest

from support.bundles import Uses, lay_out, needs_bubblewrap, record
from support.programs import pagein, require, run


@pytest.mark.parametrize("source", ["oci-archive:a.oci:latest", "docker-archive:a.oci",
                                    "docker-archive:a.oci:localhost/pagein-bundle:latest"])
def test_skopeo_and_umoci_take_the_image_and_it_runs(source):
    lay_out({"tools/greet": b'#!/bin/sh\ncat "$1"\n', "work/say \"it\"": b"hello\n"})
    os.chmod("tools/greet", 0o755)
    command = ["greet", 'say "it"']
    record("ptrace", *command, output="../run.pagein", cwd="work",
           env={**os.environ, "PATH": f"{os.getcwd()}/tools:/usr/bin"})
    for name in "a.oci", "b.oci":
        pagein("footprint", "run.pagein", "--oci", name)
    assert Path("a.oci").read_bytes() == Path("b.oci").read_bytes()

    skopeo = require("skopeo")
    config = json.loads(run(skopeo, "inspect", "--config", source).stdout)["config"]
    assert (config["Cmd"], config["WorkingDir"]) == (command, os.path.abspath("work"))
    run(skopeo, "--insecure-policy", "copy", source, "oci:layout:copy")
    run(require("umoci"), "unpack", "--rootless", "--image", "layout:copy", "unpacked")
    process = json.loads(Path("unpacked/config.json").read_text())["process"]
    result = run(needs_bubblewrap(require("bwrap")), "--bind", "unpacked/rootfs", "/", "--chdir",
                 process["cwd"], *process["args"], env=dict(pair.split("=", 1)
                                                            for pair in process["env"]))
    assert result.stdout == "hello\n"


def test_a_large_bundle_shows_its_progress():
    lay_out({"file": b""})
    sample = Uses().use(".")
    for number in range(10000):
        sample.use(os.getcwdb() + b"/%d" % number, "name", mode=stat.S_IFREG | 0o644)
    sample.save("run.pagein")
    result = pagein("footprint", "run.pagein", "--tar", "-", text=False)
    assert result.stderr.count(b"packing") == 10 and b"100%" in result.stderr
    assert len(result.stdout) > 10000 * 512
