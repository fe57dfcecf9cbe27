"""`pagein order` against the real linkers. nm and the recorder's page events are the oracles."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.ordering import (SECTIONS, compile_objects, executed_pages, lie_together, notes, order,
                              record, scattered, section, symbols, use)
from support.programs import PAGEIN, ROOT, pagein, require, run, wait_for
from support.sample_runs import report

LINKERS = ["lld", "gold", "bfd", "mold"]
CALLS = scattered()
CALLED = [f"f{i}" for i in CALLS]


def build(linker="lld", flags=SECTIONS, compiler="gcc", link_flags=()):
    link = [*compile_objects(flags, compiler), use(linker), *link_flags, "-o", "app"]
    run(*link)
    return link


def refusal(*sources, binary="app", linker="lld", output="app.order", options=(), status=1):
    return pagein("order", *(sources or ["run.pagein"]), "--binary", binary, "--linker", linker,
                  "-o", output, *options, status=status).stderr


@pytest.mark.parametrize("linker", LINKERS)
def test_functions_and_variables_are_ordered_as_predicted(linker):
    link = build(linker, link_flags=["-Wl,-z,relro,-z,now"])
    output = record("./app", *CALLS, options=["--data"])
    original = Path("app").read_bytes()
    result = order(linker, link=link, output="it's, an order")

    assert Path("app").read_bytes() == original
    assert record("./app.ordered", *CALLS, output="new.pagein") == output
    for prefix in "f", "data", "zero":
        assert lie_together("app.ordered", [f"{prefix}{i}" for i in CALLS]), prefix
    # Between the first two lies whichever constant printf reads into, past the end of its format.
    assert lie_together("app.ordered", [f"constant{i}" for i in CALLS[1:]])
    # gold's first and last pages of code hold data too, so their first touch may be a read.
    unseen = (0, 1, 2) if linker == "gold" else (0,)
    assert section(result)["pages_before"] - executed_pages("run.pagein", "app") in unseen
    assert section(result)["pages_measured"] - executed_pages("new.pagein", "app.ordered") in unseen
    for name in ".text", ".rodata", ".data", ".bss":
        row = section(result, name)
        assert row["pages_measured"] <= 9 and row["pages_before"] >= 14, row
        assert abs(row["pages_predicted"] - row["pages_measured"]) <= 2, row
    assert not notes(result)
    segments = run("readelf", "-lW", "app.ordered").stdout.splitlines()
    assert not [line for line in segments if ".text" in line and ".rodata.ordered" in line]


def test_the_printed_flags_work_on_a_functions_recording():
    link = build()
    record("./app", *CALLS, options=["--functions"])
    lines = pagein("order", "run.pagein", "--binary", "app", "--linker", "gold",
                   "-o", "my order").stdout.splitlines()
    run("sh", "-c", " ".join(link) + lines[lines.index("Link with:") + 1])
    assert lie_together("app", CALLED)


def test_bolt_is_not_told_to_split_by_a_functions_recording():
    build()
    record("./app", *CALLS, options=["--functions"])
    result = order("bolt")
    assert "-split-functions" not in result["bolt_command"]
    assert {"no-blocks", "no-relocations"} <= notes(result).keys()


def test_a_shared_library_is_ordered_behind_a_script():
    compile_objects([*SECTIONS, "-fPIC"])
    link = ["gcc", "-shared", "many.o", "-o", "libmany.so.1"]
    run(*link)
    Path("libmany.so").symlink_to("libmany.so.1")
    run("gcc", "main.o", "-L.", "-lmany", "-Wl,-rpath,$ORIGIN", "-o", "app")
    record("sh", "-c", './app "$@"', "sh", *CALLS)
    text = section(order("bfd", binary="libmany.so", link=": && " + " ".join(link) + " && :"))
    assert lie_together("libmany.so.1.ordered", CALLED)
    assert text["pages_measured"] < text["pages_before"] / 2


def test_merged_runs_each_lie_together_and_help_an_unseen_one():
    link = build()
    common, first, second = (scattered(count=48)[i::3] for i in range(3))
    runs = {"a": first + common, "b": common + second}
    for name, calls in runs.items():
        record("./app", *calls, output=name)
    pages = {}
    for sources in "a", "b", "ab":
        run(*link, *order("lld", *sources)["link_flags"], "-o", sources + ".app")
        record(f"./{sources}.app", *common, *first[:8], *second[:8], output="unseen")
        pages[sources] = executed_pages("unseen", sources + ".app")
    assert pages["ab"] < min(pages["a"], pages["b"])
    for group in common, first, second:
        assert lie_together("ab.app", [f"f{i}" for i in group])


MAIN = "void ran(int); int main(int argc, char **argv) { ran(argc); }"


def compile_callers(main, *flags):
    def function(name, body="", size_bytes=16):
        return (f'__attribute__((noinline)) void {name}(int n) {{ __asm__ volatile('
                f'".fill {size_bytes}, 1, 0xf8"); {body} }}')

    Path("app.c").write_text("\n".join([
        function("wall", size_bytes=20000), function("far_callee"), function("stranger"),
        function("other_wall", size_bytes=20000),
        function("neighbour"), function("second"), function("callee", "second(n);"),
        function("ran", "if (n > 5) callee(n); if (n > 9) far_callee(n);"),
        main]))
    run("gcc", *SECTIONS, *flags, "-fno-toplevel-reorder", "-fno-reorder-functions",
        "-c", "app.c")


@pytest.mark.parametrize("linker, flags", [
    ("lld", []), ("mold", []), ("bfd", ["-fcf-protection", "-Wl,-z,ibtplt"]),
    ("gold", ["-fno-plt"])])
def test_likely_functions_are_found_through_a_librarys_plt(linker, flags):
    compile_callers("", "-fPIC", *flags)
    run("gcc", "-shared", "app.o", use(linker), *flags, "-o", "app")
    Path("main.c").write_text(MAIN)
    run("gcc", "main.c", "./app", "-o", "main")
    record("./main")
    pagein("order", "run.pagein", "--binary", "app", "--linker", "lld", "-o", "order", "--likely")
    assert Path("order").read_text().split()[-4:] == ["callee", "second", "far_callee", "neighbour"]


@pytest.mark.parametrize("linker", LINKERS)
def test_likely_functions_follow_those_that_ran(linker):
    compile_callers(MAIN)
    link = ["gcc", "app.o", use(linker), "-o", "app"]
    run(*link)
    record("./app")
    result = json.loads(pagein("order", "run.pagein", "--binary", "app", "--linker", linker, "-o",
                               "app.order", "--likely", "--link", " ".join(link), "--json").stdout)
    likely = ["callee", "second", "far_callee", "neighbour"]
    assert result["likely_functions"] == len(likely)
    assert lie_together("app.ordered", ["ran", *likely])


@pytest.mark.parametrize("linker, compiler, flags", [
    ("lld", "gcc", ["-O2"]), ("gold", "gcc", ["-O2"]), ("bfd", "gcc", ["-O2"]),
    ("mold", "clang", ["-O2"]), ("bfd", "gcc", ["-O0", "-g"])])
def test_a_lack_of_function_sections_is_seen_without_linking(linker, compiler, flags):
    build(linker, flags, compiler)
    record("./app", *CALLS, options=["--functions"])
    result = order(linker)
    assert "-ffunction-sections" in notes(result)["no-function-sections"]
    assert section(result)["pages_predicted"] >= 0.75 * section(result)["pages_before"]


def test_what_a_file_does_not_show_is_said_and_then_measured():
    link = build("bfd", ["-O1"])
    record("./app", *CALLS, options=["--functions"])
    assert {"unknown-function-sections", "worse-than-predicted"} <= notes(
        order("bfd", link=link)).keys()


@pytest.mark.parametrize("flags", [[], ["-Wl,-z,pack-relative-relocs"]])
def test_pages_that_relocation_touches_are_counted(flags):
    Path("app.c").write_text("static int x; int *const table[10240] = {[0 ... 10239] = &x};"
                             "int main(void) { return 0; }")
    run("gcc", *SECTIONS, "-fPIE", "-pie", "app.c", *flags, "-o", "app")
    record("./app", options=["--data"])
    result = order("bfd")
    written = sum(section(result, name)["pages_before"] for name in (".data.rel.ro", ".data"))
    text = notes(result)["relocations"]
    assert written >= 21 and f"writes to {written} pages" in text and "-no-pie" in text
    assert ("pack-relative-relocs" in text) == (not flags)


def test_a_stripped_binary_needs_its_debug_file():
    build()
    Path("debug").mkdir()
    run("objcopy", "--only-keep-debug", "app", "debug/app.debug")
    shutil.copy("app", "unstripped")
    run("strip", "app")
    record("./app", *CALLS)
    assert "app is stripped" in refusal()
    pagein("order", "run.pagein", "--binary", "app", "--linker", "lld", "-o", "found",
           "--debug-dir", "debug")
    assert set(CALLED) <= set(Path("found").read_text().split())
    shutil.move("debug/app.debug", "app.debug")
    run("objcopy", "--add-gnu-debuglink=app.debug", "app")
    for binary in "app", "app.debug", "unstripped":
        order("lld", binary=binary)
        assert [name for name in Path("app.order").read_text().split() if name in CALLED] == CALLED


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_recording_of_another_build_is_refused(build_id):
    link = build(link_flags=[f"-Wl,--build-id={build_id}"])
    record("./app", *CALLS)
    run(*link, *order("lld")["link_flags"])
    assert "recording of another build" in refusal(output="second")
    assert not Path("second").exists()


def test_a_failed_link_loses_nothing():
    link = " ".join(build())
    record("./app", *CALLS, options=["--functions"])
    original = Path("app").read_bytes()
    for command, cause in [("echo junk > app; false", "the link failed"),
                           ("true", "did not write"), ("echo > app", "not an ELF file")]:
        assert cause in refusal(options=["--link", command])
        assert Path("app").read_bytes() == original
        assert not Path("app.original").exists()
    assert "names its .o files" in refusal(linker="mold", options=["--link", "make"], status=2)

    order("lld", link=link + " $PAGEIN_LDFLAGS -o elsewhere && true")
    assert symbols("elsewhere") == symbols("app.ordered")
    assert lie_together("elsewhere", CALLED)


def interrupt(number, link, kill=os.killpg, wrapper=()):
    """Signals `pagein order` once the file `started` exists, and reads until all writers end."""
    with subprocess.Popen(["env", "--default-signal", *wrapper, PAGEIN, "order", "run.pagein",
                           "--binary", "app", "--linker", "lld", "-o", "app.order", "--link", link],
                          text=True, process_group=0,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
                          stdin=subprocess.DEVNULL) as process:
        wait_for(Path("started").exists, "the link")
        kill(process.pid, number)
        Path("started").unlink()
        said = process.stderr.read()
    return process.returncode, said


PAUSE = "touch started; while [ -e started ]; do sleep 0.05; done"


def test_what_outlives_an_interrupted_link_cannot_delete_the_original():
    build()
    record("./app", options=["--functions"])
    original = Path("app").read_bytes()
    # As make does, but slowly.
    Path("make.sh").write_text("trap 'sleep 0.3; rm -f app; exit 1' INT TERM HUP\n"
                               f"echo junk > app; {PAUSE}")
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        status, said = interrupt(number, "sh make.sh; false")
        assert status == -number and "app is back as it was" in said
        assert Path("app").read_bytes() == original


def test_a_signal_ends_the_relink_unless_it_is_ignored():
    link = f"{PAUSE}; {' '.join(build())}"
    record("./app", options=["--functions"])
    status, said = interrupt(signal.SIGTERM, link, kill=os.kill)
    assert status == -signal.SIGTERM and "recording again" not in said
    assert not Path("app.ordered").exists()
    assert interrupt(signal.SIGHUP, link, wrapper=["nohup"])[0] == 0
    assert Path("app.ordered").exists()


def test_the_original_that_a_killed_link_left_is_pointed_out():
    build()
    record("./app", options=["--functions"])
    interrupt(signal.SIGKILL, PAUSE + "; true")
    assert "app.original is in the way" in refusal(options=["--link", "true"])


def test_the_files_of_a_relink_overwrite_no_others():
    link = build("mold")
    record("./app", *CALLS, options=["--functions"])
    for output in "app.ordered", "./app.original":
        assert "needs the name" in refusal(output=output, options=["--link", "true"], status=2)
    before = {path: path.read_bytes() for path in Path().glob("*.o")}
    order("mold", link=link, output="many")
    assert {path: path.read_bytes() for path in Path().glob("*.o")} == before
    assert not list(Path().glob("many.??????"))


def test_files_with_derived_names_replace_only_earlier_results():
    link = " ".join(build())
    record("./app", *CALLS, options=["--functions"])
    for name in "app.order.functions", "app.ordered":
        Path(name).write_text("mine")
    assert "another file has that name" in refusal(linker="bolt", status=2)
    assert "no earlier binary" in refusal(options=["--link", link], status=2)
    assert not Path("app.order").exists()
    for name in "app.order.functions", "app.ordered":
        assert Path(name).read_text() == "mine"
        os.remove(name)
    for _ in range(2):
        assert order("bolt")["companion"] == os.path.abspath("app.order.functions")


def test_an_order_on_standard_output():
    build()
    record("./app", *CALLS, options=["--functions"])
    order("lld")
    result = pagein("order", "run.pagein", "--binary", "app", "--linker", "lld", "-o", "-")
    assert result.stdout == Path("app.order").read_text() and "Link with" in result.stderr
    for options in ["--json"], ["--link", "true"], ["--linker", "bolt"]:
        assert "must name a" in refusal(output="-", options=options, status=2)
    assert not Path("-").exists()


def test_an_order_from_a_run_with_a_loss_says_so():
    link = build(link_flags=["-fsanitize=leak"], linker="bfd")
    record("./app", *CALLS, options=["--functions"])
    said = [note["text"] for note in order("bfd", link=link)["notes"]
            if note["kind"] == "incomplete-run"]
    assert len(said) == 2 and "run.pagein" in said[0] and "measured pages" in said[1]


def build_with_lto(linker, lto, edit="", flags=()):
    """Both files have the same static functions. Each tenth one of the second file runs."""
    for part in "ab":
        Path(f"{part}.c").write_text(f"volatile int {part}; const char *volatile {part}_text;\n"
                                     + edit.replace("PART", part) + "".join(f"""
            __attribute__((noinline)) static void inner{i}(void) {{
                {part}_text = "{part}{i}"; {f"{part} += {i + 999};" * 60} }}
            void {part}{i}(void) {{ inner{i}(); }}""" for i in range(60)))
    calls = [(f"{part}{i}", int(part == "b" and i % 10 == 0)) for part in "ab" for i in range(60)]
    Path("main.c").write_text(
        "".join(f"void {name}(void);" for name, _ in calls) + "int main(int count, char **words) {"
        + "".join(f"if (count == {1 if runs else 9 + n}) {name}();"
                  for n, (name, runs) in enumerate(calls)) + "}")
    run(require("clang"), *SECTIONS, lto, use(linker), "a.c", "b.c", "main.c", *flags, "-o", "app")
    record("./app", options=["--functions"])
    rows = [row for row in report("run.pagein", "--by", "function")
            if (row["function"] or "").startswith("inner")]
    assert len(rows) == 6
    return {row["function"] for row in rows}, rows[-1]["offset"] - rows[0]["offset"]


@pytest.mark.parametrize("linker, lto", [("lld", "-flto=thin"), ("lld", "-flto"),
                                         ("gold", "-flto=thin"), ("bfd", "-flto=thin")])
def test_an_order_survives_an_edit_under_lto(linker, lto):
    names, extent_bytes = build_with_lto(linker, lto)
    result = order(linker)
    assert ("renamed-functions" in notes(result)) == (linker == "lld")
    edit = 'void PART_added(void) { PART_text = "new"; }'
    new_names, new_extent_bytes = build_with_lto(linker, lto, edit, result["link_flags"])
    assert names - new_names and 0 < new_extent_bytes < extent_bytes / 4


@pytest.mark.parametrize("linker, before, after", [
    ("bfd", ["-flto", "-flto-partition=one"], ["-flto", "-flto-partition=max"]),
    ("gold", ["-flto", "-flto-partition=max"], ["-flto", "-flto-partition=one"]),
    ("lld", [], ["-DEDIT"]), ("bfd", [], ["-DEDIT"])])
def test_an_order_survives_gccs_renaming(linker, before, after):
    """LTO's parts decide on .lto_priv, and an earlier static variable renumbers the later ones."""
    edit = "#ifdef EDIT\nint PART(void) { static int added; return added++; }\n#endif\n"
    functions = "".join(f"""
        __attribute__((noinline)) static void inner{i}(void) {{
            static volatile char table{i}[1000]; table{i}[0]++; }}
        __attribute__((noipa)) void outer{i}(void) {{ inner{i}(); }}""" for i in range(6))
    Path("a.c").write_text(f"""{edit.replace("PART", "early")}{functions}
        {edit.replace("PART", "late")}
        __attribute__((noinline)) static int twin(void) {{ static int n; return n++; }}
        int b(void);
        int main(int count, char **words) {{ outer4(); outer0(); outer2();
            if (count > 1) {{ outer1(); outer3(); outer5(); return b() + twin(); }} }}""")
    Path("b.c").write_text("__attribute__((noinline)) static int twin(void) { static int n; "
                           "return n += 2; } int b(void) { return twin(); }")
    link = ["gcc", *SECTIONS, use(linker), "a.c", "b.c", "-o"]
    run(*link, "app", *before)
    record("./app", options=["--data"])
    run(*link, "edited", *after, *order(linker)["link_flags"])
    for kind in "inner", "table":
        names = [name for name in symbols("edited") if name.startswith(kind)]
        assert "402" in "".join(name[5] for name in names), names
    assert not set(names) & set(symbols("app"))


def test_wrong_inputs_are_named():
    build()
    record("./app")
    assert "use lld, gold" in refusal(linker="link.exe", status=2)
    for output in "app", "run.pagein":
        assert "would overwrite" in refusal(output=output, status=2)
    assert "No such file" in refusal(binary="missing")
    assert "not an ELF file" in refusal(binary="main.c")
    assert "not linked" in refusal(binary="main.o")
    Path("cut").write_bytes(Path("app").read_bytes()[:5000])
    assert "cut short" in refusal(binary="cut")
    assert "No space left" in refusal(output="/dev/full")
    assert "does not show which code ran" in refusal(ROOT / "tests/samples/pagein.4242")
    run("gcc", "main.o", "many.o", "-o", "other")
    assert "ran no code" in refusal(binary="other")
