#include "probe/ebpf/loader.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "probe/ebpf/file_keys.h"
#include "probe/ebpf/trials.h"
#include "probe/track/machine.h"

#define STACK_WAKE_SHARE 16
#define FRAMES_PER_GIGABYTE (UINT64_C(1) << (30 - PROBE_PAGE_SHIFT))

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "programs_start: .incbin \"" PROBE_PROGRAMS "\"\n"
        "programs_end:\n"
        ".popsection");
extern const char programs_start[], programs_end[];

/* libbpf's warnings go to the debug log, as they mislead: it blames `ulimit -l` for any refusal. */
static int log_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
    G_GNUC_PRINTF(2, 0);
static int log_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
    if (level == LIBBPF_WARN)
        g_logv("libbpf", G_LOG_LEVEL_DEBUG, format, arguments);
    return 0;
}

static gboolean check_allowed(GError **error)
{
#ifndef __x86_64__
    return pg_fail(error, PG_ERROR_IO, "the eBPF programs read the page tables of x86-64 only");
#endif
    int cause = probe_try_tracepoint_program();
    if (!cause)
        return TRUE;
    return pg_fail(error, PG_ERROR_IO, "the kernel refuses eBPF (%s); %s", g_strerror(cause),
                   geteuid() != 0 ? "run as root, or with CAP_BPF and CAP_PERFMON"
                                  : "it needs CAP_BPF and CAP_PERFMON outside any user namespace, "
                                    "and a kernel with CONFIG_BPF_EVENTS");
}

static gboolean find_cgroup(const char *folder, uint64_t *id, GError **error)
{
    struct statfs system;
    struct stat status;
    if (statfs(folder, &system) != 0 || stat(folder, &status) != 0)
        return pg_fail(error, PG_ERROR_IO, "cannot read %s: %s", folder, g_strerror(errno));
    if (system.f_type != CGROUP2_SUPER_MAGIC || !S_ISDIR(status.st_mode))
        return pg_fail(error, PG_ERROR_IO,
                       "%s is not a cgroup; give a folder of the cgroup2 file system, such as "
                       "/sys/fs/cgroup/system.slice",
                       folder);
    *id = status.st_ino;
    return TRUE;
}

/* Loading takes time, so a run does without the programs and the map of an add-on that it lacks. */
static void leave_out(struct bpf_object *object, const char *prefix, const char *map)
{
    for (struct bpf_program *program = NULL; (program = bpf_object__next_program(object, program));)
        if (g_str_has_prefix(bpf_program__name(program), prefix))
            bpf_program__set_autoload(program, false);
    bpf_map__set_autocreate(bpf_object__find_map_by_name(object, map), false);
}

/* The programs mention these maps, but only in code that the settings rule out. */
static void shrink_maps(struct bpf_object *object, const char *const *names)
{
    for (; *names; names++)
        bpf_map__set_max_entries(bpf_object__find_map_by_name(object, *names), 1);
}

static gboolean configure(ProbePrograms *programs, const ProbeRequest *request, uint64_t cgroup_id,
                          struct btf *kernel, GPtrArray *limitations, GError **error)
{
    ProbeSettings settings = {
        .files = request->files,
        .cgroup_id = cgroup_id,
        .scope = request->target == PROBE_TARGET_MACHINE  ? PROBE_SCOPE_ALL
                 : request->target == PROBE_TARGET_CGROUP ? PROBE_SCOPE_CGROUP
                                                          : PROBE_SCOPE_TREE,
        .stack_depth = request->stack_depth,
        .stack_wake_bytes = request->buffer_bytes / STACK_WAKE_SHARE,
        .in_pid_namespace = !pg_procfs_shows_all(),
        .own_pid = getpid(),
        .hooks_functions = programs->mode == PROBE_MODE_FENTRY,
        .may_follow_heaps = request->follows_heap,
        .is_light = request->is_light,
        .hides_paths = request->hides_paths,
        .can_cast = probe_try_cast(kernel),
    };
    probe_hooks_configure(programs->hooks, &settings);
    probe_file_keys_configure(&settings, kernel);
    if (settings.in_pid_namespace && settings.scope != PROBE_SCOPE_TREE)
        g_ptr_array_add(limitations,
                        g_strdup("Processes outside the probe's pid namespace are missing."));

