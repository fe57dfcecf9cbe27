#include "probe/ebpf/gates.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#define INSTRUCTION(kind, target, source, offset, value)                                           \
    {                                                                                              \
        .code = (kind), .dst_reg = (target), .src_reg = (source), .off = (offset), .imm = (value)  \
    }
#define COMPUTE(operation, target, value)                                                          \
    INSTRUCTION(BPF_ALU64 | (operation) | BPF_K, target, 0, 0, value)
#define COMBINE(operation, target, source)                                                         \
    INSTRUCTION(BPF_ALU64 | (operation) | BPF_X, target, source, 0, 0)
#define LOAD_MAP(target, what, fd, offset)                                                         \
    INSTRUCTION(BPF_LD | BPF_DW | BPF_IMM, target, what, 0, fd), INSTRUCTION(0, 0, 0, 0, offset)
#define CALL(helper) INSTRUCTION(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_##helper)

/* Threads with neighbouring ids get their bytes in different cache lines. */
#define LINE_SHIFT 6
#define LINE_COUNT_SHIFT 16
G_STATIC_ASSERT(1u << (LINE_SHIFT + LINE_COUNT_SHIFT) == PROBE_PID_LIMIT);

struct ProbeGates {
    GArray *fds; /* int: each gate's program, and then its attachment */
    int first_fd;
    const uint64_t *detour_count;
    int64_t misses_before; /* the misses from the time when only some gates were attached */
};

static int jump_table_of(const ProbeGatesRequest *request)
{
    g_autofree char *name = g_strconcat(bpf_program__name(request->program), "_jump", NULL);
    return bpf_object__find_map_fd_by_name(request->object, name);
}

/*
 * Gates are numbered down to 0 in the order in which they run, and each leaves its number in its
 * thread's byte of `last_gates`. A gate that finds a higher number there is therefore not the first
 * to run. A first gate that is not the highest counts a detour.
 */
static int load_gate(const ProbeGatesRequest *request, int number)
{
    int last_gates = bpf_object__find_map_fd_by_name(request->object, "last_gates");
    int state = bpf_object__find_map_fd_by_name(request->object, ".data.state");
    int counter = offsetof(ProbeState, detour_counts) + request->counter * sizeof(uint64_t);
    const struct bpf_insn choose[] = {
        COMBINE(BPF_MOV, BPF_REG_6, BPF_REG_1),
        CALL(get_current_pid_tgid),
        COMPUTE(BPF_AND, BPF_REG_0, PROBE_PID_LIMIT - 1),
        COMBINE(BPF_MOV, BPF_REG_1, BPF_REG_0),
        COMPUTE(BPF_LSH, BPF_REG_0, LINE_SHIFT),
        COMPUTE(BPF_RSH, BPF_REG_1, LINE_COUNT_SHIFT),
        COMBINE(BPF_OR, BPF_REG_0, BPF_REG_1),
        COMPUTE(BPF_AND, BPF_REG_0, PROBE_PID_LIMIT - 1),
        LOAD_MAP(BPF_REG_1, BPF_PSEUDO_MAP_VALUE, last_gates, 0),
        COMBINE(BPF_ADD, BPF_REG_1, BPF_REG_0),
        INSTRUCTION(BPF_LDX | BPF_MEM | BPF_B, BPF_REG_2, BPF_REG_1, 0, 0),
        INSTRUCTION(BPF_ST | BPF_MEM | BPF_B, BPF_REG_1, 0, 0, number),
        COMPUTE(BPF_MOV, BPF_REG_0, 0),
        INSTRUCTION(BPF_JMP | BPF_JLE | BPF_K, BPF_REG_2, 0, 1, number),
        INSTRUCTION(BPF_JMP | BPF_EXIT, 0, 0, 0, 0),
    };
    const struct bpf_insn count_detour[] = {
        LOAD_MAP(BPF_REG_1, BPF_PSEUDO_MAP_VALUE, state, counter),
        COMPUTE(BPF_MOV, BPF_REG_2, 1),
        INSTRUCTION(BPF_STX | BPF_ATOMIC | BPF_DW, BPF_REG_1, BPF_REG_2, 0, BPF_ADD),
    };
    const struct bpf_insn jump[] = {
        COMBINE(BPF_MOV, BPF_REG_1, BPF_REG_6),
        LOAD_MAP(BPF_REG_2, BPF_PSEUDO_MAP_FD, jump_table_of(request), 0),
        COMPUTE(BPF_MOV, BPF_REG_3, 0),
        CALL(tail_call),
        COMPUTE(BPF_MOV, BPF_REG_0, 0),
        INSTRUCTION(BPF_JMP | BPF_EXIT, 0, 0, 0, 0),
    };
    g_autoptr(GArray) code = g_array_new(FALSE, FALSE, sizeof(struct bpf_insn));
    g_array_append_vals(code, choose, G_N_ELEMENTS(choose));
    if (number != (int)request->count - 1)
        g_array_append_vals(code, count_detour, G_N_ELEMENTS(count_detour));
    g_array_append_vals(code, jump, G_N_ELEMENTS(jump));
    LIBBPF_OPTS(bpf_prog_load_opts, options, .attach_btf_id = request->function_id,
                .expected_attach_type = bpf_program__expected_attach_type(request->program));
    return bpf_prog_load(bpf_program__type(request->program), "pagein_gate", "GPL",
                         (struct bpf_insn *)code->data, code->len, &options);
}

