"""Boots one of Debian's kernels under QEMU, and runs shell commands in it as root.

    with Guest("6.12", tmp_path, programs=[fixture("pager")]) as guest:
        guest.run(f"mkswap {SWAP_DEVICE} && swapon {SWAP_DEVICE}")
        text = guest.run("pager pageout")
        guest.fetch("/disk/run.pagein", tmp_path / "run.pagein")

The guest has busybox, the given programs in /bin, an ext4 file system at /disk, cgroup2 at
/sys/fs/cgroup and no network but the port that it is given. It is emulated, so its timings mean
nothing. Transparent huge pages need about 768 MiB.
"""

import base64
import contextlib
import lzma
import os
import re
import select
import shutil
import signal
import struct
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from support.abilities import lacks_package
from support.debian import unpacked
from support.programs import BUILD, PAGEIN, require, run

KERNELS = ["6.1", "6.12"]  # those of Debian 12
NEWEST = "newest"  # whichever kernel NEWEST_SUITE has today
NEWEST_SUITE = "trixie-backports"
# Each meta-package depends on the current build of its series.
META_PACKAGES = {"6.1": "linux-image-cloud-amd64", "6.12": "linux-image-6.12-cloud-amd64",
                 NEWEST: "linux-image-cloud-amd64"}

SWAP_DEVICE = "/dev/nvme0n1p2"
FORWARDED = "10.0.2.100:7246"  # where the guest finds the host's `port`

