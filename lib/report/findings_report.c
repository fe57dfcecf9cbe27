#include "lib/report/findings_report.h"

#include "lib/report/figures.h"

#define SHOWN_FRAMES 8

static void put_sentences(PgDocument *document, const char *key, const GPtrArray *sentences,
                          PgProse kind)
{
    pg_put_list(document, key);
    for (guint i = 0; i < sentences->len; i++) {
        pg_put(document, NULL, NULL, pg_text(sentences->pdata[i]));
        pg_put_prose(document, kind, pg_text(sentences->pdata[i]));
    }
    pg_put_end(document);
}

static void put_parties(PgDocument *document, const PgFinding *finding)
{
    pg_put_list(document, "victims");
    for (guint i = 0; i < finding->victims->len; i++) {
        const PgVictim *victim = &g_array_index(finding->victims, PgVictim, i);
        pg_put_row(document);
        pg_put(document, "pid", NULL, pg_nonzero(pg_id(victim->pid)));
        pg_put(document, "name", NULL, pg_text(victim->name));
        pg_put(document, "cgroup", NULL, pg_text(victim->cgroup));
        pg_put(document, "waited_ns", NULL, pg_if(finding->knows_wait, pg_time(victim->waited_ns)));
    }
    pg_put_end(document);
    if (!finding->has_culprit) {
        pg_put(document, "culprit", NULL, pg_text(NULL));
        return;
    }
    pg_put_object(document, "culprit");
    pg_put(document, "pid", NULL, pg_nonzero(pg_id(finding->culprit.pid)));
    pg_put(document, "name", NULL, pg_text(finding->culprit.name));
    pg_put(document, "cgroup", NULL, pg_text(finding->culprit.cgroup));
    pg_put(document, "file", NULL, pg_text(finding->culprit.file));
    pg_put_end(document);
}

static void put_grown_stack(PgDocument *document, const PgGrownStack *stack)
{
    const PgStackFrame *first = stack->depth ? stack->frames[0] : &(PgStackFrame){0};
    pg_put(document, "size_bytes", "Held", pg_size(stack->size_bytes));
    pg_put(document, "pid", "PID", pg_nonzero(pg_id(stack->pid)));
    pg_put(document, "name", "Process", pg_text(stack->name));
    pg_put(document, NULL, "Function", pg_name(pg_or(pg_text(first->function), "???")));
    pg_put_frame_place(document, first);
    uint32_t end = document->is_for_people ? MIN(stack->depth, SHOWN_FRAMES) : stack->depth;
    pg_put_frames(document, stack->frames, document->is_for_people, end);
    if (end == stack->depth)
        return;
    pg_put_list(document, NULL);
    pg_put_row(document);
    pg_put(document, NULL, "Function",
           PG_PHRASE("  ({})", pg_count_of(stack->depth - end, "more caller")));
    pg_put_end(document);
}

/* People have the owners in a sentence of the evidence. */
static void put_owners(PgDocument *document, const GArray *owners)
{
    PG_PUT_TABLE (document, .key = "owners") {
        for (guint i = 0; i < owners->len; i++) {
            const PgKilledOwner *owner = &g_array_index(owners, PgKilledOwner, i);
            pg_put_row(document);
            pg_put(document, "resident_bytes", NULL, pg_size(owner->stack.size_bytes));
            pg_put(document, "kind", NULL, pg_text(owner->kind));
            pg_put(document, "label", NULL, pg_text(owner->label));
            pg_put(document, "pid", NULL, pg_nonzero(pg_id(owner->stack.pid)));
            pg_put(document, "process", NULL, pg_text(owner->stack.name));
            pg_put_frames(document, owner->stack.frames, 0, owner->stack.depth);
        }
    }
}

static void put_finding(PgDocument *document, const PgFinding *finding, guint number)
{
    PgValue waited = pg_if(finding->knows_wait, pg_time(finding->waited_ns));
    /* What a kill costs is the process, and not the time that the process had waited. */
    gboolean shows_wait = waited.is_known && finding->kind != PG_FINDING_OOM_KILL;
    pg_put_object(document, NULL);
    pg_put_card(document, number, pg_text(pg_finding_kind_title(finding->kind)),
                pg_if(shows_wait, PG_PHRASE("{} waited", waited)));
    pg_put(document, "kind", NULL, pg_text(pg_finding_kind_name(finding->kind)));
    pg_put(document, "text", NULL, pg_text(finding->text));
    pg_put(document, "advice", NULL, pg_text(finding->advice));
    pg_put(document, "from_ns", NULL, pg_time(finding->from_ns));
    pg_put(document, "until_ns", NULL, pg_time(finding->until_ns));
    pg_put(document, "waited_ns", NULL, waited);
    put_parties(document, finding);
    pg_put_prose(document, PG_PROSE_ANSWER, pg_text(finding->text));
    put_sentences(document, "evidence", finding->evidence, PG_PROSE_POINT);
    PG_PUT_TABLE (document, .key = "stacks", .indent = 2) {
        for (guint i = 0; i < finding->stacks->len; i++) {
            pg_put_row(document);
            put_grown_stack(document, &g_array_index(finding->stacks, PgGrownStack, i));
        }
    }
    if (!document->is_for_people)
        put_owners(document, finding->owners);
    pg_put_prose(document, PG_PROSE_ADVICE, pg_text(finding->advice));
    put_sentences(document, "commands", finding->commands, PG_PROSE_COMMAND);
    pg_put(document, "saving_ns", NULL, pg_nonzero(pg_time(finding->saving_ns)));
    pg_put_card_end(document);
    pg_put_end(document);
}

void pg_put_findings(PgDocument *document, const PgFindings *findings, guint max_cards)
{
    guint all_count = findings->list->len;
    guint count = document->is_for_people && max_cards ? MIN(all_count, max_cards) : all_count;
    pg_put_list(document, "findings");
    for (guint i = 0; i < count; i++)
        put_finding(document, findings->list->pdata[i], i + 1);
    pg_put_end(document);
    if (count < all_count)
        pg_put_paragraph(document, PG_PHRASE("These are the first {} of {} findings; see all with "
                                             "--by finding.",
                                             pg_count(count), pg_count(all_count)));
}

void pg_put_waiting(PgDocument *document, const PgFindings *findings)
{
    if (document->is_for_people && !findings->is_judged)
        return;
    pg_put_object(document, "waiting");
    pg_put(document, "waited_ns", NULL, pg_if(findings->is_judged, pg_time(findings->waited_ns)));
    pg_put(document, "unexplained_ns", NULL,
           pg_if(findings->is_judged, pg_time(findings->unexplained_ns)));
    pg_put(document, "pressure_some_ns", NULL,
           pg_if(findings->knows_pressure, pg_time(findings->pressure_some_ns)));
    pg_put(document, "pressure_full_ns", NULL,
           pg_if(findings->knows_pressure, pg_time(findings->pressure_full_ns)));
    pg_put(document, "verdict", NULL, pg_text(findings->verdict));
    pg_put_prose(document, PG_PROSE_ANSWER, pg_text(findings->verdict));
    put_sentences(document, "remarks", findings->remarks, PG_PROSE_REMARK);
    pg_put_end(document);
}
