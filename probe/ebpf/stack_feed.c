#include "probe/ebpf/stack_feed.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "lib/base/error.h"
#include "probe/ebpf/ring.h"
#include "probe/stacks/pythons.h"

#define RULES_BYTES (PROBE_RULE_SETS * sizeof(ProbeRuleSet))

struct ProbeEbpfStacks {
    uint32_t depth;
    int ring_fd;
    int pythons_fd;
    ProbeEbpfRing *ring;
    ProbePupil pupil;
};

ProbeEbpfStacks *probe_ebpf_stacks_new(const ProbePrograms *programs, const ProbeRequest *request,
                                       GError **error)
{
    ProbeEbpfStacks *stacks = g_new(ProbeEbpfStacks, 1);
    *stacks = (ProbeEbpfStacks){
        .depth = request->stack_depth,
        .ring_fd = bpf_object__find_map_fd_by_name(programs->object, "stack_ring"),
        .pythons_fd = bpf_object__find_map_fd_by_name(programs->object, "pythons"),
        .pupil = {probe_programs_map(programs, "rules", RULES_BYTES), &programs->state->code_salt}};
    if (stacks->pupil.rules)
        stacks->ring = probe_ebpf_ring_new(stacks->ring_fd, request->buffer_bytes, error);
    else
        pg_fail(error, PG_ERROR_IO, "cannot map the eBPF maps: %s", g_strerror(errno));
    if (!stacks->ring)
        g_clear_pointer(&stacks, probe_ebpf_stacks_free);
    return stacks;
}

void probe_ebpf_stacks_free(ProbeEbpfStacks *stacks)
{
    g_clear_pointer(&stacks->ring, probe_ebpf_ring_free);
    if (stacks->pupil.rules)
        munmap(stacks->pupil.rules, RULES_BYTES);
    g_free(stacks);
}

static void take_record(const void *record, void *captures)
{
    const ProbePieceRecord *piece = record;
    if (piece->head.type == PROBE_PIECE)
        probe_captures_add_piece(captures, &piece->head, piece->address, piece->bytes,
                                 sizeof piece->bytes);
    else
        probe_captures_add(captures, record);
}

static gboolean read_ring(void *stacks, ProbeCaptures *captures)
{
    return probe_ebpf_ring_read(((ProbeEbpfStacks *)stacks)->ring, take_record, captures);
}

ProbeUnwinder *probe_ebpf_stacks_unwinder(ProbeEbpfStacks *stacks, ProbeProcesses *processes)
{
    return probe_unwinder_new(processes, stacks->depth,
                              (ProbeCaptureFeed){stacks->ring_fd, read_ring, stacks, NULL, NULL},
                              stacks->pupil);
}

static void hear_of_code(void *stacks, pid_t pid, const PgProcArea *area, Elf *elf)
{
    PgPythonLayout layout;
    if (probe_python_find(area, elf, &layout))
        bpf_map_update_elem(((ProbeEbpfStacks *)stacks)->pythons_fd, &pid, &layout, BPF_ANY);
}

ProbeCodeListener probe_ebpf_stacks_listener(ProbeEbpfStacks *stacks)
{
    return (ProbeCodeListener){hear_of_code, stacks};
}
