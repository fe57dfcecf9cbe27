/*
 * Keeps the Memory tab's report up to date with the run, the moment, and the chosen processes and
 * range. It works in the background, and only while it is active, so other tabs pay nothing for it.
 */
#pragma once

#include "viewer/data/memory/report.h"

typedef struct Reporter Reporter;

/* The callbacks of a reporter. Each is called under the session's lock. */
typedef struct {
    /* This gets each new report, or NULL. A report lasts until the next call. */
    void (*changed)(void *data, const MemoryReport *report);
    /* This is called now and then during long work, and with -1 once that is over. */
    void (*progressed)(void *data, int percent);
    void *data;
} ReporterActions;

/* Returns a new reporter, which lasts as long as the session. */
Reporter *reporter_new(Session *session, const ReporterActions *actions);

void reporter_set_active(Reporter *reporter, gboolean active);

/* Each of these sets one part of the MemoryQuestion. The session's moment decides the rest. */
void reporter_set_idle(Reporter *reporter, uint64_t idle_ns);
void reporter_set_amount(Reporter *reporter, PgAmount amount);
void reporter_set_listing(Reporter *reporter, int choice);

/* Tells whether the last report could not be made, since the run's history has lost batches. */
gboolean reporter_has_failed(const Reporter *reporter);
