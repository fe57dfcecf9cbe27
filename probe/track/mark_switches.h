/*
 * A program that was built with pagein.h sends marks only while a switch in its memory is on. A
 * command turns it on as it starts. For any other process, the probe writes to the switch.
 */
#pragma once

#include "probe/track/processes.h"

/*
 * Turns on the switches of the binary `elf`, if they lie in this one of its mappings. Returns TRUE
 * if the binary was running already, with a switch off.
 */
gboolean probe_mark_switches_find(ProbeProcess *process, const PgMapping *mapping, Elf *elf);

/* Turns on, in a forked child, any of its parent's switches that were still off at the fork. */
void probe_mark_switches_inherit(ProbeProcess *child, const ProbeProcess *parent);

/* Takes back what the probe wrote. Call it when a process that goes on is no longer recorded. */
void probe_mark_switches_release(ProbeProcess *process);

/*
 * Asks each program that this process or a descendant runs from now on to send its marks, from its
 * first instruction. It makes explicit the policy for hardware memory errors that Linux has by
 * default. Unlike a variable or a limit, that outlasts `env -i` and `su`, and programs do not show
 * it. It suits PgChildPlan.prepare.
 */
void probe_mark_switches_ask_descendants(const void *data);
