"""A run that has some of every amount that a census knows, each with an owner of its own."""

from support.residents import World

# These are the pages of each owner at the peak, which is the run's end.
PAGES = {"resident": {"load": 2304, "cache": 1024, "keep": 512, "scratch": 256, "words": 128},
         "cold": {"cache": 1024, "keep": 512, "scratch": 256, "words": 128},
         "pinned": {"keep": 512}, "freed": {"scratch": 256}, "copied": {"load": 256}}


def every_amount():
    """Only the 8 MiB of `load` are used again and again. After 10 s, a child copies 1 MiB of it."""
    world = World("samples", "heap", "stacks")
    app = world.start()
    app.map_file(world.run.file("/data/words"), 5000, 128)
    app.fault("load", 0, 2048)
    world.sample()
    app.fault("cache", 2048, 1024)
    app.fault("scratch", 3072, 768)
    app.heap("keep", 3072, 512, live_bytes=64)
    app.heap("scratch", 3584, 256, live_bytes=0)
    for _ in range(9):
        app.use(0, 2048)
        world.sample()
    app.fork("app").fault("update", 0, 256, cause="copy")
    return world.run
