"""The viewer's numbers are those of `pagein report`."""

from support.format import PAGE, Run, pb
from support.light_runs import twins
from support.sample_runs import HEAP, MAIN, load_program, report
from support.window import Window


def test_swapping_is_counted_in_pages():
    run = Run(producer=pb.PRODUCER_EBPF)
    space, _ = load_program(run)
    run.note(swap_device=pb.SwapDevice(id=1, path=b"/dev/zram0", slot_count=99))
    for page in range(16):
        run.event("minor", space, HEAP + page * PAGE, "write", ip=MAIN, frame=100 + page)
    run.event("swap-out", space, HEAP, frame=100, swap_device=1, swap_slot=20, extra_pages=15)
    run.event("major", space, HEAP, "read", ip=MAIN, frame=200)
    run.event("swap-in", space, HEAP, frame=200, swap_device=1, swap_slot=20, extra_pages=3)
    totals = report(run.save("run.pagein"))["totals"]
    assert (totals["swap_outs"], totals["swap_refaults"]) == (16, 4)

    wanted = {"Minor faults": "16", "Major faults": "1", "Swap-outs": "16", "Swap-ins": "4"}
    with Window("run.pagein") as window:
        window.wait(lambda: wanted.items() <= window.facts("Run properties").items(), wanted)


def test_a_light_run_has_its_totals_and_no_maps():
    whole, light = twins(storm_ticks=(2,))
    totals = report(whole.save("whole.pagein"))["totals"]
    wanted = {"Minor faults": str(totals["minor_faults"]), "Major faults": "36",
              "Swap-outs": str(totals["swap_outs"]), "Swap-ins": str(totals["swap_refaults"])}
    with Window(light.save("light.pagein"), "--view", "virtual") as window:
        window.wait(lambda: wanted.items() <= window.facts("Run properties").items(), wanted)
        window.wait_for_text("it has no single pages")
        window.wait_for_text("6 major faults, 38 pages read or evicted")
