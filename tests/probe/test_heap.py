"""--heap against a program's own books of its blocks, under each allocator."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from support.abilities import needs_ebpf, needs_root
from support.format import read
from support.heap import (ALLOCATORS, MIB, bytes_of, check_survivors, live_bytes_by_page, memory,
                          noted_pages, survivors)
from support.huge import allocator
from support.probe import PROBE
from support.programs import PAGE, PAGEIN, fixture, pagein, run, wait_for
from support.recorders import pause, start

HEAP = [PROBE, "--heap", "-o", "run", "--"]
allocators = pytest.mark.parametrize("name", ALLOCATORS)


@pytest.fixture(autouse=True)
def with_ebpf():
    needs_ebpf()


def heap_notes(field):
    return [value.decode() for note in read("run").notes("heap_pages")
            if (value := getattr(note, field))]


def read_blocks(probe):
    return "".join(iter(probe.stdout.readline, "end\n"))


@allocators
def test_survivors_are_named_through_new_and_a_wrapper(name):
    result = run(PAGEIN, "record", "--native", "--heap", "-o", "run", "--",
                 survivors(name, is_cpp=True), "threads")
    check_survivors(memory("run"), result.stdout)
    assert heap_notes("allocator") == [name] and not heap_notes("obstacle")


@allocators
def test_every_page_agrees_with_the_books_after_random_work(name):
    output = run(*HEAP, survivors(name, is_cpp=True), "churn").stdout
    expected = live_bytes_by_page(output, 24 if name == "glibc" else 1)
    noted = noted_pages("run")
    assert len(expected) > 1000
    assert not [page for page, size in expected.items() if noted.get(page, 0) < size]
    # The C and C++ libraries have a few blocks too, such as a reserve of 71 KiB for exceptions.
    assert sum(noted.values()) - sum(expected.values()) < 80_000


@pytest.mark.parametrize("preloads", ["$LD_PRELOAD:$0", "$0:$LD_PRELOAD", "$0"])
def test_an_allocator_that_the_user_preloads(preloads):
    script = f'LD_PRELOAD="{preloads}" exec "$1" plain'
    result = run(*HEAP, "sh", "-c", script, allocator(ALLOCATORS["jemalloc"]), survivors())
    check_survivors(memory("run"), result.stdout)
    assert heap_notes("allocator") == ["glibc", "jemalloc"]


@pytest.mark.parametrize("ending", ["_exit", "quick_exit", "exec"])
def test_the_last_moment_reaches_a_probe_that_is_stopped(ending):
    script = f'echo ready; read line; exec "$0" plain {ending}'
    with start(*HEAP, "sh", "-c", script, survivors()) as probe:
        assert probe.stdout.readline() == "ready\n"
        pause(probe)
        (pid,) = Path(f"/proc/{probe.pid}/task/{probe.pid}/children").read_text().split()
        probe.stdin.close()
        output = read_blocks(probe)
        wait_for(lambda: ") Z" in Path(f"/proc/{pid}/stat").read_text(), "the program's end")
        probe.send_signal(signal.SIGCONT)
    assert {page: size for page, size in noted_pages("run", space=2).items()
            if size} == live_bytes_by_page(output)


def test_a_child_starts_with_its_parents_blocks_and_sites():
    output = run(*HEAP, survivors(), "fork").stdout
    child = read("run").notes("process_start")[-1].pid
    check_survivors(memory("run", "--pid", child), output)


def test_a_quiet_program_is_read_and_that_reading_stands_after_sigkill():
    def has_caught_up():
        report = pagein("memory", "run", "--at", "end", "--json", status=None)
        return report.returncode == 0 and memory("run")["surviving_bytes"] == 501 * 80

    with start(*HEAP, survivors(), "plain", "wait") as probe:
        output = read_blocks(probe)
        wait_for(has_caught_up, "a reading")
        os.kill(int(Path(f"/proc/{probe.pid}/task/{probe.pid}/children").read_text()),
                signal.SIGKILL)
    check_survivors(memory("run"), output)


def test_the_heap_is_exact_at_a_mark():
    output = run(*HEAP, survivors(), "plain", "mark").stdout
    check_survivors(memory("run", at="pinned"), output)
    assert memory("run")["freed_bytes"] < MIB


def test_a_program_that_closes_its_descriptors_and_drops_root():
    needs_root("to drop it")
    output = run(*HEAP, survivors(), "daemon").stdout
    check_survivors(memory("run"), output)


def test_a_program_outlives_the_probe():
    with start(*HEAP, survivors(), "plain", "between") as probe:
        assert probe.stdout.readline() == "ready\n"
        probe.kill()
        probe.wait()
        assert probe.communicate("\n")[0].count("\n") == 502


def test_memory_that_is_no_longer_the_allocators_is_not_freed():
    run(*HEAP, survivors(), "remap")
    report = memory("run")
    assert report["freed_bytes"] < 10 * PAGE
    assert bytes_of(report, "resident_bytes", "map_over_freed") >= 8 * MIB


def test_the_librarys_tables_are_left_out_and_measured():
    script = 'kept = [str(i) for i in range(300000)]; print(open("/proc/self/smaps").read())'
    smaps = run(*HEAP, "/usr/bin/python3", "-S", "-c", script).stdout
    real_bytes = sum(int(area.split("Rss:")[1].split()[0]) * 1024
                     for area in smaps.split("\n4a00")[1:] if area[8] == "-")
    recording = read("run")
    assert not [event for event in recording.events if event.address >> 40 == 0x4a]
    own_bytes = max(note.own_bytes for note in recording.notes("heap_pages"))
    assert 2 * MIB < real_bytes <= own_bytes < 1.2 * real_bytes


def test_python_survivors_are_blamed_on_their_line():
    Path("leak.py").write_text("""import os
