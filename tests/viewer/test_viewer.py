"""pagein-viewer as a command: its arguments, its errors and its screenshots."""

import os
import socket
import subprocess
from contextlib import ExitStack

import pytest
from PIL import Image

from support.abilities import lacks
from support.collector import Collector
from support.format import Run, pb
from support.programs import PAGE, PAGEIN, ROOT, fixture, require, run
from support.window import VIEWER, display

GUEST = ROOT / "tests/samples/guest-swap.pagein"
WRITTEN = (0xe0, 0x70, 0x1a)
READ = (0x56, 0xb9, 0xd0)
EXECUTED = (0x1f, 0x4f, 0xa8)
UNUSED = (0xec, 0xee, 0xf2)
MAP = (503, 80, 990, 540)  # the cells, without the legend


@pytest.fixture
def screen():
    with display() as environment:
        yield environment


def shoot(screen, *arguments, view="virtual", prefix=(), **variables):
    result = run(*prefix, VIEWER, *arguments, "--view", view, "--screenshot", "shot.png",
                 env=screen | variables)
    assert result.stderr == ""
    return Image.open("shot.png").convert("RGB")


def area_of(picture, colour, box=MAP):
    return dict(map(reversed, picture.crop(box).getcolors(1 << 24))).get(colour, 0)


def test_help_and_version_need_no_display():
    bare = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    assert "--screenshot" in run(VIEWER, "--help", env=bare).stdout
    assert run(VIEWER, "--version", env=bare).stdout.startswith("pagein-viewer 0.")
    assert "cannot open a display" in run(VIEWER, GUEST, env=bare, status=1).stderr


@pytest.mark.parametrize("arguments, words", [
    (["--colour"], "--colour"), (["--view", "sideways"], "no view 'sideways'"),
    (["a.pagein", "b.pagein"], "'b.pagein'"), (["host:99999"], "99999"),
    (["--history", "0"], "--history"), (["--compare", "b.pagein"], "needs a run to compare with"),
    (["a.pagein", "--view", "compare"], "needs --compare"), (["-", "--compare", "-"], "only one"),
])
def test_wrong_usage(arguments, words):
    message, = run(VIEWER, *arguments, status=2).stderr.splitlines()
    assert words in message


def test_a_source_that_cannot_be_opened_gets_one_message(screen, tmp_path):
    (tmp_path / "noise.pagein").write_bytes(bytes(range(256)))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        for source, words in [("missing.pagein", "No such file"), ("noise.pagein", "not a pagein"),
                              (f"127.0.0.1:{port}", str(port))]:
            result = run(VIEWER, source, "--insecure", "--screenshot", "shot.png", env=screen,
                         status=1)
            message, = result.stderr.splitlines()
            assert words in message and not (tmp_path / "shot.png").exists()
    result = run(VIEWER, "--screenshot", "nowhere/shot.png", env=screen, status=1)
    assert "cannot write nowhere/shot.png" in result.stderr


def test_each_access_covers_its_share_of_the_map(screen):
    recording = Run()
    space = recording.process()
    recording.map(space, 0x10000, 64 * PAGE, "rwx")
    for page, access in enumerate(["exec"] * 3 + ["read"] * 6 + ["write"] * 12):
        recording.event("touch", space, 0x10000 + page * PAGE, access)
    recording.save("shares.pagein")
    picture = shoot(screen, "shares.pagein")
    assert picture.size == (1280, 800)
    executed, read, written = (area_of(picture, colour) for colour in (EXECUTED, READ, WRITTEN))
    assert executed > 0 and (read, written) == (2 * executed, 4 * executed)

    with display("2560x1600") as large:
        doubled = shoot(large, "shares.pagein", GDK_SCALE="2")
    assert doubled.size == (2560, 1600)
    assert area_of(doubled, READ, [2 * edge for edge in MAP]) == 4 * read


