"""The only way for a test to skip: it names an ability that the machine lacks."""

import ctypes
import functools
import os
import platform
import struct
import subprocess

import pytest

LACKS = "this machine lacks"
SYSTEM_CALLS = {"x86_64": {"bpf": 321, "perf_event_open": 298},
                "aarch64": {"bpf": 280, "perf_event_open": 241}}


def lacks(ability):
    """Skips the test. `ability` ends the sentence "This machine lacks ...".

    Call it only after a check of the ability itself, which does not involve the product: a crash
    of pagein must fail a test, and never skip it.
    """
    pytest.skip(f"{LACKS} {ability}")


def needs(is_there, ability):
    """A mark that skips a test unless `is_there`. See lacks()."""
    return pytest.mark.skipif(not is_there, reason=f"{LACKS} {ability}")


def lacks_package(problem):
    """Skips a test whose package is not installed, or in CI fails it."""
    if os.environ.get("CI"):
        pytest.fail(problem)
    lacks(f"a package: {problem}")


def _gives_descriptor(call, *arguments):
    """Makes a system call, and closes the descriptor that it returns."""
    words = [ctypes.c_long(word) if isinstance(word, int) else word
             for word in (SYSTEM_CALLS[platform.machine()][call], *arguments)]
    descriptor = ctypes.CDLL(None).syscall(*words)
    if descriptor >= 0:
        os.close(descriptor)
    return descriptor >= 0


@functools.cache
def may_load_ebpf():
    """Whether the kernel has BTF, and loads a tracing program of ours that only returns 0."""
    prog_load, raw_tracepoint, move, leave = 5, 17, 0xb7, 0x95
    code = ctypes.create_string_buffer(struct.pack("B7xB7x", move, leave))
    licence = ctypes.create_string_buffer(b"GPL")
    request = struct.pack("IIQQ", raw_tracepoint, 2, ctypes.addressof(code),
                          ctypes.addressof(licence))
    return (os.path.exists("/sys/kernel/btf/vmlinux") and
            _gives_descriptor("bpf", prog_load, request, len(request)))


@functools.cache
def may_use_perf_events():
    """Whether this process may count its own page faults in user space."""
    software, page_faults, exclude_kernel_and_hypervisor = 1, 2, 0x60
    event = struct.pack("IIQ24xQ16x", software, 64, page_faults, exclude_kernel_and_hypervisor)
    return _gives_descriptor("perf_event_open", event, 0, -1, -1, 0)


def needs_ebpf():
    """Skips the test unless may_load_ebpf()."""
    if not may_load_ebpf():
        lacks("the right to load eBPF programs into a kernel with BTF")


def needs_perf_events():
    """Skips the test unless may_use_perf_events()."""
    if not may_use_perf_events():
        lacks("the right to use perf events (kernel.perf_event_paranoid)")


def needs_root(purpose):
    """Skips the test unless this user is root. `purpose` goes on from "root's rights, to"."""
    if os.geteuid() != 0:
        lacks(f"root's rights, to {purpose}")


def _succeeds(*command):
    return subprocess.run(command, capture_output=True).returncode == 0


def needs_namespaces():
    """Skips the test unless this user may make pid and mount namespaces."""
    if not _succeeds("unshare", "--pid", "--fork", "--mount", "true"):
        lacks("the right to make pid and mount namespaces")


def needs_real_time():
    """Skips the test unless a thread may take a real-time priority, as the probe's catcher does."""
    if not _succeeds("chrt", "--fifo", "1", "true"):
        lacks("the right to a real-time priority")
