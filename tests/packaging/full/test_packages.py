"""pagein as users get it: Debian packages, a clone and the source archive."""

import csv
import io
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.abilities import lacks
from support.collector import Collector
from support.debian import System
from support.guest import Guest
from support.programs import ROOT, events, fixture, require, run
from support.tool import story

NAMES = ["pagein", "pagein-agent", "pagein-collector", "pagein-probe", "pagein-viewer"]
ORDER = "read 7, write 3, write 12, read 0, dirty 7"  # of `instructions order`
BUILD_SECONDS = 1200


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def made(shared):
    """The source archive and the packages, by name."""
    require("dh")
    result = run(ROOT / "scripts/package", shared / "out put", timeout=BUILD_SECONDS)
    archive, *packages = map(Path, result.stdout.splitlines())
    return {"archive": archive} | {path.name.split("_")[0]: path for path in packages}


@pytest.fixture(scope="module")
def fresh(shared):
    return System.bootstrap(shared / "fresh")


@pytest.fixture(scope="module")
def prefixes(shared, made):
    """Installs the archive and a clone, and removes their sources.

    To save minutes, both share one ccache, and leave optimising to the packages' build.
    """
    environment = {"CCACHE_DIR": str(shared / "ccache")} | os.environ | {
        "CMAKE_C_COMPILER_LAUNCHER": require("ccache"), "CCACHE_BASEDIR": str(shared),
        "CCACHE_NOHASHDIR": "1", "CCACHE_DEPEND": "1", "CMAKE_BUILD_TYPE": "None"}
    source = shared / "source"

    def install(kind):
        for step in (["-S", ".", "-B", "build/install"],
                     ["--build", "build/install", "-j", os.cpu_count()],
                     ["--install", "build/install", "--prefix", shared / "first place"]):
            run("cmake", *step, cwd=source, env=environment, timeout=BUILD_SECONDS)
        shutil.rmtree(source)
        return (shared / "first place").rename(shared / kind)

    source.mkdir()
    run("tar", "-xf", made["archive"], "--strip-components=1", "-C", source)
    found = {"archive": install("archive")}
    if (ROOT / ".git").exists():
        run("git", "clone", "--depth=1", ROOT.as_uri(), source)
        found["clone"] = install("clone")
    return found


def contents(package):
    listing = run("sh", "-c", 'dpkg-deb --fsys-tarfile "$0" | tar -t', package).stdout
    return {line[1:] for line in listing.splitlines() if not line.endswith("/")}


def test_one_command_makes_five_packages_that_lintian_passes(made):
    assert sorted(made) == ["archive", *NAMES]
    result = run(require("lintian"), "--fail-on", "error", *(made[name] for name in NAMES),
                 status=None, timeout=600)
    assert result.returncode == 0, result.stdout


def test_an_archive_makes_itself_again_whatever_lies_beside_it(made):
    run("tar", "-xf", made["archive"])
    [source] = Path.cwd().iterdir()
    (source / "web1.key").write_text("a secret\n")
    again = Path(run(source / "scripts/package", "--source", "again").stdout.strip())
    assert again.read_bytes() == made["archive"].read_bytes()


