/* Puts the eBPF programs into the kernel, and gives access to their maps. */
#pragma once

#include "probe/ebpf/hooks.h"

typedef struct {
    ProbeMode mode;
    struct bpf_object *object;
    ProbeHooks *hooks; /* NULL once detached */
    ProbeState *state;
    ProbeFrameGroup *wanted_frames;
    size_t frame_group_count;
} ProbePrograms;

/*
 * Loads the programs, and attaches all but those for perf events. Adds new strings to
 * `limitations`. Returns NULL and sets `error` if the programs cannot run here.
 */
ProbePrograms *probe_programs_load(const ProbeRequest *request, GPtrArray *limitations,
                                   GError **error);
void probe_programs_detach(ProbePrograms *programs);
void probe_programs_free(ProbePrograms *programs);

/*
 * Maps the values of an eBPF map, for the caller to unmap. Returns NULL, with errno set, if it
 * cannot.
 */
void *probe_programs_map(const ProbePrograms *programs, const char *name, size_t size_bytes);

int probe_programs_fd(const ProbePrograms *programs, const char *name);

void probe_programs_follow(ProbePrograms *programs, pid_t pid, gboolean followed);
gboolean probe_programs_follows(const ProbePrograms *programs, pid_t pid);

/* Asks the programs to report what becomes of a frame. */
void probe_programs_want_frame(ProbePrograms *programs, uint64_t frame);