    uint64_t frame_limit = probe_machine_frame_limit();
    if (!frame_limit)
        return pg_fail(error, PG_ERROR_IO, "cannot read /proc/zoneinfo; eBPF needs /proc mounted");
    gboolean wants_every_frame = request->is_light && request->target == PROBE_TARGET_MACHINE;
    programs->frame_group_count = wants_every_frame ? 1 : frame_limit / PROBE_FRAME_GROUP + 1;
    struct bpf_object *object = programs->object;
    bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata.settings"), &settings,
                               sizeof settings);
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "ring"), request->buffer_bytes);
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "wanted_frames"),
                             programs->frame_group_count);
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "stack_ring"),
                             request->stack_depth ? request->buffer_bytes : (size_t)getpagesize());
    static const char *const stack_maps[] = {"rules", "stack_drafts", "pythons", "sent_codes",
                                             NULL};
    if (!request->stack_depth)
        shrink_maps(object, stack_maps);
    if (!request->files)
        leave_out(object, "file_call_", "working_folders");
    if (!request->sample_interval_ns)
        leave_out(object, "sample_", "sample_slice");
    if (request->target != PROBE_TARGET_CGROUP || request->is_light)
        leave_out(object, "bill_", "bill_walk");
    static const char *const light_maps[] = {"count_slots", "count_shelves", "count_signatures",
                                             NULL};
    static const char *const full_maps[] = {"faults", "range_searches", "drafts", NULL};
    shrink_maps(object, request->is_light ? full_maps : light_maps);
    return TRUE;
}

void *probe_programs_map(const ProbePrograms *programs, const char *name, size_t size_bytes)
{
    void *values = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                        bpf_object__find_map_fd_by_name(programs->object, name), 0);
    return values == MAP_FAILED ? NULL : values;
}

static size_t wanted_frames_bytes(const ProbePrograms *programs)
{
    return programs->frame_group_count * sizeof(ProbeFrameGroup);
}

static gboolean load(ProbePrograms *programs, GError **error)
{
    int result = bpf_object__load(programs->object);
    if (result == -ENOMEM)
        return pg_fail(error, PG_ERROR_IO, "no memory for the eBPF maps; try a smaller --buffer");
    if (result != 0)
        return pg_fail(error, PG_ERROR_IO,
                       "the kernel rejects the eBPF programs (%s); they need Linux 6.1 or later, "
                       "not locked down. G_MESSAGES_DEBUG=libbpf shows the details",
                       g_strerror(-result));
    programs->state = probe_programs_map(programs, ".data.state", sizeof(ProbeState));
    programs->wanted_frames =
        probe_programs_map(programs, "wanted_frames", wanted_frames_bytes(programs));
    if (!programs->state || !programs->wanted_frames)
        return pg_fail(error, PG_ERROR_IO, "cannot map the eBPF maps: %s", g_strerror(errno));
    return TRUE;
}

/* See probe/ebpf/bpf/calibrate.h. */
static gboolean calibrate(const ProbePrograms *programs, GError **error)
{
    int fd = memfd_create("pagein-calibration", MFD_CLOEXEC);
    volatile uint64_t *page =
        fd < 0 || ftruncate(fd, getpagesize()) != 0
            ? MAP_FAILED
            : mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    gboolean found = FALSE;
    if (page != MAP_FAILED) {
        madvise((void *)page, getpagesize(), MADV_NOHUGEPAGE);
        uint64_t word = (uint64_t)g_random_int() << 32 | g_random_int() | 1;
        uint64_t last = programs->frame_group_count * PROBE_FRAME_GROUP / FRAMES_PER_GIGABYTE;
        for (uint64_t guess = 0; !found && guess <= last; guess++) {
            *page = word;
            uint64_t arguments[] = {(uint64_t)page, word, fd, guess};
            LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments,
                        .ctx_size_in = sizeof arguments);
            found = bpf_prog_test_run_opts(probe_programs_fd(programs, "calibrate"), &run) == 0 &&
                    run.retval;
        }
        munmap((void *)page, getpagesize());
    }
    if (fd >= 0)
        close(fd);
    return found || pg_fail(error, PG_ERROR_IO,
                            "cannot find the page tables in this kernel's memory; "
                            "--mode perf records a command's faults without them");
}

