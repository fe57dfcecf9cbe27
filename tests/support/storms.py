"""Turns a light recording into the one that the probe would have made with no allowance at all."""

import dataclasses

from support.format import Item, Run, pb, read

TURN_NS = 10**8
OF_PAGES = {pb.KIND_CACHE_ADD, pb.KIND_CACHE_REMOVE, pb.KIND_SWAP_OUT}


def _counted(key, count, waited_ns, time_ns):
    kind, space, tid, file, detail, access = key
    if kind == pb.KIND_NOTE:
        stall = pb.Stall.FromString(detail)
        stall.count, stall.duration_ns = count, waited_ns
        return [Item(kind, space, time_ns, note=pb.Note(stall=stall))]
    item = Item(kind, space, time_ns, tid=tid, file=file, access=access, count=count)
    if kind in OF_PAGES:
        return [dataclasses.replace(item, reason=detail)]
    return [dataclasses.replace(item, cause=detail, latency_ns=waited_ns // count),
            *[dataclasses.replace(item, kind=pb.KIND_SWAP_IN)] * (detail == pb.CAUSE_SWAP)]


def _as_storm(items):
    held, turn = {}, 0
    for item in items:
        if item.time_ns // TURN_NS != turn or item.note and item.note.HasField("process_end"):
            for key, (count, waited_ns) in held.items():
                yield from _counted(key, count, waited_ns, item.time_ns)
            held, turn = {}, item.time_ns // TURN_NS
        if item.note and item.note.HasField("stall"):
            stall = item.note.stall
            count, waited_ns = stall.count or 1, stall.duration_ns
            stall.count = stall.duration_ns = stall.file_page = 0
            key = item.kind, item.space, 0, 0, stall.SerializeToString(), 0
        elif item.is_event and not item.count:
            if item.kind == pb.KIND_SWAP_IN:
                continue
            key = (item.kind, item.space, item.tid, item.file, item.reason or item.cause,
                   item.access * (item.access == pb.ACCESS_WRITE))
            count, waited_ns = item.extra_pages + 1, item.latency_ns
        else:
            yield item
            continue
        before = held.get(key, (0, 0))
        held[key] = before[0] + count, before[1] + waited_ns


def save_as_storm(source, target):
    light = read(source)
    run = Run(step_ns=0)
    run.header.CopyFrom(light.header)
    for item in _as_storm(light.items):
        run.add_item(item)
    run.save(target)
    return target
