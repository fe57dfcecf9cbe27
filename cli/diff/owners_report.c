#include "cli/diff/owners_report.h"

#include "cli/diff/report.h"
#include "lib/analysis/diff/owner_diff.h"
#include "lib/report/memory/story.h"
#include "lib/report/sheet.h"

/* A change of less than this part of the higher peak is not worth a sentence. */
#define NOTABLE_FRACTION 100
#define MAX_NAME_CHARACTERS 60

static PgValue growth_of(const PgOwnerChange *change)
{
    return pg_growth(pg_size(change->bytes_before), pg_size(change->bytes_after));
}

static gboolean is_of_other_program(const PgOwnerChange *change, const PgCensus *census)
{
    return change->program && g_strcmp0(change->program, census->program) != 0;
}

/* Returns a new clause on the owner that has changed most in one direction, or NULL for none. */
static char *describe_extreme(const GPtrArray *changes, char sign, uint64_t least_bytes,
                              const PgCensus *census)
{
    for (guint i = 0; i < changes->len; i++) {
        const PgOwnerChange *change = changes->pdata[i];
        PgValue growth = growth_of(change);
        if (growth.sign != sign || growth.number < least_bytes)
            continue;
        g_autofree char *label = pg_value_text(pg_text(change->label));
        g_autofree char *name = pg_text_shorten(label, MAX_NAME_CHARACTERS);
        PgValue program = PG_PHRASE(" in {}", pg_text(change->program));
        return pg_value_text(
            PG_PHRASE("{}{}{} {} most, by {}", pg_text(pg_owner_prefix(change->owner)),
                      pg_text(name), pg_if(is_of_other_program(change, census), program),
                      pg_text(sign == '+' ? "grew" : "shrank"), pg_size(growth.number)));
    }
    return NULL;
}

static void put_sentence(PgDocument *document, const GPtrArray *changes, const PgCensus *before,
                         const PgCensus *after)
{
    uint64_t least_bytes =
        MAX(before->bytes[PG_AMOUNT_RESIDENT], after->bytes[PG_AMOUNT_RESIDENT]) / NOTABLE_FRACTION;
    g_autofree char *grown = describe_extreme(changes, '+', least_bytes, after);
    g_autofree char *shrunk = describe_extreme(changes, '-', least_bytes, after);
    if (grown || shrunk)
        pg_put_paragraph(document,
                         PG_PHRASE("Of the owners at the peak, {}{}{}.", pg_text(grown),
                                   pg_if(grown && shrunk, pg_text(", and ")), pg_text(shrunk)));
    else if (changes->len)
        pg_put_paragraph(document,
                         PG_PHRASE("No owner at the peak grew or shrank by as much as {}.",
                                   pg_size(least_bytes)));
}

/* Says if the way of recording, and not the program, may have moved memory between owners. */
static void put_unlikeness(PgDocument *document, const PgMemoryAnswer *before,
                           const PgMemoryAnswer *after)
{
    const char *reason = !before->census->allocator != !after->census->allocator
                             ? "follows allocations, as --heap does"
                         : !before->model->header->stack_depth != !after->model->header->stack_depth
                             ? "has stacks"
                         : !before->model->events_by_kind[PG_KIND(RESIDENT)] !=
                                 !after->model->events_by_kind[PG_KIND(RESIDENT)]
                             ? "began after its processes had started"
                             : NULL;
    if (reason)
        pg_put_prose(document, PG_PROSE_REMARK,
                     PG_PHRASE("Only one of the runs {}, so the same memory may have another owner "
                               "in each. Record both in the same way.",
                               pg_text(reason)));
}

static void put_change(PgDocument *document, const PgOwnerChange *change, gboolean names_programs)
{
    pg_put_row(document);
    pg_put(document, NULL, "Growth", growth_of(change));
    pg_put(document, "bytes_before", "Before", pg_size(change->bytes_before));
    pg_put(document, "bytes_after", "After", pg_size(change->bytes_after));
    pg_put(document, "change", NULL, pg_text(pg_change_name(change->change)));
    pg_put(document, "kind", NULL, pg_text(pg_owner_kind_name(change->owner->kind)));
    pg_put(document, NULL, "How", pg_text(pg_owner_kind_words(change->owner->kind)));
    pg_put(document, "process", names_programs ? "Process" : NULL, pg_text(change->program));
    pg_put(document, "label", "Owner", pg_name(pg_text(change->label)));
    pg_put(document, "function", NULL, pg_text(change->function));
    pg_put(document, "file", "File", pg_name(pg_text(change->file)));
}

void cli_diff_put_owners(PgDocument *document, CliComparedRun before, CliComparedRun after,
                         size_t max_rows)
{
    if (!before.memory || !after.memory) {
        pg_put(document, "owners", NULL, pg_text(NULL));
        return;
    }
    const PgCensus *census = after.memory->census;
    g_autoptr(GPtrArray) changes = pg_owner_diff_new(
        (PgOwnedRun){before.usage, before.memory->census}, (PgOwnedRun){after.usage, census});
    put_sentence(document, changes, before.memory->census, census);
    put_unlikeness(document, before.memory, after.memory);
    gboolean names_programs = FALSE;
    for (guint i = 0; i < MIN(changes->len, max_rows); i++)
        names_programs |= is_of_other_program(changes->pdata[i], census);
    CLI_DIFF_PUT_TABLE (document, "owners", "Owners at the peak", changes->len, max_rows) {
        for (guint i = 0; i < changes->len; i++)
            put_change(document, changes->pdata[i], names_programs);
    }
}
