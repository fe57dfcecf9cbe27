#!/usr/bin/python3
"""Measures `pagein order` on a statically linked LLVM driver, and on Duktape, a C program.

Pages are counted by recording each new binary, whose output must be unchanged. All parts take
over ten minutes, and BOLT's own instrumentation needs 9 GB of memory.
"""

import argparse
import json
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Callable, NamedTuple

from common import BUILD, ROOT, measure, median, print_table, shuffled

PAGEIN = BUILD / "bin/pagein"
BOLT = "/usr/lib/llvm-16/bin/llvm-bolt"
DUKTAPE = Path("/usr/share/duktape")
SECTIONS = ["-O2", "-ffunction-sections", "-fdata-sections"]
SCRIPT = "JSON.stringify([3, 1, 2].sort().map(function (n) { return /b+/.exec('abbc') + n; }))"

# The driver's inputs are these files of lib/, as IR. Most parts use only the first.
TRAINING = ["base/printable", "recording/frame", "net/address", "base/error"]
UNSEEN = "net/key_text"

# For the comparison, BOLT also chooses the order of functions, by its best method.
BOLT_OWN = ["-reorder-functions=hfsort+", "-reorder-blocks=ext-tsp", "-split-functions",
            "-split-all-cold", "-split-eh", "-lite", "-no-huge-pages", "-align-functions=4"]


def run(*command: object) -> bytes:
    result = subprocess.run([str(word) for word in command], stdin=subprocess.DEVNULL,
                            capture_output=True)
    if result.returncode != 0:
        raise SystemExit(f"{command} failed:\n{result.stderr.decode(errors='replace')}")
    return result.stdout


def words(*command: object) -> list[str]:
    return run(*command).decode().split()


def made(path: str, *command: object) -> Path:
    """Runs a command whose last argument is to be `path`, unless that exists."""
    if not (WORK / path).exists():
        run(*command, WORK / path)
    return WORK / path


class Subject(NamedTuple):
    name: str
    link: list[str]
    argument: str

    def linked(self, variant: str, *flags: str) -> Path:
        return made(f"{self.name}-{variant}", *self.link, *flags, "-o")


def ir(name: str) -> str:
    return str(made(f"{Path(name).name}.ll", "clang-14", "-O2", "-Xclang", "-disable-llvm-passes",
                    "-S", "-emit-llvm", "-D_GNU_SOURCE", "-I", ROOT, "-I", BUILD / "proto",
                    *words("pkg-config", "--cflags", "glib-2.0"),
                    ROOT / f"lib/{name}.c", "-o"))


def llvm() -> Subject:
    driver = made("llvm.o", "gcc", *SECTIONS, "-I", *words("llvm-config-14", "--includedir"), "-c",
                  ROOT / "bench/fixtures/llvm_driver.c", "-o")
    libraries = words("llvm-config-14", "--link-static", "--ldflags", "--libs", "x86", "passes",
                      "irreader")
    return Subject("llvm", ["g++", str(driver), *libraries, "-lz", "-ltinfo"], ir(TRAINING[0]))


def duktape() -> Subject:
    # BOLT cannot instrument functions that GCC has split.
    flags = [*SECTIONS, "-fno-reorder-blocks-and-partition"]
    objects = [str(made(source.stem + ".o", "gcc", *flags, "-c", source, "-o"))
               for source in (ROOT / "bench/fixtures/script_driver.c", DUKTAPE / "duktape.c")]
    return Subject("duktape", ["gcc", *objects, "-lm"], SCRIPT)


def recorded(binary: Path, argument: str, *options: str) -> Path:
    label = Path(argument).stem if argument.endswith(".ll") else "script"
    path = WORK / f"{binary.name}-{label}{''.join(options)}.pagein"
    if not path.exists():
        run(PAGEIN, "record", *options, "-o", path, "--", binary, argument)
    return path


def recorded_elsewhere(binary: Path, argument: str, number: int) -> Path:
    """With its blocks at other addresses, as docs/guides/start-faster.md advises for BOLT."""
    path = WORK / f"{binary.name}-elsewhere-{number}.pagein"
    if not path.exists():
        run("env", f"GLIBC_TUNABLES=glibc.malloc.tcache_count={number}",
            PAGEIN, "record", "-o", path, "--", binary, argument)
    return path


