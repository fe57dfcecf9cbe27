"""The Memory tab through a collector, where a part of the run begins at a checkpoint."""

import random

from support.client import Client
from support.collector import Collector
from support.memory_tab import press_button, wait_for_owners, wait_for_story
from support.parts import PROCESSES, wait_for_part
from support.programs import wait_for
from support.residents import World
from support.window import Window


def test_owners_from_before_a_checkpoint_keep_their_names():
    """The short processes' cgroups do not compress, so that the collector makes checkpoints."""
    noise, world = random.Random(1), World("stacks", "heap")
    run, app = world.run, world.start()
    app.fault("load", 0, 1024)
    app.heap("keep", 0, 256, live_bytes=64)
    run.flush()
    for pid in range(1000, 1000 + PROCESSES):
        run.time_ns += 10**6
        run.exit(run.process(pid, cgroup=noise.randbytes(2500).hex().encode()))
        if pid % 20 == 0:
            run.flush()
    run.flush()
    early_count = len(run.batches)
    app.fault("cache", 1024, 512)
    run.flush()

    with Collector("--metrics", "127.0.0.1:0") as collector, Client(collector.port) as producer:
        producer.open_run(run.header)
        producer.send_batches(run.batches[:early_count])
        wait_for(lambda: collector.metrics()["checkpoints_total"] >= 2, "checkpoints")
        with Window(collector.host, "--history", 1, "--view", "memory") as window:
            wait_for_part(window, lambda first, last: first > 0 and last is None, "the newest part")
            window.wait_for_text("4.0 MiB resident at the peak of this part of the run")
            press_button(window, "Owners")
            wait_for_owners(window, [("3.0 MiB", "load"), ("1.0 MiB", "keep")])
            producer.send_batches(run.batches[early_count:])
            wait_for_owners(window, [("3.0 MiB", "load"), ("2.0 MiB", "cache"),
                                     ("1.0 MiB", "keep")])
            # The part has the faults of `cache`, and not those of `load`.
            window.wait(lambda: [row for row in window.cells("Processes")
                                 if row[0] == "app" and "512" in row], "the part's faults")
            assert wait_for_story(window, run.save("run.pagein"))["pinned_bytes"] == 1 << 20

            window.click_on(window.find("Earlier part"))
            wait_for_owners(window, [("3.0 MiB", "load"), ("1.0 MiB", "keep")])
