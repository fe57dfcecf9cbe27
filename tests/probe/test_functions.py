import os
import random
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.programs import BUILD, PAGEIN, events, fixture, pagein, require, run, wait_for
from support.sample_runs import report

RECORD = ["record", "--functions", "-o", "run.pagein", "--"]


def ran(file):
    return [row["function"] for row in report("run.pagein", "--by", "function")
            if Path(row["file"]).name == file and row["function"]]


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0]


@pytest.fixture
def start():
    started = []

    def start(mode):
        process = subprocess.Popen([PAGEIN, *RECORD, fixture("behave", "-m64"), mode], text=True,
                                   stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                   stderr=subprocess.PIPE, process_group=0)
        started.append(process)
        return process, int(process.stdout.readline())

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.mark.parametrize("flags", ["-m64", "-m32", "-static"])
@pytest.mark.parametrize("mode, expected", [
    ("threads", [f"raced{i}" for i in range(10)] + ["on_trap", "third"]),
    ("children", ["first", "second", "data"]),
    ("exec_in_thread", ["become", "data"]),
    ("blocked", ["first", "second", "on_trap", "third"]),
    ("handlers", ["on_other", "second", "first", "on_trap"]),
    ("ignored", ["first"]),
    ("data", ["data"]),
    ("cpus", ["cpus"]),
])
def test_the_program_behaves_as_it_does_alone(mode, expected, flags):
    program = fixture("behave", flags)
    result = pagein(*RECORD, program, mode)
    assert (result.stdout, result.stderr) == (run(program, mode).stdout, "")
    assert [name for name in ran("behave") if name in expected] == expected


def test_a_programs_own_breakpoint_still_kills_it():
    pagein(*RECORD, fixture("behave", "-m64"), "fatal", status=-signal.SIGTRAP)
    assert ran("behave")[-2:] == ["fatal", "first"]


@pytest.mark.parametrize("flags", [["-m64", "-fPIC"], ["-m32", "-fno-PIC", "-Wl,-z,notext"],
                                   ["-m64", "-fPIC", "-Wl,-z,noseparate-code"]])
def test_libraries_that_take_each_others_place(flags):
    for name, padding in ("even", ""), ("odd", "int unused(int x) { return x * 77; }"):
        Path("lib.c").write_text(f"{padding} int value = 7; int {name}(void) {{ return value; }}")
        run("gcc", "-O1", "-shared", *flags, "lib.c", "-o", f"{name}.so")
    assert pagein(*RECORD, fixture("behave", flags[0]), "plugins").stdout.startswith("7\n" * 4)
    assert "even" in ran("even.so") and "odd" in ran("odd.so") and "unused" not in ran("odd.so")


@pytest.mark.parametrize("seed, flags", [(1, "-pie"), (2, "-m32"), (3, "-fuse-ld=lld")])
def test_the_same_functions_in_the_same_order_as_under_valgrind(seed, flags):
    require("valgrind")
    rng = random.Random(seed)
    source = ["volatile int n;"]
    for i in range(300):
        calls = "".join(f"f{rng.randrange(i)}();" for _ in range(2 if i else 0))
        source.append(f"void f{i}(void) {{ static int done; if (done++) return; {calls} n++; }}")
    source.append("int main(void) { f299(); f298(); f297(); f296(); return 0; }")
    Path("app.c").write_text("\n".join(source))
    # Each function has a page of its own, so Valgrind's first touches are the functions' order.
    run("gcc", flags, "-falign-functions=4096", "-O1", "-fno-inline", "app.c", "-o", "app")
    pagein(*RECORD, "./app")
    pagein("record", "-o", "oracle.pagein", "--", "./app")
    touched = [row["function"] for row in events("oracle.pagein")
               if row["access"] == "exec" and row["mapping"].endswith("/app")]

    def ours(names):
        return [name for name in names if name[:1] == "f" and name[1:].isdigit()]

    assert ours(ran("app")) == ours(touched) and len(ours(touched)) > 20


def test_says_when_functions_cannot_be_proved_to_be_code():
    bare = fixture("behave", "-g0", "-fno-asynchronous-unwind-tables")
    assert "have no unwind tables" in pagein(*RECORD, bare, "data").stderr
    assert "data" not in ran("behave")
    assert not pagein(*RECORD, fixture("behave", "-fno-asynchronous-unwind-tables"), "data").stderr
    assert "data" in ran("behave")


def test_functions_that_are_left_out_are_a_gap_in_the_run():
    Path("app.c").write_text("volatile int n; int main(void) { %s }" % ("n++;" * 2000))
    run("gcc", "-fno-asynchronous-unwind-tables", "-s", "app.c", "-o", "stripped")
    run("gcc", "app.c", "-o", "bare")
    run(require("llvm-objcopy"), "--strip-sections", "bare")
    for program, cause in ("./stripped", "no unwind tables"), ("./bare", "section headers"):
        assert cause in pagein(*RECORD, program).stderr
        assert cause in pagein("report", "run.pagein").stderr


@pytest.mark.parametrize("build", [
    "clang -gdwarf-5 -O2 app.c -o app",
    "gcc -g -fno-asynchronous-unwind-tables app.c -o app && objcopy --only-keep-debug app debug &&"
    " objcopy -S --add-gnu-debuglink=debug app",
    "gcc app.c -o app && objcopy --only-keep-debug app mini && xz mini &&"
    " objcopy -S --add-section .gnu_debugdata=mini.xz app"])
