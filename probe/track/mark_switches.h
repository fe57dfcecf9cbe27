/*
 * A program that was built with pagein.h sends marks only while a switch in its memory is on. The
 * environment turns it on for a command. For any other process, the probe writes to the switch.
 */
#pragma once

#include "probe/track/processes.h"

/* Turns on the switches of the binary `elf`, if they lie in this one of its mappings. */
void probe_mark_switches_find(ProbeProcess *process, const PgMapping *mapping, Elf *elf);

/* Turns on, in a forked child, any of its parent's switches that were still off at the fork. */
void probe_mark_switches_inherit(ProbeProcess *child, const ProbeProcess *parent);

/* Takes back what the probe wrote. Call it when a process that goes on is no longer recorded. */
void probe_mark_switches_release(ProbeProcess *process);
