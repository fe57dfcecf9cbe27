#include "probe/ebpf/trials.h"

#include <bpf/bpf.h>
#include <unistd.h>

#define SET(target, value)                                                                         \
    {                                                                                              \
        .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = (target), .imm = (value)                   \
    }

static const struct bpf_insn NOTHING[] = {SET(BPF_REG_0, 0), {.code = BPF_JMP | BPF_EXIT}};

static int try_program(enum bpf_prog_type type, const struct bpf_insn *code, size_t count,
                       const struct bpf_prog_load_opts *options)
{
    int fd = bpf_prog_load(type, NULL, "GPL", code, count, (struct bpf_prog_load_opts *)options);
    return fd < 0 ? -fd : close(fd);
}

int probe_try_tracepoint_program(void)
{
    return try_program(BPF_PROG_TYPE_RAW_TRACEPOINT, NOTHING, G_N_ELEMENTS(NOTHING), NULL);
}

int probe_try_function_program(int function_id)
{
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FENTRY,
                .attach_btf_id = function_id);
    return try_program(BPF_PROG_TYPE_TRACING, NOTHING, G_N_ELEMENTS(NOTHING), &options);
}

gboolean probe_try_cast(const struct btf *kernel)
{
    int function = btf__find_by_name_kind(kernel, "bpf_rdonly_cast", BTF_KIND_FUNC);
    int type = btf__find_by_name_kind(kernel, "__kernel_timespec", BTF_KIND_STRUCT);
    const struct bpf_insn code[] = {
        SET(BPF_REG_1, 0),
        SET(BPF_REG_2, type),
        {.code = BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_KFUNC_CALL, .imm = function},
        NOTHING[0],
        NOTHING[1],
    };
    return function > 0 && type > 0 &&
           try_program(BPF_PROG_TYPE_RAW_TRACEPOINT, code, G_N_ELEMENTS(code), NULL) == 0 &&
           try_program(BPF_PROG_TYPE_PERF_EVENT, code, G_N_ELEMENTS(code), NULL) == 0;
}
