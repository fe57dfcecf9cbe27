#include "lib/report/memory/memory_pictures.h"

#include "lib/report/memory/story.h"
#include "lib/report/pictures.h"

typedef struct {
    PgAmount amount;
    const char *title;
    const char *meaning;
} Choice;

static const Choice CHOICES[] = {
    {PG_AMOUNT_RESIDENT, "Resident", "what was resident"},
    {PG_AMOUNT_COLD, "Cold", "what was cold"},
    {PG_AMOUNT_PINNED, "Pinned", "the pages that a few surviving blocks kept resident"},
    {PG_AMOUNT_FREED, "Freed", "what had been freed but was still resident"},
    {PG_AMOUNT_COPIED, "Copied", "the pages that writes copied after a fork"},
};

static const char *name_moment(const PgMemoryAnswer *answer)
{
    return answer->at == PG_AT_PEAK ? "peak" : answer->at == PG_AT_END ? "end" : "--at";
}

static void put_history(PgDocument *document, const PgMemoryAnswer *answer)
{
    g_autoptr(PgTimeline) owners = pg_history_timeline(answer->history, PG_PICTURE_SERIES);
    if (!owners->step_count)
        return;
    PgTimelinePicture picture = {
        .heading = "Owners over time",
        .note = PG_PHRASE("Each step is {} long, and a shared page counts once. Small or brief "
                          "changes do not show, so the top may lie below the peak. The legend "
                          "gives the most that each owner had in any step.",
                          pg_time(owners->step_ns)),
        .by_program = owners,
        .titles = {[PG_LEVEL_HELD_BYTES] = "Resident memory by owner"},
        .origin_ns = answer->model->header->start_time_ns,
        .origin_wall_ns =
            pg_model_shows_dates(answer->model) ? answer->model->header->start_wall_ns : 0,
        .moment = name_moment(answer),
        .moment_ns = answer->census->time_ns};
    pg_put_timeline(document, &picture);
}

/* Returns the census from which to draw an amount, or NULL if there is too little to draw. */
static const PgCensus *choose_census(const PgMemoryAnswer *answer, PgAmount amount)
{
    gboolean is_waste = amount == PG_AMOUNT_PINNED || amount == PG_AMOUNT_FREED;
    const PgCensus *census = is_waste && answer->waste && pg_amount_matters(answer->waste, amount)
                                 ? answer->waste
                                 : answer->census;
    if (amount == PG_AMOUNT_FREED || amount == PG_AMOUNT_COPIED)
        return pg_amount_matters(census, amount) ? census : NULL;
    return census->knows[amount] && census->bytes[amount] ? census : NULL;
}

/* Returns a new text that says how to read the tree of one amount. */
static char *explain(const PgMemoryAnswer *answer, const PgCensus *census, const Choice *choice)
{
    PgValue moment = pg_moment(answer->model, census->time_ns);
    PgValue when = choice->amount != PG_AMOUNT_COPIED ? PG_PHRASE(" at {}", moment)
                   : answer->at == PG_AT_CHOSEN       ? PG_PHRASE(", up to {}", moment)
                                                      : pg_text(", in all");
    return pg_value_text(
        PG_PHRASE("Each frame stands under its caller. Its width is its share of {}{}{}. Click one "
                  "to zoom in.",
                  pg_text(choice->meaning), when,
                  pg_if(choice->amount == PG_AMOUNT_COLD,
                        PG_PHRASE(", after {} without an access", pg_time(census->idle_ns)))));
}

static void put_flame(PgDocument *document, const PgMemoryAnswer *answer)
{
    g_autoptr(GPtrArray) roots = g_ptr_array_new_with_free_func((GDestroyNotify)pg_flame_free);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    PgFlameTree trees[G_N_ELEMENTS(CHOICES)];
    for (const Choice *choice = CHOICES; choice < CHOICES + G_N_ELEMENTS(CHOICES); choice++) {
        const PgCensus *census = choose_census(answer, choice->amount);
        if (!census)
            continue;
        guint index = roots->len;
        g_ptr_array_add(roots, pg_flame_of_census(census, choice->amount));
        char *note = explain(answer, census, choice);
        char *title = g_strconcat(choice->title,
                                  census == answer->census                    ? ""
                                  : census->time_ns > answer->census->time_ns ? " (later)"
                                                                              : " (earlier)",
                                  NULL);
        g_ptr_array_add(texts, note);
        g_ptr_array_add(texts, title);
        trees[index] = (PgFlameTree){roots->pdata[index], pg_text(note),
                                     pg_amount_name(choice->amount), title};
    }
    if (roots->len)
        pg_put_flame(document, "Flame graph of owners", trees, roots->len, PG_WEIGHS_BYTES);
}

void pg_put_owner_pictures(PgDocument *document, const PgMemoryAnswer *answer)
{
    if (!pg_document_has_pictures(document) || !answer->peak.resident_bytes)
        return;
    if (answer->history)
        put_history(document, answer);
    put_flame(document, answer);
}

void pg_put_limit_picture(PgDocument *document, const PgMemoryAnswer *answer)
{
    if (pg_document_has_pictures(document) && pg_curve_predicts(answer->curve))
        pg_put_limit_curve(document, answer->curve);
}
