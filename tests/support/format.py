"""Reads and writes frames, batches and recordings, sharing only the schema with the product.

    run = Run(command=[b"demo"])
    space = run.process(pid=7, command=["demo"])
    run.map(space, 0x1000, 0x4000, file=run.file("/bin/demo"))
    run.event("touch", space, 0x1008, access="write")
    run.save("demo.pagein")
    assert [item.address for item in read("demo.pagein").events] == [0x1008]
"""

import dataclasses
import importlib.util
import os
import struct
import subprocess
import tempfile
import zlib
from pathlib import Path

import zstandard

MAGIC = b"\x89pagein\n"
FILE_HEAD = MAGIC + struct.pack("<I", 1)
MARKER = b"\xb7pgf"
FRAME_HEAD = struct.Struct("<4sII")
PAGE = 4096
WORD = 1 << 64
BATCH_ITEMS = 1 << 15


def _compile_schema():
    schema = Path(__file__).resolve().parents[2] / "proto/pagein.proto"
    with tempfile.TemporaryDirectory(prefix="pagein-schema-") as folder:
        subprocess.run(["protoc", f"--python_out={folder}", f"-I{schema.parent}", schema],
                       check=True)
        spec = importlib.util.spec_from_file_location("pagein_pb2", f"{folder}/pagein_pb2.py")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    return module


pb = _compile_schema()


def enum(prefix, value):
    """enum("KIND", "swap-in") is KIND_SWAP_IN. A number stays as it is."""
    if isinstance(value, int):
        return value
    return getattr(pb, f"{prefix}_{value.upper().replace('-', '_')}")


def file_head(header):
    """The bytes before the first frame, whose version depends on the run."""
    return MAGIC + struct.pack("<I", 2 if header.required_facts else 1)


# ---- Frames ----

def wrap(message):
    """The frame around any bytes."""
    return FRAME_HEAD.pack(MARKER, len(message), zlib.crc32(message)) + message


def frame(**body):
    """An encoded frame: frame(batch=batch), frame(ping=pb.Ping())."""
    return wrap(pb.Frame(**body).SerializeToString())


def read_frame(stream):
    """The next pb.Frame of a file object, such as a socket's makefile("rb"); None at its end."""
    head = stream.read(FRAME_HEAD.size)
    if not head:
        return None
    marker, length, checksum = FRAME_HEAD.unpack(head)
    message = stream.read(length)
    assert (marker, length, checksum) == (MARKER, len(message), zlib.crc32(message))
    return pb.Frame.FromString(message)


# ---- Batches ----

@dataclasses.dataclass
class Item:
    """A page event, a block (`address` and `lengths`) or a note."""
    kind: int
    space: int = 0
    time_ns: int = 0
    access: int = 0
    tid: int = 0
    address: int = 0
    ip: int = 0
    instructions: int = 0
    stack: int = 0
    extra_pages: int = 0
    frame: int = 0
    old_frame: int = 0
    swap_device: int = 0
    swap_slot: int = 0
    file: int = 0
    file_page: int = 0
    latency_ns: int = 0
    reason: int = 0
    cause: int = 0
    neighbour_pages: int = 0
    count: int = 0
    lengths: bytes = b""
    note: object = None

    @property
    def is_event(self):
        return self.kind >= pb.KIND_TOUCH


# Each column's field of Item, and whether it is delta-coded.
_ITEM_COLUMNS = {"kinds": ("kind", False), "times_ns": ("time_ns", True), "spaces": ("space", True)}
_EVENT_COLUMNS = {
    "accesses": ("access", False), "tids": ("tid", True), "ips": ("ip", True),
    "instructions": ("instructions", True), "stacks": ("stack", True),
    "extra_pages": ("extra_pages", False), "frames": ("frame", True),
    "old_frames": ("old_frame", True), "swap_devices": ("swap_device", False),
    "swap_slots": ("swap_slot", True), "files": ("file", True), "file_pages": ("file_page", True),
    "latencies_ns": ("latency_ns", False), "reasons": ("reason", False),
    "causes": ("cause", False), "neighbour_pages": ("neighbour_pages", False),
    "counts": ("count", False),
}


