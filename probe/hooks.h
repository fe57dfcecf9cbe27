/* Which eBPF program goes where, and what a recording lacks when the kernel has no such place. */
#pragma once

#include <bpf/libbpf.h>

#include "bpf/shared.h"
#include "recorder.h"

typedef struct ProbeHooks ProbeHooks;

/*
 * Chooses the programs of `object` that this kernel can take, before it is loaded. Sets `*mode`,
 * if that is PROBE_MODE_AUTO, and adds new strings to `limitations`.
 */
ProbeHooks *probe_hooks_choose(struct bpf_object *object, const struct btf *btf, ProbeMode *mode,
                               GPtrArray *limitations, GError **error);

gboolean probe_hooks_attach(ProbeHooks *hooks, ProbeState *state, GError **error);

/* Detaches. */
void probe_hooks_free(ProbeHooks *hooks);