def label(i):
    return str(i) * 5
passing, kept = [], []
for i in range(200_000):
    passing.append(label(i))
    if i % 100 == 0:
        kept.append(label(i))
del passing
os._exit(0)
""")
    run(*HEAP, "/usr/bin/python3", "leak.py")
    report = memory("run")
    owner = max(report["owners"], key=lambda owner: owner["pinned_bytes"] or 0)
    assert [frame["line"] for frame in owner["frames"]
            if frame["source"] and frame["source"].endswith("leak.py")] == [3, 8]
    assert owner["pinned_bytes"] > 0.9 * 2000 * PAGE
    assert report["freed_bytes"] > 6 * MIB


def test_a_storm_of_faults_leaves_room_for_the_stacks_of_blocks():
    Path("storm.py").write_text("""import mmap, os
area = mmap.mmap(-1, 80 << 20, mmap.MAP_PRIVATE)
area.madvise(mmap.MADV_NOHUGEPAGE)
input("ready\\n")
area[::4096] = bytes(20480)
late = bytearray(b"x") * (8 << 20)
print("end", flush=True)
os._exit(0)
""")
    with start(*HEAP, "/usr/bin/python3", "storm.py") as probe:
        assert probe.stdout.readline() == "ready\n"
        wait_for(lambda: "storm.py" in pagein("memory", "run", "--json", status=None).stdout,
                 "Python's frames")
        pause(probe)
        print(file=probe.stdin, flush=True)
        read_blocks(probe)
        probe.send_signal(signal.SIGCONT)
        assert "the ring of stacks was full" in probe.communicate()[1]
    owner = max((owner for owner in memory("run")["owners"] if owner["kind"] == "allocation"),
                key=lambda owner: owner["resident_bytes"])
    assert owner["line"] == 6 and owner["resident_bytes"] >= 8 * MIB


def test_frames_that_differ_between_the_blocks_of_a_site_are_dropped():
    run(*HEAP, survivors(), "deep")
    report = {"owners": [each for each in memory("run")["owners"] if each["kind"] == "allocation"]}
    assert bytes_of(report, "resident_bytes", "make_passing") > 7.9e6
    # Each side has made 4.8 MB of small blocks. Until a check, the right's pass for the left's.
    assert bytes_of(report, "resident_bytes", "from_left") < 4.8e6 + 8192 * 96 + 2 * MIB + 8 * PAGE
    # A large block is told apart by its whole stack.
    assert bytes_of(report, "resident_bytes", "from_right") >= 2 * MIB


def set_user_id():
    needs_root("to give a program away")
    program = shutil.copy(survivors(), "given")
    os.chown(program, 65534, 65534)
    os.chmod(program, 0o4755)
    return "./given"


def test_programs_that_cannot_be_followed_run_and_get_one_message():
    mimalloc = allocator(ALLOCATORS["mimalloc"])
    with open("own.c", "w") as source:
        source.write("void *__libc_malloc(unsigned long);\n"
                     "void *malloc(unsigned long size) { return __libc_malloc(size); }\n")
    cases = {
        fixture("survivors", "-static"): "statically linked",
        fixture("survivors", "-m32"): "32-bit",
        f"env -i {survivors()}": "without pagein's LD_PRELOAD",
        fixture("survivors", "own.c"): "malloc() of its own",
        fixture("survivors", "-Dmemalign=mi_memalign", mimalloc): "mi_mem",
        set_user_id(): "set-user-id"}
    result = run(*HEAP, "sh", "-ec", "; ".join(f"{command} plain" for command in cases))
    assert result.stdout.count("end\n") == len(cases)
    obstacles = heap_notes("obstacle")
    assert len(obstacles) == len(cases)
    assert all(words in obstacle for words, obstacle in zip(cases.values(), obstacles))
    assert result.stderr.count("--heap cannot follow") == 1 and "ld.so" not in result.stderr