MIB = 1 << 20
EXCHANGE_MIB = DISK_MIB = 256
ROOT_MIB = 2048
# An emulated timer that a busy host has delayed would fail the kernel's check of it.
BOOT_OPTIONS = "console=ttyS0 quiet panic=-1 mitigations=off no_timer_check"
NETWORK_MODULES = ["virtio_pci", "virtio_net"]

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin HOME=/root
export ASAN_OPTIONS=exitcode=86:quarantine_size_mb=2:malloc_context_size=4 UBSAN_OPTIONS=exitcode=86
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
for module in /modules/*.ko; do insmod "$module"; done
ip link set lo up
if [ -e /sys/class/net/eth0 ]; then ip address add 10.0.2.15/24 dev eth0; ip link set eth0 up; fi
until [ -b /dev/nvme0n1p3 ]; do sleep 0.1; done
mount -t ext4 /dev/nvme0n1p3 /disk
"""
# The loop has a process of its own, since busybox's `read` forgets what it has read so far when a
# child ends, and every orphan is a child of process 1.
SERVE = """exec </dev/ttyS1 >/dev/ttyS1
stty raw -echo
echo ready
(while read -r script; do
    echo "$script" | base64 -d >/tmp/.script
    sh -e /tmp/.script </dev/null >/tmp/.out 2>/tmp/.err
    echo "$? $(base64 -w0 /tmp/.out) $(base64 -w0 /tmp/.err)"
    rm /tmp/.script /tmp/.out /tmp/.err
done)
exit
"""
SERVE_UNIT = """[Service]
Environment=HOME=/root
ExecStart=/bin/sh /serve
"""


def kernel_folder(version):
    """The files of a kernel's packages."""
    series = r"\d+" if version == NEWEST else re.escape(version)

    def choose(depends):
        def parts_of(package, kinds):
            return [name for name in depends(package)
                    if re.match(rf"linux-({kinds})-{series}\.", name)]

        images = parts_of(META_PACKAGES[version], "image")
        if not images:
            lacks_package(f"apt knows no {META_PACKAGES[version]} for Linux {version}; "
                          "try apt-get update")
        # Since 6.19, the image's package only depends on those that hold the files.
        return parts_of(images[0], "binary|modules") or images

    return unpacked(f"kernels/{version}", choose, NEWEST_SUITE if version == NEWEST else None)


def _add_module(name, kernel, folder):
    """Numbers the modules so that each follows those it needs. One that is built in has no file."""
    pattern = re.sub("[-_]", "[-_]", name)
    path = next(kernel.rglob(f"{pattern}.ko*"), None)
    if not path or list(folder.glob(f"*.{pattern}.ko")):
        return
    content = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    for needed in filter(None, re.search(rb"\0depends=([^\0]*)", content)[1].decode().split(",")):
        _add_module(needed, kernel, folder)
    (folder / f"{len(list(folder.iterdir())):02}.{name}.ko").write_bytes(content)


def libraries_of(program):
    return re.findall(r"(/\S+) \(0x", run("ldd", program, status=None).stdout)


def _add_program(program, root, folder="bin"):
    (root / folder).mkdir(parents=True, exist_ok=True)
    shutil.copy(program, root / folder)
    if program == PAGEIN:
        _add_program(BUILD / "libexec/pagein/pagein", root, "libexec/pagein")
    for library in libraries_of(program):
        copy = root / library.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, copy)


def _make_initramfs(path, kernel, programs, files, modules):
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        root = Path(scratch)
        root.chmod(0o755)
        for name in "bin", "dev", "disk", "etc", "modules", "proc", "root", "sys", "tmp":
            (root / name).mkdir()
        (root / "tmp").chmod(0o1777)
        (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\nuser:x:1000:1000::/:/bin/sh\n")
        (root / "init").write_text(INIT + SERVE)
        (root / "init").chmod(0o755)
        for program in [require("busybox"), *programs]:
            _add_program(program, root)
        for place, source in files.items():
            (root / place.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, root / place.lstrip("/"))
        for module in modules:
            _add_module(module, kernel, root / "modules")
        names = "".join(f"{name.relative_to(root)}\n" for name in sorted(root.rglob("*")))
        run(require("cpio"), "--create", "--format=newc", "--owner=0:0", "-O", path, input=names,
            cwd=root)


def _serve_under_systemd(root):
    (root / "serve").write_text(SERVE)
    units = root / "etc/systemd/system"
    (units / "serve.service").write_text(SERVE_UNIT)
    (units / "multi-user.target.wants/serve.service").symlink_to("../serve.service")


def _make_disk(path, swap_mib, root):
    """Three partitions: one to hand files to the host, one for swap, and /disk or the root."""
    disk_mib = ROOT_MIB if root else DISK_MIB
    table, start_mib = b"", 1
    for size_mib in EXCHANGE_MIB, swap_mib, disk_mib:
        table += struct.pack("<4xB3xII", 0x83, start_mib * MIB // 512, size_mib * MIB // 512)
        start_mib += size_mib
    with open(path, "wb") as disk:
        disk.write(bytes(446) + table.ljust(64, b"\0") + b"\x55\xaa")
        disk.truncate(start_mib * MIB)
    run(require("mkfs.ext4"), "-q", "-F", "-b", 4096, *(["-d", root] if root else []),
        "-E", f"offset={(start_mib - disk_mib) * MIB}", path, f"{disk_mib}M")


class Guest:
    """`files` maps paths in the guest to files of the host. `port` is on the host's loopback.

    With `root`, a folder that holds a Debian system, the guest boots that, under its systemd. With
    `disk`, a folder, /disk is larger and starts with a copy of what that folder holds.
    """

    def __init__(self, version, folder, programs=(), files=None, modules=(), memory_mib=256,
                 swap_mib=512, cpu_count=2, port=None, kernel_options="", root=None,
                 has_two_nodes=False, disk=None, reads_per_second=0):
        qemu = require("qemu-system-x86_64")
        kernel = kernel_folder(version)
        self.version = version
        self._folder = Path(tempfile.mkdtemp(prefix="guest-", dir=folder))
        self._pending = b""
        if root:
            _serve_under_systemd(root)
            kernel_options += " root=/dev/nvme0n1p3 rw rootwait init=/lib/systemd/systemd"
        else:
            _make_initramfs(self._folder / "initramfs", kernel, programs, files or {},
                            [*modules, *(NETWORK_MODULES if port else [])])
        _make_disk(self._folder / "disk", swap_mib, root or disk)
        network = ["-netdev", f"user,id=net,restrict=on,guestfwd=tcp:{FORWARDED}-"
                              f"cmd:{require('busybox')} nc 127.0.0.1 {port}",
                   "-device", "virtio-net-pci,netdev=net,romfile="] if port else []
        nodes = [word for node in range(2 * has_two_nodes) for word in (
            "-object", f"memory-backend-ram,id=m{node},size={memory_mib // 2}M",
            "-numa", f"node,cpus={node},memdev=m{node}")]
        # With a thread for each CPU, QEMU may run a stale breakpoint from code that the kernel has
        # finished patching, as it does to attach a probe, and the guest panics.
        self._qemu = subprocess.Popen(
            [qemu, "-accel", "tcg,thread=single", "-nodefaults", "-display", "none", "-no-reboot",
             "-m", str(memory_mib),
             "-smp", f"{cpu_count},sockets={cpu_count}" if nodes else str(cpu_count), *nodes,
             "-kernel", next(kernel.rglob("vmlinuz*")),
             *([] if root else ["-initrd", "initramfs"]),
             "-append", f"{BOOT_OPTIONS} {kernel_options}",
             "-serial", "file:console", "-serial", "stdio",
             "-drive", "file=disk,format=raw,if=none,id=disk,cache=unsafe,"
                       f"throttling.iops-read={reads_per_second}",
             "-device", "nvme,drive=disk,serial=disk", *network],
            cwd=self._folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        try:
            while not self._read_line("the boot", 300).endswith(b"ready"):
                pass
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._qemu.kill()
        self._qemu.communicate()
        (self._folder / "disk").unlink()
        (self._folder / "initramfs").unlink(missing_ok=True)

    def console(self):
        """What the kernel has printed."""
        return (self._folder / "console").read_text(errors="replace")

    @contextlib.contextmanager
    def held_up(self):
        """Keeps stopping the guest's CPUs for 2 ms while its clock goes on, as a busy host does."""
        is_over = threading.Event()

        def keep_stopping():
            while not is_over.wait(0.001):
                self._qemu.send_signal(signal.SIGSTOP)
                time.sleep(0.002)
                self._qemu.send_signal(signal.SIGCONT)

        thread = threading.Thread(target=keep_stopping)
        thread.start()
        try:
            yield
        finally:
            is_over.set()
            thread.join()

    def _read_line(self, what, timeout):
        deadline = time.monotonic() + timeout
        while b"\n" not in self._pending:
            ready = select.select([self._qemu.stdout], [], [], max(0, deadline - time.monotonic()))
            assert ready[0], f"timed out waiting for {what}\n{self.console()}"
            more = os.read(self._qemu.stdout.fileno(), 1 << 16)
            assert more, f"the guest stopped during {what}\n{self.console()}"
            self._pending += more
        line, self._pending = self._pending.split(b"\n", 1)
        return line

    def attempt(self, script, timeout=300):
        """Runs a script under `sh -e`. Large output is slow: write it to a file and fetch that."""
        self._qemu.stdin.write(base64.b64encode(script.encode()) + b"\n")
        self._qemu.stdin.flush()
        status, *texts = self._read_line(script, timeout).split(b" ")
        return subprocess.CompletedProcess(
            script, int(status), *(base64.b64decode(t).decode(errors="replace") for t in texts))

    def run(self, script, timeout=300):
        """The output of a script, which must succeed."""
        result = self.attempt(script, timeout)
        assert result.returncode == 0, f"{result.stdout}{result.stderr}{self.console()}"
        return result.stdout

    def fetch(self, source, target):
        """Copies a file out of the guest, and returns `target`."""
        self.run(f"dd if={source} of=/dev/nvme0n1p1 bs=1M conv=fsync")
        size = int(self.run(f"stat -c %s {source}"))
        with open(self._folder / "disk", "rb") as disk:
            disk.seek(MIB)
            Path(target).write_bytes(disk.read(size))
        return Path(target)
