/* The largest owners over time. A click chooses a moment, and a drag chooses a range. */
#pragma once

#include <gtk/gtk.h>

#include "viewer/data/memory/report.h"

typedef struct OwnerChart OwnerChart;

OwnerChart *owner_chart_new(Session *session);

/* The caller packs both of these widgets. */
GtkWidget *owner_chart_widget(const OwnerChart *chart);
GtkWidget *owner_chart_legend(const OwnerChart *chart);

/* Shows a report, or nothing for NULL. It is borrowed until the next call. */
void owner_chart_set(OwnerChart *chart, const MemoryReport *report);
