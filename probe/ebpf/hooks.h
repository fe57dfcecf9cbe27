/* Which eBPF program goes where, and what a recording lacks when the kernel has no such place. */
#pragma once

#include <bpf/libbpf.h>

#include "probe/ebpf/bpf/shared.h"
#include "probe/recorder.h"

typedef struct ProbeHooks ProbeHooks;

/*
 * Chooses the programs of `object` that this kernel can take. Call it before `object` is loaded.
 * Sets `*mode`, if that is PROBE_MODE_AUTO, and adds new strings to `limitations`. Returns NULL and
 * sets `error` if the kernel lacks a hook that the mode cannot do without.
 */
ProbeHooks *probe_hooks_choose(struct bpf_object *object, const struct btf *btf,
                               const ProbeRequest *request, ProbeMode *mode, GPtrArray *limitations,
                               GError **error);

/* Fills in those of the settings that follow from the chosen hooks. */
void probe_hooks_configure(const ProbeHooks *hooks, ProbeSettings *settings);

/* Returns the facts that a recording made with the chosen programs holds. */
PgFacts probe_hooks_facts(const ProbeHooks *hooks);

gboolean probe_hooks_attach(ProbeHooks *hooks, ProbeState *state, GError **error);

/*
 * Adds to `targets` the static name of each place at which the kernel has newly failed to run our
 * program. A miss is believed once two checks in a row have found it. Returns FALSE if one is still
 * waiting for its second check.
 */
gboolean probe_hooks_check_misses(ProbeHooks *hooks, GPtrArray *targets);

/* Detaches the programs, and frees `hooks`. */
void probe_hooks_free(ProbeHooks *hooks);
