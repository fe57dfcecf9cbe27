"""`pagein huge` with the pool and in each mode of transparent huge pages, on Debian's kernels."""

import json

import pytest

from support.guest import KERNELS, NEWEST, Guest
from support.huge import HUGE, MIB, THP, big_text, heaps, measurements
from support.programs import BUILD, PAGEIN, require

TOTAL = 96 * MIB
LIBRARY = "libexec/pagein/huge/{}/libpagein-huge.so"
SHAPES = [f"{program} {where} {steps}" for program in ("heaps64", "heaps32") for where, steps in [
    ("", f"fill {TOTAL} 2000"), ("", f"fill {TOTAL} {3 * MIB}"), ("", f"grow {TOTAL} {4 * MIB}"),
    ("", f"fill {8 * MIB} 2000"), ("thread", f"fill {TOTAL} {MIB}"),
    ("thread", f"fill {TOTAL} {9 * MIB}")]]


@pytest.fixture(scope="module", params=[*KERNELS, NEWEST])
def booted(request, tmp_path_factory):
    files = {f"/{LIBRARY.format(platform)}": BUILD / LIBRARY.format(platform)
             for platform in ("x86_64", "i686")}
    files |= {"/bin/heaps64": heaps(64), "/bin/heaps32": heaps(32), "/bin/code": big_text("-pie")}
    with Guest(request.param, tmp_path_factory.mktemp("guest"), memory_mib=1024, files=files,
               programs=[PAGEIN, heaps(32), require("dash")]) as guest:
        guest.run(f"echo 3600000 >{THP}/khugepaged/scan_sleep_millisecs")
        yield guest


@pytest.fixture
def guest(booted):
    booted.run(f"echo madvise >{THP}/enabled; sysctl -qw vm.nr_hugepages=0")
    return booted


def as_user(guest, command):
    result = guest.attempt(f"su user -c 'ASAN_OPTIONS=detect_leaks=0 pagein huge {command}'")
    assert result.returncode == 0, result.stderr
    return result


def measure_shapes(guest, options=""):
    script = "; ".join(f"{shape} measure" for shape in SHAPES)
    result = as_user(guest, f'run {options} dash -c "{script}"')
    assert result.stderr == ""
    return dict(zip(SHAPES, measurements(result.stdout), strict=True))


@pytest.mark.parametrize("mode", ["madvise", "always"])
def test_each_mode_covers_the_heap_without_root(guest, mode):
    guest.run(f"echo {mode} >{THP}/enabled")
    assert {shape: memory for shape, memory in measure_shapes(guest).items()
            if memory.anonymous - memory.transparent > MIB // 2} == {}


def test_mode_never_is_named(guest):
    guest.run(f"echo never >{THP}/enabled")
    result = as_user(guest, f"run heaps64 fill {8 * MIB} 2000 measure")
    assert "switched off" in result.stderr and f"sudo tee {THP}/enabled" in result.stderr
    assert measurements(result.stdout)[0].share == 0


def test_the_pool_covers_the_heap_and_the_code(guest):
    guest.run(f"echo never >{THP}/enabled; sysctl -qw vm.nr_hugepages=200")
    assert {shape: memory for shape, memory in measure_shapes(guest, "--hugetlb").items()
            if memory.anonymous - memory.pool > MIB // 2} == {}
    result = as_user(guest, f"run --hugetlb heaps64 fill {TOTAL} {8 * MIB} free 0 0 measure")
    assert measurements(result.stdout)[0].pool < 16 * MIB
    plain, with_text = (
        measurements(as_user(guest, f"run --hugetlb {option} code code measure").stdout)
        for option in ("", "--text"))
    assert with_text[0].pool - plain[0].pool >= 3 * HUGE


def test_an_empty_pool_and_one_that_runs_out_are_named(guest):
    result = as_user(guest, f"run --hugetlb heaps64 fill {TOTAL} {MIB} measure")
    assert "the pool of huge pages is empty" in result.stderr
    assert measurements(result.stdout)[0].transparent >= TOTAL
    guest.run("sysctl -qw vm.nr_hugepages=16")
    result = as_user(guest, f"run --hugetlb heaps64 fill {TOTAL} {MIB} measure")
    assert "the pool may have run out" in result.stderr
    assert 0 < measurements(result.stdout)[0].pool <= 16 * HUGE


def test_a_cgroups_limit_on_the_pool_kills_nothing(guest):
    result = guest.attempt(f"""sysctl -qw vm.nr_hugepages=100; cd /sys/fs/cgroup
        echo +hugetlb >cgroup.subtree_control; mkdir -p tight/inner
        echo {8 * HUGE} >tight/hugetlb.2MB.max; echo 0 >tight/inner/cgroup.procs
        pagein huge run --hugetlb heaps64 fill {TOTAL} {MIB} measure""")
    assert result.returncode == 0 and "a cgroup allows only 16.0 MiB" in result.stderr
    assert measurements(result.stdout)[0].transparent >= TOTAL


def test_a_forked_child_survives_a_pool_that_has_run_out(guest):
    guest.run("sysctl -qw vm.nr_hugepages=12")
    result = as_user(guest, f"run --hugetlb heaps64 fill {16 * MIB} 2000 fork free 0 0 measure")
    assert len(measurements(result.stdout)) == 1


def test_a_setuid_program_is_named_and_still_runs(guest):
    guest.run("cp /bin/heaps64 /disk/mighty; chmod u+s /disk/mighty")
    result = as_user(guest, f"run /disk/mighty fill {8 * MIB} {MIB} measure")
    assert "/disk/mighty: is setuid" in result.stderr
    assert measurements(result.stdout)[0].share == 0


def test_show_tells_the_pages_apart_with_or_without_root(guest):
    guest.run("sysctl -qw vm.nr_hugepages=8")
    as_root, as_owner, pooled = map(json.loads, guest.run(f"""
        cd /tmp; rm -f hold out*; mkfifo hold; exec 3<>hold
        su user -c 'exec pagein huge run heaps64 fill 1 {40 * MIB} split 3 0 measure wait' \
            <hold >out 3<&- & split=$!
        GLIBC_TUNABLES=glibc.malloc.hugetlb=2 heaps64 measure wait <hold >out2 3<&- & pooled=$!
        until [ -s out ] && [ -s out2 ]; do sleep 0.2; done
        pagein huge show --json $split; echo ====
        su user -c "pagein huge show --json $split"; echo ====
        pagein huge show --json $pooled
        exec 3<&-; wait""").split("===="))

    def large_runs(shown):
        return [(row["page_bytes"], row["huge_bytes"] // HUGE) for row in shown["runs"]
                if row["mapping"] == "[anon]" and row["resident_bytes"] >= HUGE]
    exact = [(HUGE, 3), (4096, 0), (HUGE, 16)]
    assert large_runs(as_root) == exact
    assert large_runs(as_owner) == ([(None, 19)] if guest.version == "6.1" else exact)
    assert [row["page_bytes"] for row in pooled["runs"] if row["pool"] and row["heap"]] == [HUGE]
