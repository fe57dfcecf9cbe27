import json
import mmap
import os
import shutil
import statistics
import tempfile
from pathlib import Path

import pytest

from support.abilities import lacks, needs
from support.programs import install_pagein, pagein, require, run

MIB = 1 << 20


@pytest.fixture(autouse=True)
def on_a_disk(tmp_path):
    if run("stat", "-f", "-c", "%T", tmp_path).stdout.strip() in ("tmpfs", "ramfs"):
        lacks("a temporary folder on a disk; set TMPDIR to one")


def coldstart(*words, runs=2):
    return json.loads(pagein("coldstart", "--json", "--runs", runs, "--", *words).stdout)


def files_of(result):
    return {Path(file["path"]).name: file for file in result["files"]}


def data(name, size=MIB):
    Path(name).write_bytes(os.urandom(size))
    return name


@pytest.mark.parametrize("bits", ["-m64", "-m32"])
def test_finds_program_loader_libraries_children_and_what_they_read(bits):
    Path("lib.c").write_text("int answer(void) { return 0; }")
    Path("app.c").write_text('#include <stdio.h>\nint answer(void);\n'
                             'int main(void) { return !fopen("in\\nput", "r") + answer(); }')
    run("gcc", bits, "-shared", "-fPIC", "lib.c", "-o", "libown.so")
    run("gcc", bits, "app.c", "-o", "app", "-L.", "-lown", "-Wl,-rpath,$ORIGIN")
    Path("script").write_text("#!/bin/sh\n./app && echo done > output\n")
    Path("script").chmod(0o755)
    data("in\nput")
    files = files_of(coldstart("./script")[0])
    for name in ("script", "app", "libown.so", "in\nput"):
        assert (files[name]["cached_bytes"], files[name]["reason"]) == (0, None), name
    assert Path("/bin/sh").resolve().name in files
    assert ("ld-linux.so.2" if bits == "-m32" else "ld-linux-x86-64.so.2") in files
    assert "output" not in files and "libc.so.6" in files


def test_each_cold_run_finds_its_file_evicted_and_no_other():
    fincore = require("fincore")
    data("used", 4 * MIB)
    data("bystander")
    result, = coldstart("sh", "-c", f"{fincore} -nbo RES used >> log; cat used", runs=3)
    assert Path("log").read_text().split()[1:] == ["0", str(4 * MIB)] * 3
    assert all(one["read_bytes"] >= 4 * MIB for one in result["runs"])
    assert int(run(fincore, "-nbo", "RES", "bystander").stdout) == MIB


def test_says_what_stayed_and_why():
    with open(data("held"), "rb") as held, tempfile.NamedTemporaryFile(dir="/dev/shm") as shared:
        shared.write(b"x" * 5000)
        shared.flush()
        with mmap.mmap(held.fileno(), 0, prot=mmap.PROT_READ) as view:
            assert len(view[:]) == MIB
            files = files_of(coldstart("cat", "held", shared.name)[0])
            text = pagein("coldstart", "-n", 1, "cat", "held", shared.name).stdout
    name = Path("/proc/self/comm").read_text().strip()
    assert [files["held"][key] for key in ("cached_bytes", "reason", "mapped_by")] == [
        MIB, "mapped", name]
    assert [files[Path(shared.name).name][key] for key in ("cached_bytes", "reason")] == [
        5000, "tmpfs"]
    assert f"mapped by {name}" in text and "on tmpfs" in text


def test_a_program_that_fails_under_a_tracer_is_measured():
    Path("app.c").write_text('#include <stdio.h>\nint main(void) { return !fopen("input", "r"); }')
    run("gcc", "-fsanitize=leak", "app.c", "-o", "app")
    data("input")
    said = pagein("coldstart", "--json", "-n", 1, "--", "./app", "--vs", "cat", "input")
    checked, plain = json.loads(said.stdout)
    assert "input" in files_of(checked) and "while it was traced" in checked["files_gap"]
    assert plain["files_gap"] is None and said.stderr.count("partly warm") == 1


@needs(os.geteuid() == 0, "root")
def test_files_that_a_tracer_cannot_see_are_a_gap():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        install_pagein(folder)
        os.chmod(shutil.copy(shutil.which("cat"), folder), 0o111)
        said = run("bin/pagein", "coldstart", "-n", 1, "./cat", "/etc/passwd",
                   cwd=folder, user=65534, group=65534)
    assert "closed to tracers" in said.stderr


@needs(os.geteuid() == 0, "root")
def test_a_user_who_does_not_own_the_files_still_gets_them_checked():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        install_pagein(folder)
        data(f"{folder}/theirs")
        result, = json.loads(run("bin/pagein", "coldstart", "--json", "-n", 2, "cat", "theirs",
                                 cwd=folder, user=65534, group=65534).stdout)
    files = files_of(result)
    assert (files["theirs"]["estimated"], files["theirs"]["cached_bytes"]) == (True, 0)
    assert files["libc.so.6"]["reason"] == "mapped"
    assert result["read_bytes"] >= MIB


def test_compares_in_shuffled_rounds():
    results = coldstart("sh", "-c", "echo a >> log", "--vs", "sh", "-c", "echo b >> log", runs=24)
    cold = Path("log").read_text().split()[2::2]
    assert {"".join(cold[i:i + 2]) for i in range(0, 48, 2)} == {"ab", "ba"}
    for result in results:
        times = [one["time_ns"] for one in result["runs"]]
        assert [result[f"{key}time_ns"] for key in ("lower_quartile_", "", "upper_quartile_")] == \
            pytest.approx(statistics.quantiles(times, method="inclusive"), abs=1)
        assert (result["min_time_ns"], result["max_time_ns"]) == (min(times), max(times))
    first, second = results
    assert second["ratio"] == pytest.approx(second["time_ns"] / first["time_ns"], rel=1e-4)
    assert second["ratio_low"] < second["ratio"] < second["ratio_high"]


def test_resident_memory_is_the_commands():
    result, = coldstart("dd", "if=/dev/zero", "of=/dev/null", "bs=100M", "count=1", runs=1)
    assert 100 * MIB <= result["resident_bytes"] < 110 * MIB


@pytest.mark.parametrize("words, status, message", [
    (["no-such-program"], 1, "command not found"),
    (["sh", "-c", "echo no luck >&2; exit 3"], 1, "exited with 3"),
    (["sh", "-c", "mkdir once"], 1, "File exists"),
    (["true", "--vs"], 2, "a command on each side"),
    (["--runs", "0", "true"], 2, "from 1 to"),
])
def test_refusals(words, status, message):
    result = pagein("coldstart", *words, status=status)
    assert message in result.stderr and not result.stdout