@pytest.mark.parametrize("frame_count", [30_000, 45_000, 65_536, 90_000, 1 << 20])
def test_the_physical_map_fills_its_height(screen, frame_count):
    recording = Run(producer=pb.PRODUCER_EBPF)
    recording.note(memory_layout=pb.MemoryLayout(ranges=[
        pb.FrameRange(first_frame=0, frame_count=frame_count, zone=b"Normal")]))
    recording.event("cache-add", frame=5, file=recording.file("/data"))
    picture = shoot(screen, recording.save("frames.pagein"), view="physical")
    column = [picture.getpixel((MAP[0] + 100, y)) for y in range(MAP[1], MAP[3])]
    assert column.count(UNUSED) / len(column) > 0.75


def test_several_viewers_at_once_each_save_their_own_view(screen):
    wanted = {"virtual": (0x6a, 0x3f, 0xb0), "physical": (0x4a, 0x86, 0xe8),
              "timeline": (0xd9, 0x2b, 0x3a)}
    viewers = [subprocess.Popen([VIEWER, GUEST, "--view", view, "--screenshot", f"{view}.png"],
                                env=screen | {"GTK_THEME": "Adwaita:dark"}) for view in wanted]
    assert [viewer.wait(120) for viewer in viewers] == [0, 0, 0]
    for view, colour in wanted.items():
        picture = Image.open(f"{view}.png").convert("RGB")
        assert area_of(picture, colour) > 500, view
        assert area_of(picture, (255, 255, 255)) < 500, view


def test_a_text_file_and_a_trimmed_run_open(screen):
    assert area_of(shoot(screen, ROOT / "tests/samples/pagein.4242"), EXECUTED) > 0
    trimmed = shoot(screen, ROOT / "tests/samples/version-1-trimmed.pagein", view="code")
    assert area_of(trimmed, (0xfb, 0xe3, 0xa3), (0, 0, 1280, 100)) > 10000


def test_a_screenshot_waits_for_a_run_but_not_for_a_collector_that_has_gone(screen):
    def start_waiting():
        viewer = subprocess.Popen([VIEWER, collector.host, "--screenshot", "shot.png"],
                                  env=screen, stderr=subprocess.PIPE, text=True)
        with pytest.raises(subprocess.TimeoutExpired):
            viewer.wait(2)
        return viewer

    with Collector() as collector:
        viewer = start_waiting()
        collector.kill()
        message, = viewer.communicate(timeout=60)[1].splitlines()
        assert viewer.returncode == 1 and collector.host in message

        collector.start()
        viewer = start_waiting()
        collector.push(GUEST)
        assert viewer.communicate(timeout=60)[1] == "" and viewer.returncode == 0
        assert Image.open("shot.png").size == (1280, 800)


def namespace(stack):
    """Holds a new network namespace open, and gives its pid and the prefix that enters it."""
    holder = stack.enter_context(subprocess.Popen(
        ["unshare", "--net", "sh", "-c", "echo; read line"], stdin=subprocess.PIPE,
        stdout=subprocess.PIPE))
    holder.stdout.readline()
    return holder.pid, ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]


def test_tool_collector_and_viewer_in_three_network_namespaces(screen):
    ip = require("ip")
    trial = run("unshare", "--net", ip, "link", "add", "type", "veth", status=None)
    if trial.returncode != 0:
        lacks(f"network namespaces ({trial.stderr.strip()})")
    with ExitStack() as stack:
        (_, hub), *ends = (namespace(stack) for _ in range(3))
        for net, (pid, end) in enumerate(ends):
            run(*hub, ip, "link", "add", f"hub{net}", "type", "veth", "peer", "end", "netns", pid)
            for prefix, link, host in (hub, f"hub{net}", 1), (end, "end", 2):
                run(*prefix, ip, "address", "add", f"10.9.{net}.{host}/24", "dev", link)
                run(*prefix, ip, "link", "set", link, "up")
        collector = stack.enter_context(Collector(listen="0.0.0.0:0", prefix=hub))
        run(*ends[0][1], PAGEIN, "record", "--host", f"10.9.0.1:{collector.port}", "-o",
            "local.pagein", "--", fixture("viewer_pages"))
        remote = shoot(screen, f"10.9.1.1:{collector.port}", prefix=ends[1][1])
    assert area_of(remote, WRITTEN) > 0
    assert remote.crop(MAP).tobytes() == shoot(screen, "local.pagein").crop(MAP).tobytes()
