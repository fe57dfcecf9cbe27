"""Writes a first corpus for each fuzz target: python3 -m fuzz.seeds FOLDER"""

import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from support.format import FILE_HEAD, PAGE, Item, Run, body_of, frame, pack, pb, unpack

TEXT = 0x400000
DATA = 0x7000000


def program(**header):
    run = Run(id=bytes(16), command=[b"demo"], **header)
    space = run.process(cgroup=b"/a")
    file = run.file("/bin/demo", [(0, 0, 5000, 5000, "rx"), (0x3000, 0x2000, 9, 9000, "rw")],
                    build_id=b"id", size_bytes=9000)
    run.symbol(file, "_Z4mainv", 0, 900)
    run.symbol(file, "table", 0x3000, 9000, "variable")
    run.symbol(file, ".data", 0x3000, 9000, "section")
    run.map(space, TEXT, 2 * PAGE, "rx", file)
    run.map(space, TEXT + 0x3000, PAGE, "rw", file, offset=0x2000)
    run.map(space, TEXT + 0x4000, 2 * PAGE)
    run.map(space, DATA, 9 * PAGE, kind="heap")
    run.flush()
    return run, space, file


def touches():
    run, space, _ = program(interval_instructions=100, stack_depth=4)
    run.block(space, TEXT, [1, 5, 3])
    run.event("touch", space, TEXT, "exec", ip=TEXT, tid=1)
    run.event("touch", space, TEXT + 0x3001, "read", ip=TEXT + 1, stack=run.stack(TEXT, TEXT + 9))
    run.note(space, file_use=pb.FileUse(path=b"/data", use=pb.USE_OPEN, mode=0o100644,
                                        size_bytes=99999, modified_ns=5))
    run.note(space, file_use=pb.FileUse(path=b"/data", use=pb.USE_READ, ranges=[9, 9999],
                                        first_reads=[0, 3, run.time_ns]))
    run.mark(space, "ready", instructions=50)
    run.note(space, interval=pb.Interval(instructions=100))
    run.event("retouch", space, TEXT, "exec", instructions=101)
    run.event("dirty", space, DATA, "write")
    run.flush()
    run.map(space, DATA + 9 * PAGE, PAGE, kind="heap")
    run.note(space, protect=pb.Protect(start=DATA, size_bytes=PAGE, protection=1))
    run.note(space, remap=pb.Remap(start=DATA, size_bytes=4 * PAGE, new_start=2 * DATA))
    run.note(space, forget=pb.Range(start=DATA, size_bytes=PAGE))
    run.unmap(space, DATA, 2 * PAGE)
    run.exit(run.fork(space, 101), 3)
    run.loss(2, "full")
    return run


def faults():
    run, space, file = program(producer=pb.PRODUCER_EBPF)
    run.note(memory_layout=pb.MemoryLayout(ranges=[pb.FrameRange(frame_count=99, zone=b"DMA")]))
    run.note(swap_device=pb.SwapDevice(id=1, path=b"/swap", slot_count=99))
    for kind in range(pb.KIND_MINOR, pb.KIND_SWAPPED + 1):
        run.event(kind, space, DATA + kind % 3 * PAGE, "write", "kswapd", ip=TEXT, frame=kind % 5,
                  old_frame=kind % 4, swap_device=1, swap_slot=kind % 6, extra_pages=kind % 2,
                  file=file * (kind % 2), file_page=kind % 3, latency_ns=kind * 99)
    run.note(space, thread=pb.Thread(tid=1, name=b"audio"))
    run.note(stack=pb.Stack(id=1, ips=[TEXT, TEXT + 9], end=pb.STACK_END_CUT_SHORT,
                            script_frames=[0, file, 0, 7]))
    run.event("minor", space, DATA, "write", ip=TEXT, tid=1, stack=1, cause=pb.CAUSE_ZERO)
    run.exit(space)
    return run