def order(binary: Path, linker: str, output: str, *rest: object) -> Any:
    return json.loads(run(PAGEIN, "order", "--json", "--binary", binary, "--linker", linker,
                          "-o", WORK / output, *rest))


def check_output(original: Path, new: Path, argument: str) -> None:
    if run(original, argument) != run(new, argument):
        raise SystemExit(f"{new} does not print what {original} does")


def text_pages(original: Path, binary: Path, argument: str) -> int:
    """Counted from the recorder's page events, and so not by the code that predicts."""
    check_output(original, binary, argument)
    rows = map(json.loads, run(PAGEIN, "dump", "--format", "jsonl",
                               recorded(binary, argument)).splitlines())
    return len({row["page"] for row in rows
                if row.get("mapping") == str(binary) and row.get("access") == "exec"})


def relink(subject: Subject, binary: Path, linker: str, flags: list[str], *options: str) -> Any:
    result = order(binary, linker, f"{binary.name}.order",
                   recorded(binary, subject.argument, *options),
                   "--link", shlex.join([*subject.link, *flags, "-o", str(binary)]))
    check_output(binary, Path(result["ordered_binary"]), subject.argument)
    return result


def ordered_by_lld(subject: Subject, variant: str, *recordings: Path) -> Path:
    binary = subject.linked("lld", "-fuse-ld=lld")
    flags = order(binary, "lld", f"{variant}.order", *recordings)["link_flags"]
    return subject.linked(variant, *flags)


def bolted(binary: Path, *recordings: Path) -> tuple[Path, Any]:
    name = f"{binary.name}-{len(recordings)}"
    result = order(binary, "bolt", f"{name}.fdata", *recordings)
    return made(f"{name}.ordered", *result["bolt_command"][:-1]), result


def for_bolt(subject: Subject) -> Path:
    return subject.linked("bolt", "-fuse-ld=lld", "-Wl,--emit-relocs")


