/* The curve of limits: how many pages would have come back under each limit of memory. */
#pragma once

#include <gtk/gtk.h>

#include "viewer/data/memory/report.h"

typedef struct LimitChart LimitChart;

LimitChart *limit_chart_new(void);
GtkWidget *limit_chart_widget(const LimitChart *chart);

/*
 * Shows a report's curve, or why it has none. It shows nothing for NULL. The report is borrowed
 * until the next call.
 */
void limit_chart_set(LimitChart *chart, const MemoryReport *report);