def binaries():
    """Small libraries with each kind of table, with expressions, and with a Python's offsets."""
    offsets = [0x7970677562656478, 0x030d00f0, 0, *[8] * 29, 0, 70, *[8] * 60]
    source = f"""
        __attribute__((section(".PyRuntime"))) long long runtime[] = {{{str(offsets)[1:-1]}}};
        void _start(void (*call)(char *), int size) {{
            char aligned[64] __attribute__((aligned(64))), variable[size];
            call(aligned); call(variable);
        }}
        int plain(int (*call)(void)) {{ return call() + call(); }}"""
    for flags in ([], ["-m32"], ["-O0", "-fno-asynchronous-unwind-tables"],
                  ["-g", "-fno-asynchronous-unwind-tables"]):
        with tempfile.NamedTemporaryFile() as library:
            subprocess.run(["gcc", "-O2", "-shared", "-nostdlib", "-Wl,-e,_start",
                            "-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16", *flags,
                            "-xc", "-", "-o", library.name], input=source.encode(), check=True)
            yield Path(library.name).read_bytes()


def code_object():
    """A layout, and a code object with two texts and a table of lines that Python itself made."""
    layout = struct.pack("<36x12H4x", *[0, 8, 16, 24, 0], *[0, 8], *[0, 8, 2, 12, 12])
    table = seeds.__code__.co_linetable
    return layout + struct.pack(
        "<QQQQ" "QI4s" "QI4s" "Q", 32, 48, 64, 7, 4, 0x19 << 2, b"main", 2, 0x0a << 2, b"a\0b\0",
        len(table)) + table


def saved_items():
    saved = pb.SavedState
    states = [
        dict(process=saved.Process(events_by_kind=[0, 0, 2], page_order=5)),
        dict(past_mapping=saved.PastMapping(mapping=pb.Mapping(start=PAGE, size_bytes=9 * PAGE),
                                            image=1, bias=PAGE)),
        dict(regions=saved.Regions(mappings=[0], offsets=[PAGE], sizes_bytes=[PAGE])),
        dict(pages=saved.Pages(lengths=[3, 2], indices=[DATA // PAGE, 4], states=[2, 3],
                               locations=[1, 1], swap_devices=[0, 1], orders=[1, 3])),
        dict(frames=saved.Cells(lengths=[2], indices=[1], files=[1], fault_counts=[2])),
        dict(slots=saved.Cells(lengths=[2], indices=[2], swap_device=1)),
        dict(events_before=1),
        dict(run=saved.Run(events_by_kind=[0, 0, 2], lost_count=1)),
    ]
    return [Item(pb.KIND_NOTE, 1, note=pb.Note(saved_state=saved(**state))) for state in states]


def seeds():
    checkpoint = pb.Checkpoint(part_count=1, body=pack(saved_items()))
    info = pb.RunInfo(run=1, header=touches().header)
    for body in (dict(checkpoint=checkpoint), dict(hello=pb.Hello(protocol_version=1)),
                 dict(refusal=pb.Refusal(message="no")), dict(run_list=pb.RunList(runs=[info]))):
        yield "frame", pb.Frame(**body).SerializeToString()
    yield "file", b"   1 0x000000000000400000 C           10 0x400000: main (t.c:3)\n"
    yield from (("unwind", each) for each in binaries())
    yield "plan", (Path(__file__).parents[1] / "samples/version-1.plan").read_bytes()
    yield "python", code_object()
    yield "names", b"1000 20 made\n1010 8 again\n\x1dthe first part\n\x1eand the last\n!\n"

    for run in touches(), faults():
        header, *rest = run.frames()
        plain = [body_of(unpack(batch.body)).SerializeToString() for batch in run.batches]
        yield from (("frame", each[12:]) for each in run.frames())
        yield from (("batch", each) for each in plain + [run.batches[-1].body])
        yield "file", run.encode()
        yield "file", FILE_HEAD + header + frame(checkpoint=checkpoint) + b"".join(rest)
        yield "replay", b"|||".join(plain)
        yield "replay", b"|||".join([b"C" + body_of(saved_items()).SerializeToString(), *plain])


if __name__ == "__main__":
    for number, (target, content) in enumerate(seeds()):
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"seed-{number}").write_bytes(content)