def linkers() -> None:
    rows = []
    for subject in llvm(), duktape():
        for linker in "lld", "gold", "bfd", "mold":
            flags = [f"-fuse-ld={linker}"]
            result = relink(subject, subject.linked(linker, *flags), linker, flags)
            text = result["sections"][0]
            before, predicted, measured = (text[f"pages_{when}"]
                                           for when in ("before", "predicted", "measured"))
            rows.append([subject.name, linker, before, -(-result["function_bytes"] // 4096),
                         predicted, measured, measured / before, predicted / measured])
    print_table(["Program", "Linker", "Text pages as linked", "Functions' size", "Predicted",
                 "Measured", "Of as linked", "Predicted / measured"], rows)


def data() -> None:
    subject = llvm()
    flags = ["-fuse-ld=lld"]
    result = relink(subject, subject.linked("data", *flags), "lld", flags, "--data")
    print_table(["LLVM, lld, --data", "Pages as linked", "Predicted", "Measured"],
                [[row[key] for key in ("section", "pages_before", "pages_predicted",
                                       "pages_measured")] for row in result["sections"]])


def bolt() -> None:
    rows = []
    for make in llvm, duktape:
        subject = make()
        binary, argument = for_bolt(subject), subject.argument
        recording = WORK / f"{binary.name}-timed.pagein"
        ours_s = measure([PAGEIN, "record", "-o", recording, "--", binary, argument]).cpu_s
        ours_s += measure([PAGEIN, "order", recording, "--binary", binary, "--linker", "bolt",
                           "-o", WORK / "timed.fdata"]).cpu_s
        ours, result = bolted(binary, recording)

        profile, instrumented = WORK / f"{binary.name}.own.fdata", WORK / f"{binary.name}.counting"
        own_s = measure([BOLT, binary, "-instrument", f"-instrumentation-file={profile}",
                         "-o", instrumented]).cpu_s
        own_s += measure([instrumented, argument]).cpu_s
        own = made(f"{binary.name}.own", BOLT, binary, f"-data={profile}", *BOLT_OWN, "-o")
        text = result["sections"][0]
        rows.append([subject.name, text["pages_before"], text["pages_predicted"],
                     text_pages(binary, ours, argument), text_pages(binary, own, argument),
                     ours_s, own_s, ours_s / own_s])
    print_table(["Through BOLT", "Text pages as linked", "Predicted", "pagein's profile",
                 "BOLT's own", "pagein, CPU s", "Instrumenting, CPU s", "Ratio"], rows)


def merge() -> None:
    subject = llvm()
    binary = subject.linked("lld", "-fuse-ld=lld")
    recordings = {name: recorded(binary, ir(name)) for name in TRAINING}
    binaries = {name: ordered_by_lld(subject, name, path) for name, path in recordings.items()}
    binaries["all, merged"] = ordered_by_lld(subject, "merged", *recordings.values())
    print_table(["Trained on", "Text pages on an unseen input"],
                [[name, text_pages(binary, path, ir(UNSEEN))]
                 for name, path in {"nothing": binary, **binaries}.items()])


def functions() -> None:
    subject = llvm()
    binary, argument = subject.linked("lld", "-fuse-ld=lld"), subject.argument
    rows = []
    for variant, options in (TRAINING[0], []), ("functions", ["--functions"]):
        new = ordered_by_lld(subject, variant, recorded(binary, argument, *options))
        usage = measure([PAGEIN, "record", *options, "-o", WORK / "timed.pagein", "--", binary,
                         argument])
        rows.append([" ".join(["record", *options]), text_pages(binary, new, argument),
                     usage.wall_s])
    print_table(["LLVM, recorded by", "Text pages after lld", "Recording, s"], rows)


def recipes() -> dict[str, Path]:
    """Each is trained on all of TRAINING."""
    def training(binary: Path, *options: str) -> list[Path]:
        return [recorded(binary, ir(name), *options) for name in TRAINING]

    subject = llvm()
    binary = subject.linked("lld", "-fuse-ld=lld")
    fixed_flags = ["-fuse-ld=lld", "-Wl,--emit-relocs", "-no-pie"]
    fixed = subject.linked("no-pie", *fixed_flags)
    likely = subject.linked("likely", *fixed_flags, *order(
        fixed, "lld", "likely.order", "--likely", *training(fixed, "--data"))["link_flags"])
    elsewhere = [recorded_elsewhere(likely, ir(name), number)
                 for number, name in enumerate(4 * TRAINING, 1)]
    return {
        "as linked": binary,
        "lld": ordered_by_lld(subject, "merged", *training(binary)),
        "-no-pie alone": fixed,
        "-no-pie, lld with --data and --likely": likely,
        "that, and then BOLT": bolted(likely, *training(likely))[0],
        "with recordings at other addresses": bolted(likely, *training(likely), *elsewhere)[0],
    }


def coldstart() -> None:
    binaries = recipes()
    rows = []
    for label, name in ("trained", TRAINING[0]), ("unseen", UNSEEN):
        commands: list[object] = []
        for binary in binaries.values():
            check_output(binaries["as linked"], binary, ir(name))
            commands += ["--vs", binary, ir(name)]
        results = json.loads(run(PAGEIN, "coldstart", "--runs", 31, "--json", "--", *commands[1:]))
        rows += [[label, recipe, result["time_ns"] / 1e6, result["warm_time_ns"] / 1e6,
                  result["read_bytes"] / 2**20, result["time_ns"] / results[0]["time_ns"]]
                 for recipe, result in zip(binaries, results)]
    print_table(["LLVM's input", "Recipe", "Cold, ms", "Warm, ms", "Read, MiB", "Of as linked"],
                rows)


def speed() -> None:
    binary = llvm().linked("lld", "-fuse-ld=lld")
    recordings = [recorded(binary, ir(name)) for name in TRAINING]

    def trial(linker: str, count: int) -> Callable[[], Any]:
        return lambda: measure([PAGEIN, "order", *recordings[:count], "--binary", binary,
                                "--linker", linker, "-o", WORK / "timed.order"])

    trials = {(linker, count): trial(linker, count)
              for linker in ("lld", "bfd", "bolt") for count in (1, len(recordings))}
    print_table(["pagein order, LLVM", "Recordings", "Seconds", "MiB"],
                [[*key, median(usages).wall_s, median(usages).peak_bytes >> 20]
                 for key, usages in shuffled(trials, 3).items()])


PARTS = {part.__name__: part for part in (linkers, data, bolt, merge, functions, coldstart, speed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--work", type=Path, help="keep binaries and recordings here, for reuse")
    arguments = parser.parse_args()
    if not set(arguments.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    # Not in /tmp, which may lie in memory and so have no cold start.
    with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
        WORK = (arguments.work or Path(scratch)).resolve()
        WORK.mkdir(exist_ok=True)
        for name in arguments.parts or PARTS:
            PARTS[name]()