static gboolean set_up(ProbePrograms *programs, const ProbeRequest *request, GPtrArray *limitations,
                       GError **error)
{
    uint64_t cgroup_id = 0;
    if (request->target == PROBE_TARGET_CGROUP && !find_cgroup(request->cgroup, &cgroup_id, error))
        return FALSE;
    programs->object = bpf_object__open_mem(programs_start, programs_end - programs_start, NULL);
    if (!programs->object)
        return pg_fail(error, PG_ERROR_IO, "cannot open the eBPF programs: %s", g_strerror(errno));
    struct btf *kernel = btf__load_vmlinux_btf();
    if (!kernel)
        return pg_fail(error, PG_ERROR_IO,
                       "cannot read the kernel's types in /sys/kernel/btf/vmlinux; eBPF needs /sys "
                       "mounted, and a kernel with CONFIG_DEBUG_INFO_BTF");
    programs->hooks =
        probe_hooks_choose(programs->object, kernel, request, &programs->mode, limitations, error);
    gboolean is_ready =
        programs->hooks && configure(programs, request, cgroup_id, kernel, limitations, error);
    btf__free(kernel);
    return is_ready && load(programs, error) && calibrate(programs, error) &&
           probe_hooks_attach(programs->hooks, programs->state, error);
}

ProbePrograms *probe_programs_load(const ProbeRequest *request, GPtrArray *limitations,
                                   GError **error)
{
    libbpf_set_print(log_libbpf);
    if (!check_allowed(error))
        return NULL;
    ProbePrograms *programs = g_new0(ProbePrograms, 1);
    programs->mode = request->mode;
    if (!set_up(programs, request, limitations, error))
        g_clear_pointer(&programs, probe_programs_free);
    return programs;
}

void probe_programs_detach(ProbePrograms *programs)
{
    g_clear_pointer(&programs->hooks, probe_hooks_free);
}

void probe_programs_free(ProbePrograms *programs)
{
    probe_programs_detach(programs);
    if (programs->state)
        munmap(programs->state, sizeof *programs->state);
    if (programs->wanted_frames)
        munmap(programs->wanted_frames, wanted_frames_bytes(programs));
    bpf_object__close(programs->object);
    g_free(programs);
}

int probe_programs_fd(const ProbePrograms *programs, const char *name)
{
    return bpf_program__fd(bpf_object__find_program_by_name(programs->object, name));
}

void probe_programs_follow(ProbePrograms *programs, pid_t pid, gboolean followed)
{
    uint64_t *word = &programs->state->followed[pid % PROBE_PID_LIMIT / 64];
    if (followed)
        __atomic_fetch_or(word, UINT64_C(1) << pid % 64, __ATOMIC_RELAXED);
    else
        __atomic_fetch_and(word, ~(UINT64_C(1) << pid % 64), __ATOMIC_RELAXED);
}

gboolean probe_programs_follows(const ProbePrograms *programs, pid_t pid)
{
    const uint64_t *word = &programs->state->followed[pid % PROBE_PID_LIMIT / 64];
    return __atomic_load_n(word, __ATOMIC_RELAXED) >> pid % 64 & 1;
}

void probe_programs_want_frame(ProbePrograms *programs, uint64_t frame)
{
    if (frame / PROBE_FRAME_GROUP >= programs->frame_group_count)
        return;
    uint64_t *word = (uint64_t *)programs->wanted_frames + frame / 64;
    if (!(*word >> frame % 64 & 1))
        __atomic_fetch_or(word, UINT64_C(1) << frame % 64, __ATOMIC_RELAXED);
}
