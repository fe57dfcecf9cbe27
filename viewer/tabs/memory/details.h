/*
 * The lower part of the Memory tab: one amount of memory as a flame graph or a list of owners, or
 * else a cgroup's bill. A function's source takes its place while it is open.
 */
#pragma once

#include <gtk/gtk.h>

#include "viewer/data/memory/reporter.h"

typedef struct MemoryDetails MemoryDetails;

/* Returns new details, which ask `reporter` for the amount and the source that the user chooses. */
MemoryDetails *memory_details_new(Session *session, Reporter *reporter);
GtkWidget *memory_details_widget(const MemoryDetails *details);
GtkWidget *memory_details_search(const MemoryDetails *details);

/* Shows a report, or nothing for NULL. It is borrowed until the next call. */
void memory_details_set(MemoryDetails *details, const MemoryReport *report);
