/* Names an interpreter's frames, and finds their places among the native ones. */
#pragma once

#include "probe/stacks/captures.h"
#include "probe/track/files.h"

typedef struct ProbeScripts ProbeScripts;

/*
 * Returns a new table of code objects, which borrows its arguments. When it outgrows
 * `generation_bytes` it changes `*code_salt`, so that the kernel sends those that are still in use
 * again.
 */
ProbeScripts *probe_scripts_new(ProbeCaptures *captures, ProbeFiles *files, uint64_t *code_salt,
                                size_t generation_bytes);
void probe_scripts_free(ProbeScripts *scripts);

/* Lets go of the files of the scripts. Each gets a new one when it is next in a stack. */
void probe_scripts_forget_files(ProbeScripts *scripts);

/* The addresses that one native frame takes on the stack. It is empty if they are not known. */
typedef struct {
    uint64_t start;
    uint64_t end;
} ProbeExtent;

/*
 * Gives `stack` those frames of `record` whose loops it holds, and puts them in `frames`. `extents`
 * has an entry for each of the stack's addresses. If the record had no room for all of a loop's
 * frames, the stack is made to end at that loop.
 */
void probe_scripts_weave(ProbeScripts *scripts, const ProbeStackRecord *record,
                         const ProbeExtent *extents, PgStack *stack,
                         PgScriptFrame frames[PROBE_MAX_FRAMES]);