static gboolean keep(ProbeGates *gates, int fd)
{
    if (fd >= 0)
        g_array_append_val(gates->fds, fd);
    return fd >= 0;
}

static gboolean attach_all(ProbeGates *gates, const ProbeGatesRequest *request)
{
    int program_fd = bpf_program__fd(request->program);
    if (bpf_map_update_elem(jump_table_of(request), &(uint32_t){0}, &program_fd, BPF_ANY) != 0)
        return FALSE;
    for (guint i = 0; i < request->count; i++) {
        /* A tracepoint runs its oldest program first, and a function its newest. */
        guint number = request->tracepoint ? request->count - 1 - i : i;
        int fd = load_gate(request, (int)number);
        if (!keep(gates, fd) || !keep(gates, bpf_raw_tracepoint_open(request->tracepoint, fd)))
            return FALSE;
        if (number == request->count - 1)
            gates->first_fd = fd;
    }
    return TRUE;
}

/* Each skip of the first gate is a miss, unless a detour made up for it. */
static int64_t count_misses(const ProbeGates *gates)
{
    uint64_t detour_count = __atomic_load_n(gates->detour_count, __ATOMIC_ACQUIRE);
    return (int64_t)(probe_program_count_skips(gates->first_fd) - detour_count);
}

ProbeGates *probe_gates_attach(const ProbeGatesRequest *request)
{
    ProbeGates *gates = g_new0(ProbeGates, 1);
    gates->fds = g_array_new(FALSE, FALSE, sizeof(int));
    gates->detour_count = &request->state->detour_counts[request->counter];
    if (!attach_all(gates, request)) {
        int cause = errno;
        probe_gates_free(gates);
        errno = cause;
        return NULL;
    }
    gates->misses_before = count_misses(gates);
    return gates;
}

void probe_gates_free(ProbeGates *gates)
{
    /*
     * Close the newest first: a tracepoint that loses its first program before the others waits for
     * a grace period.
     */
    for (guint i = gates->fds->len; i-- > 0;)
        close(g_array_index(gates->fds, int, i));
    g_array_unref(gates->fds);
    g_free(gates);
}

uint64_t probe_gates_count_misses(const ProbeGates *gates)
{
    int64_t count = count_misses(gates) - gates->misses_before;
    return MAX(count, 0);
}

uint64_t probe_program_count_skips(int program_fd)
{
    struct bpf_prog_info info = {0};
    uint32_t size_bytes = sizeof info;
    bpf_obj_get_info_by_fd(program_fd, &info, &size_bytes);
    return info.recursion_misses;
}