def _put(column, values, delta=False):
    if delta:
        values = [value - before for value, before in zip(values, [0] + values)]
    if any(values):
        column.extend((value + WORD // 2) % WORD - WORD // 2 for value in values)


def _get(column, count, delta=False):
    assert len(column) in (0, count)
    value = 0
    for entry in column or [0] * count:
        value = (entry + (value if delta else 0)) % WORD
        yield value


def body_of(items):
    """The pb.BatchBody that holds these items."""
    body = pb.BatchBody()
    events = [item for item in items if item.is_event]
    for rows, columns in (items, _ITEM_COLUMNS), (events, _EVENT_COLUMNS):
        for name, (field, delta) in columns.items():
            _put(getattr(body, name), [getattr(row, field) for row in rows], delta)
    body.kinds[:] = [item.kind for item in items]
    _put(body.address_highs, [event.address // 4096 for event in events], delta=True)
    _put(body.address_lows, [event.address % 4096 for event in events])

    blocks = [item for item in items if item.kind == pb.KIND_BLOCK]
    ends = [0] + [block.address + sum(block.lengths) for block in blocks]
    _put(body.block_addresses, [block.address - end for block, end in zip(blocks, ends)])
    _put(body.block_sizes, [len(block.lengths) for block in blocks])
    body.instruction_lengths = b"".join(block.lengths for block in blocks)
    body.notes.extend(item.note for item in items if item.kind == pb.KIND_NOTE)
    return body


def compress(plain):
    return zstandard.ZstdCompressor().compress(plain)


def pack(items):
    """The `body` of a Batch or a Checkpoint."""
    return compress(body_of(items).SerializeToString())


def unpack(packed):
    """The items in the `body` of a Batch or a Checkpoint."""
    body = pb.BatchBody.FromString(zstandard.ZstdDecompressor().decompress(packed))
    items = [Item(kind) for kind in body.kinds]
    events = [item for item in items if item.is_event]
    for rows, columns in (items, _ITEM_COLUMNS), (events, _EVENT_COLUMNS):
        for name, (field, delta) in columns.items():
            for row, value in zip(rows, _get(getattr(body, name), len(rows), delta)):
                setattr(row, field, value)
    for event, high, low in zip(events, _get(body.address_highs, len(events), delta=True),
                                _get(body.address_lows, len(events))):
        event.address = high * 4096 + low

    blocks = [item for item in items if item.kind == pb.KIND_BLOCK]
    lengths, used, end = body.instruction_lengths, 0, 0
    for block, gap, size in zip(blocks, _get(body.block_addresses, len(blocks)), body.block_sizes):
        block.address, block.lengths = (end + gap) % WORD, lengths[used:used + size]
        used, end = used + size, block.address + sum(block.lengths)
    for item, note in zip([item for item in items if item.kind == pb.KIND_NOTE], body.notes,
                          strict=True):
        item.note = note
    return items


def batch_of(items, number=1, events_before=0):
    return pb.Batch(number=number, events_before=events_before,
                    event_count=sum(item.is_event for item in items),
                    first_time_ns=items[0].time_ns, last_time_ns=items[-1].time_ns,
                    lost_count=sum(item.note.loss.count for item in items if item.note) % WORD,
                    body=pack(items))


# ---- Reading a recording ----

class Recording:
    """An intact run: its `header`, `batches`, `checkpoints`, `end` (or None), `items`, `events`."""

    def __init__(self, frames):
        def bodies(name):
            return [getattr(each, name) for each in self.frames if each.HasField(name)]

        self.frames = list(frames)
        self.header = bodies("header")[0]
        self.batches = bodies("batch")
        self.checkpoints = bodies("checkpoint")
        self.end = next(iter(bodies("end")), None)
        self.items = [item for batch in self.batches for item in unpack(batch.body)]
        self.events = [item for item in self.items if item.is_event]

    def notes(self, name):
        """The messages of one kind of note: notes("symbol")."""
        return [getattr(item.note, name) for item in self.items
                if item.note and item.note.HasField(name)]


def read(path):
    with open(path, "rb") as stream:
        head = stream.read(len(FILE_HEAD))
        recording = Recording(iter(lambda: read_frame(stream), None))
    assert head == file_head(recording.header)
    return recording


# ---- Building a run ----

def _protection(text):
    return text if isinstance(text, int) else sum({"r": 1, "w": 2, "x": 4}[c] for c in text)


class Run:
    """Keyword arguments are the fields of the schema's messages, or of Item for an event.

    Each item comes `step_ns` after the one before; set `time_ns` to jump.
    """

    def __init__(self, step_ns=1000, **header):
        self.header = pb.RunHeader(**{
            "id": os.urandom(16), "producer": pb.PRODUCER_VALGRIND, "host": b"example",
            "architecture": b"x86_64", "page_size": PAGE, "start_time_ns": 10**9,
            "start_wall_ns": 1_700_000_000 * 10**9, **header})
        self.step_ns = step_ns
        self.time_ns = self.header.start_time_ns
        self.batches = []
        self.event_count = 0  # in `batches`
        self._items = []
        self._last_ids = {"space": 0, "file": 0, "stack": 0}

    def _new_id(self, subject):
        self._last_ids[subject] += 1
        return self._last_ids[subject]

    def add(self, kind, space=0, **fields):
        self.add_item(Item(enum("KIND", kind), space, self.time_ns + self.step_ns, **fields))

    def add_item(self, item):
        self.time_ns = item.time_ns
        self._items.append(item)
        if len(self._items) == BATCH_ITEMS:
            self.flush()

    def note(self, space=0, **body):
        """Any note: note(space, forget=pb.Range(start=0x1000, size_bytes=4096))."""
        self.add("note", space, note=pb.Note(**body))

    def process(self, pid=100, command=("demo",), **fields):
        """Starts an address space, and returns its id."""
        space = self._new_id("space")
        self.note(space, process_start=pb.ProcessStart(
            pid=pid, command=map(os.fsencode, command), **{"word_bits": 64, **fields}))
        return space

    def fork(self, parent_space, pid, **fields):
        return self.process(pid, parent_space=parent_space, origin=pb.ORIGIN_FORK, inherits=True,
                            **fields)

    def exit(self, space, status=0, ending="exit", **fields):
        self.note(space, process_end=pb.ProcessEnd(ending=enum("ENDING", ending), status=status,
                                                   **fields))

    def file(self, path, segments=(), **fields):
        """Returns its id. A segment is (address, offset, file_size, memory_size, "rx")."""
        file = self._new_id("file")
        self.note(file=pb.File(id=file, path=os.fsencode(path), **fields, segments=[
            pb.Segment(address=address, offset=offset, file_size=file_size,
                       memory_size=memory_size, protection=_protection(protection))
            for address, offset, file_size, memory_size, protection in segments]))
        return file

    def symbol(self, file, name, address, size_bytes, kind="function"):
        """Names addresses only in a file that has segments."""
        self.note(symbol=pb.Symbol(file=file, kind=enum("SYMBOL_KIND", kind), address=address,
                                   size_bytes=size_bytes, name=os.fsencode(name)))

    def map(self, space, start, size_bytes, protection="rw", file=0, kind=None, **fields):
        kind = enum("MAPPING_KIND", kind or ("file" if file else "anon"))
        self.note(space, map=pb.Mapping(start=start, size_bytes=size_bytes, kind=kind, file=file,
                                        protection=_protection(protection), **fields))

    def unmap(self, space, start, size_bytes):
        self.note(space, unmap=pb.Range(start=start, size_bytes=size_bytes))

    def stack(self, *ips):
        """Returns its id."""
        stack = self._new_id("stack")
        self.note(stack=pb.Stack(id=stack, ips=ips))
        return stack

    def event(self, kind, space=0, address=0, access=0, reason=0, **fields):
        self.add(kind, space, address=address, access=enum("ACCESS", access),
                 reason=enum("REASON", reason), **fields)

    def block(self, space, address, lengths):
        self.add("block", space, address=address, lengths=bytes(lengths))

    def mark(self, space, name, **fields):
        self.note(space, mark=pb.Mark(name=os.fsencode(name), **fields))

    def loss(self, count, cause):
        self.note(loss=pb.Loss(count=count, cause=os.fsencode(cause)))

    def flush(self):
        """Ends the batch, unless it is empty."""
        if self._items:
            self.batches.append(batch_of(self._items, len(self.batches) + 1, self.event_count))
            self.event_count += self.batches[-1].event_count
            self._items = []

    def frames(self, end=True):
        """The encoded header, batches and end."""
        self.flush()
        frames = [frame(header=self.header)] + [frame(batch=batch) for batch in self.batches]
        if end:
            frames.append(frame(end=pb.RunEnd(batch_count=len(self.batches),
                                              event_count=self.event_count, time_ns=self.time_ns)))
        return frames

    def encode(self, end=True):
        return file_head(self.header) + b"".join(self.frames(end))

    def save(self, path, end=True):
        Path(path).write_bytes(self.encode(end))
        return Path(path)