def test_what_gdb_names_is_named(build):
    require(build.split()[0])
    Path("app.c").write_text("volatile int n; __attribute__((noinline)) static void inner(void) "
                             "{ n++; } int main(void) { inner(); }")
    run("sh", "-c", build)
    assert " inner" in run(require("gdb"), "-batch", "-ex", "info functions ^inner$", "app").stdout
    assert not pagein(*RECORD, "./app").stderr
    assert [name for name in ran("app") if name in ("main", "inner")] == ["main", "inner"]


def test_code_that_becomes_executable_later():
    Path("lib.c").write_text("int late(void) { return 7; }")
    run("gcc", "-shared", "-fPIC", "lib.c", "-o", "lib.so")
    offset = int(run("nm", "lib.so").stdout.split(" T late")[0].split()[-1], 16)
    Path("app.c").write_text(f"""#include <fcntl.h>
        #include <sys/mman.h>
        int main(void) {{
            char *start = mmap(0, 8192, PROT_READ, MAP_PRIVATE, open("lib.so", O_RDONLY), 0);
            int sum = 0;
            for (int i = 0; i < 2; i++) {{
                mprotect(start + 4096, 4096, PROT_READ | PROT_EXEC);
                sum += ((int (*)(void))(start + {offset}))();
            }}
            return sum; }}""")
    run("gcc", "app.c", "-o", "app")
    pagein(*RECORD, "./app", status=14)
    assert ran("lib.so") == ["late"]


def test_needs_no_root_even_for_a_program_that_shuts_out_debuggers():
    user = {"user": 65534, "group": 65534} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        shutil.copy(BUILD / "bin/pagein-probe", folder)
        shutil.copy(fixture("behave", "-m64"), folder)
        for mode in "children", "undumpable":
            result = run("./pagein-probe", *RECORD[1:], "./behave", mode, cwd=folder, **user)
            assert result.stdout == run("./behave", mode, cwd=folder).stdout
            assert ("shut out debuggers" in result.stderr) == (mode == "undumpable")


@pytest.mark.parametrize("subject, reader, warning", [
    ("functions", "report", "lost while recording"), ("files", "footprint", "may be missing")])
def test_a_program_that_cannot_be_read_runs_and_what_is_missing_is_told(subject, reader, warning):
    user = {"user": 65534, "group": 65534} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        shutil.copy(BUILD / "bin/pagein-probe", folder)
        os.chmod(shutil.copy(shutil.which("echo"), folder), 0o111)
        result = run("./pagein-probe", f"--{subject}", "-o", "run", "--", "./echo", "ran",
                     cwd=folder, **user)
        assert result.stdout == "ran\n"
        assert f"the {subject} of process" in result.stderr and "readable" in result.stderr
        answer = pagein(reader, f"{folder}/run", status=None)
        assert warning in answer.stdout + answer.stderr


def test_job_control(start):
    process, pid = start("waits")
    for _ in range(2):
        os.killpg(process.pid, signal.SIGTSTP)
        wait_for(lambda: state(process.pid) == "T", "the recorder to stop")
        assert state(pid) in "tT"
        os.killpg(process.pid, signal.SIGCONT)
        wait_for(lambda: state(pid) == "S", "the program to go on")
    assert "calls 1" in process.communicate("\n", timeout=60)[0] and process.returncode == 0


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_an_interrupt_ends_the_program_and_keeps_the_recording(start, send):
    process, _ = start("waits")
    send(process.pid, signal.SIGINT)
    assert process.wait(60) == -signal.SIGINT
    assert "waits" in ran("behave")


def test_children_that_are_let_go_have_no_breakpoints_left(start):
    process, _ = start("lingers")
    assert "children still run" in process.stderr.readline()
    process.terminate()
    assert process.wait(60) == 0
    assert "calls 1" in process.communicate("\n", timeout=60)[0]
    assert "first" not in ran("behave")


def test_report_counts_the_pages_that_functions_lie_on():
    program = fixture("behave", "-falign-functions=1024")
    pagein(*RECORD, program, "threads")
    result = report("run.pagein")
    rows = [row for row in result["functions"] if row["file"] == str(program)]
    sizes = {line.split()[3]: int(line.split()[1], 16)
             for line in run("nm", "-S", program).stdout.splitlines() if len(line.split()) == 4}
    assert all(row["size_bytes"] == sizes[row["function"]] for row in rows
               if row["function"] in sizes)
    pages = {byte // 4096 for row in rows
             for byte in range(row["offset"], row["offset"] + (row["size_bytes"] or 1))}
    file, = (row for row in result["files"] if row["file"] == str(program))
    assert (file["functions"], file["spanned_pages"]) == (len(rows), len(pages))
    assert file["packed_pages"] == 1 < len(pages)
    assert "with breakpoints" in pagein("report", "run.pagein").stdout
    assert "--functions" in pagein("report", "run.pagein", "--by", "stack", status=1).stderr


def test_refusals():
    assert "command not found" in pagein(*RECORD, "no-such-program", status=127).stderr
    assert "--stacks" in pagein("record", "--functions", "--stacks", 3, "true", status=2).stderr
    pagein("record", "--functions", "-o", "no/folder", "touch", "ran", status=1)
    assert not Path("ran").exists()


@pytest.mark.parametrize("form", ["text", "csv", "jsonl"])
def test_dump_says_why_it_has_no_events(form):
    pagein(*RECORD, "true")
    assert "report --by function" in pagein("dump", "run.pagein", "--format", form).stderr