@pytest.mark.parametrize("kind", ["archive", "clone"])
def test_a_build_from_source_does_the_main_job_elsewhere(prefixes, kind, monkeypatch):
    if kind not in prefixes:
        lacks("a git checkout of pagein")
    monkeypatch.delenv("VALGRIND_LIB")
    monkeypatch.setenv("PATH", str(prefixes[kind] / "bin"), prepend=":")
    with subprocess.Popen(["pagein-collector", "--listen", "127.0.0.1:0"], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as collector:
        try:
            host = collector.stdout.readline().split()[-1]
            run("sh", "-ec", 'export VALGRIND_LIB=$(pagein valgrind-lib); '
                f'valgrind --tool=pagein --pagein-host={host} "$0" order',
                fixture("instructions", "-m64"))
            rows = run("pagein", "dump", f"pagein://{host}/last", "--format", "csv").stdout
            run(require("xvfb-run"), "-a", "pagein-viewer", host, "--screenshot", "run.png")
            findings = json.loads(run("pagein", "doctor", "--json", "--host", host).stdout)
        finally:
            collector.terminate()
    assert story(list(csv.DictReader(io.StringIO(rows)))) == ORDER
    assert Path("run.png").read_bytes().startswith(b"\x89PNG")
    assert findings[0]["status"] == "ok"
    assert run("man", "-w", "pagein-report").stdout.startswith(str(prefixes[kind]))


def test_the_packages_share_out_all_that_an_install_has(made, prefixes):
    packaged = [re.sub(r"^(/usr)?/|\.gz$", "", path).replace("vendor-completions", "site-functions")
                for name in NAMES for path in contents(made[name])]
    assert len(packaged) == len(set(packaged))
    prefix = prefixes["archive"]
    installed = {str(path.relative_to(prefix)) for path in prefix.rglob("*")
                 if path.is_symlink() or path.is_file()}
    assert installed <= set(packaged) and "bin/pagein" in installed
    for name in NAMES:
        page = "pagein-tool" if name == "pagein-agent" else name
        assert f"/usr/share/man/man1/{page}.1.gz" in contents(made[name])


def test_each_package_brings_only_what_it_needs(made, fresh):
    only_for = {"libgtk-3-0": "pagein-viewer", "libx11-6": "pagein-viewer",
                "valgrind": "pagein-agent", "libbpf1": "pagein-probe",
                "libevent-2.1-7": "pagein-collector", "libjansson4": "pagein", "libc6-i386": None}
    for name in NAMES:
        brought = re.findall(r"(?m)^Inst (\S+)", fresh.install(made[name], options="--simulate"))
        assert [package for package in brought if package in NAMES] == [name]
        assert {package for package in only_for if package in brought} == \
            {package for package, owner in only_for.items() if owner == name}


def test_the_agent_alone_streams_from_a_fresh_system(made, fresh, shared):
    system = fresh.copy(shared / "agent")
    system.install(made["pagein-agent"])
    assert not re.search("gtk|libx11|python", system.run("dpkg-query -W").stdout)
    shutil.copy(fixture("instructions", "-m64"), system.root / "tmp")
    with Collector() as collector:
        keys = system.root / "root/.config/pagein"
        keys.mkdir(parents=True)
        shutil.copy(Path.home() / ".config/pagein/send.key", keys)
        system.run(f"valgrind --tool=pagein --pagein-host={collector.host} /tmp/instructions order")
        assert [entry["state"] for entry in collector.runs()] == ["complete"]
        rows = events(collector.url())
    assert story(rows) == ORDER
    assert any(row["function"] for row in rows if row["mapping"] == "/tmp/instructions")

    system.run("dpkg --purge pagein-agent")
    assert system.run("find /usr /etc -iname '*pagein*'").stdout == ""
    system.run("valgrind --tool=none true")


@pytest.fixture(scope="module")
def machine(made, fresh, shared):
    """A guest that runs systemd, and has all but the viewer installed."""
    system = fresh.copy(shared / "machine")
    system.install("systemd", *(made[name] for name in NAMES if name != "pagein-viewer"))
    (system.root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    shutil.copy(made["pagein-collector"], system.root / "root/collector.deb")
    shutil.copy(fixture("instructions", "-m64"), system.root / "usr/local/bin")
    verdict = system.run("systemd-analyze verify --man=no pagein-collector.service "
                         "pagein-probe.service")
    assert verdict.stdout + verdict.stderr == ""
    with Guest("6.12", shared, root=system.root, memory_mib=1024,
               kernel_options="systemd.mask=getty.target") as guest:
        yield guest


def until(condition):
    return f"for i in $(seq 200); do {condition} && break; sleep 0.5; done; {condition}\n"


def test_the_services_run_as_the_guide_says(machine):
    units = "pagein-collector pagein-probe"
    assert machine.attempt(f"systemctl is-enabled {units}").stdout.split() == ["disabled"] * 2
    assert machine.attempt(f"systemctl is-active {units}").stdout.split() == ["inactive"] * 2

    guide = (ROOT / "docs/guides/install.md").read_text().split("## Services")[1]
    steps = re.search(r"```\n(.*?)```", guide, re.DOTALL)[1]
    machine.run(steps.replace("sudo ", ""))
    log = "journalctl -o cat -u pagein-probe"
    machine.run(until(f"{log} | grep 'recording with'") + "instructions order")
    assert "recording with fentry" in machine.run(log)

    # An upgrade restarts the collector, and the probe's run goes on.
    pid = "systemctl show --value -p MainPID pagein-collector"
    before = machine.run(pid)
    assert machine.run(f"stat -c %U /proc/{before.strip()}") == "pagein\n"
    machine.run("dpkg -i /root/collector.deb")
    assert machine.run(pid) not in (before, "0\n")
    runs = "pagein runs --key-file /var/lib/pagein/keys/read.key --json"
    machine.run(until(f"{runs} | grep -w live") + "systemctl stop pagein-probe")
    [entry] = json.loads(machine.run(runs))
    assert (entry["state"], entry["lost"]) == ("complete", 0)
    machine.run("pagein pull pagein://localhost/last --key-file /var/lib/pagein/keys/read.key "
                "-o /root/all.pagein")
    recording = machine.fetch("/root/all.pagein", "all.pagein")
    ours = events(recording, "--process", "instructions", "--cause", "zero")
    assert sum(int(row["count"]) for row in ours) > 0 and not any(row["pfn"] for row in ours)
    assert any(row["function"] for row in events(recording))

    machine.run("dpkg --purge pagein-collector; test -s /var/lib/pagein/data/pagein.db")
    assert machine.run(pid) == "0\n"


def test_the_doctor_sees_a_packaged_machine_as_it_is(machine):
    def examine():
        rows = json.loads(machine.run("pagein doctor --json"))
        return {check: [row for row in rows if row["check"] == check]
                for check in ("Valgrind", "Kernel", "Huge pages")}

    machine.run("echo never >/sys/kernel/mm/transparent_hugepage/enabled")
    found = examine()
    assert [row["status"] for row in found["Valgrind"] + found["Kernel"]] == ["ok"] * 3
    [row] = found["Huge pages"]
    assert row["status"] == "warning"
    machine.run(row["fix"].replace("sudo ", ""))
    assert examine()["Huge pages"][0]["finding"].endswith("in mode madvise")
