/* Puts a run's findings into a document. docs/reference/reports.md lists their fields. */
#pragma once

#include "lib/analysis/findings/findings.h"
#include "lib/report/document.h"

/* Puts the list `findings`. People see a card for each of the first `max_cards`, or for all. */
void pg_put_findings(PgDocument *document, const PgFindings *findings, guint max_cards);

/*
 * Puts the object `waiting`. For a run that is judged, people see the verdict, if there are no
 * findings, and then the remarks.
 */
void pg_put_waiting(PgDocument *document, const PgFindings *findings);
