#include "lib/report/memory/report.h"

#include "lib/base/compare.h"
#include "lib/report/figures.h"
#include "lib/report/memory/bill_report.h"
#include "lib/report/memory/memory_pictures.h"
#include "lib/report/memory/story.h"

#define REPORT_VERSION 1
#define SHOWN_OWNERS 12
#define SHOWN_PARTS 5
#define SMALL_FRACTION 200 /* An owner of less than this part of the memory fills no row. */

static const struct {
    const char *key;
    const char *title;
} AMOUNTS[PG_AMOUNT_COUNT] = {
    [PG_AMOUNT_RESIDENT] = {"resident_bytes", "Resident"},
    [PG_AMOUNT_COLD] = {"cold_bytes", "Cold"},
    [PG_AMOUNT_FREED] = {"freed_bytes", NULL},
    [PG_AMOUNT_PINNED] = {"pinned_bytes", "Pinned"},
    [PG_AMOUNT_SURVIVING] = {"surviving_bytes", NULL},
    [PG_AMOUNT_SHARED] = {"shared_bytes", "Shared"},
    [PG_AMOUNT_UNSAMPLED] = {"unsampled_bytes", NULL},
    [PG_AMOUNT_SWAPPED] = {"swapped_bytes", "Swapped"},
    [PG_AMOUNT_COPIED] = {"copied_bytes", "Copied"},
};

void pg_put_owner(PgDocument *document, const PgMemoryOwner *owner, guint owner_count)
{
    if (!document->is_for_people) {
        pg_put(document, "kind", NULL, pg_text(pg_owner_kind_name(owner->kind)));
        pg_put(document, "label", NULL, pg_text(owner->label));
        pg_put(document, "process", NULL, pg_text(owner->program));
        pg_put(document, "mapping", NULL, pg_text(owner->mapping));
        pg_put(document, "address", NULL, pg_nonzero(pg_address(owner->address)));
        pg_put(document, "function", NULL, pg_text(owner->place ? owner->place->function : NULL));
        pg_put(document, "source", NULL, pg_text(owner->place ? owner->place->source : NULL));
        pg_put(document, "line", NULL, pg_nonzero(pg_id(owner->place ? owner->place->line : 0)));
        pg_put_frames(document, owner->frames, 0, owner->depth);
        return;
    }
    gboolean shows_mapping = owner->depth && owner->mapping && owner_count == 1;
    pg_put(document, NULL, "Owner",
           pg_name(owner->kind == PG_OWNER_FILE
                       ? pg_text(owner->mapping)
                       : PG_PHRASE(
                             "{}{}", pg_text(owner->label),
                             pg_if(shows_mapping, PG_PHRASE(", in {}", pg_text(owner->mapping))))));
    g_autofree char *callers = pg_owner_callers(owner);
    if (!callers)
        return;
    pg_put_list(document, NULL);
    pg_put_row(document);
    pg_put(document, NULL, "Owner",
           PG_PHRASE("  from {}{}", pg_text(callers),
                     pg_if(owner_count > 1,
                           PG_PHRASE(" (and {})", pg_count_of(owner_count - 1, "other stack")))));
    pg_put_end(document);
}

static PgValue amount_of(const PgCensus *census, const uint64_t *bytes, PgAmount amount)
{
    return pg_if(census->knows[amount], pg_size(bytes[amount]));
}

static void put_process(PgDocument *document, const PgCensus *census, const PgOwned *row)
{
    pg_put(document, NULL, "Process",
           pg_if(census->program_count < census->process_count, pg_text(row->owner->program)));
}

static void put_all_owners(PgDocument *document, const PgCensus *census)
{
    PG_PUT_TABLE (document, .key = "owners") {
        for (guint i = 0; i < census->rows->len; i++) {
            const PgOwned *row = &g_array_index(census->rows, PgOwned, i);
            pg_put_row(document);
            for (PgAmount amount = 0; amount < PG_AMOUNT_COUNT; amount++)
                pg_put(document, AMOUNTS[amount].key, NULL, amount_of(census, row->bytes, amount));
            pg_put(document, "pid", NULL, pg_nonzero(pg_id(row->pid)));
            pg_put_owner(document, row->owner, 1);
        }
    }
}

static PgValue note_on_rows(PgDocument *document, const GArray *rows, size_t count)
{
    return pg_if(rows->len > pg_document_row_room(document, count), pg_count(rows->len));
}

static void put_top_owners(PgDocument *document, const PgMemoryAnswer *answer)
{
    const PgCensus *census = answer->census;
    g_autoptr(GArray) groups = pg_census_groups(census, PG_AMOUNT_RESIDENT);
    uint64_t rest_bytes = census->bytes[PG_AMOUNT_RESIDENT];
    guint count = 0;
    for (; count < MIN(groups->len, pg_document_row_room(document, SHOWN_OWNERS)); count++) {
        uint64_t size_bytes = g_array_index(groups, PgOwned, count).bytes[PG_AMOUNT_RESIDENT];
        if (count >= pg_document_row_room(document, SHOWN_PARTS) &&
            size_bytes < census->bytes[PG_AMOUNT_RESIDENT] / SMALL_FRACTION)
            break;
        rest_bytes -= size_bytes;
    }
    PG_PUT_TABLE (
        document,
        .title = PG_PHRASE("Owners at {}",
                           answer->at == PG_AT_CHOSEN
                               ? pg_moment(answer->model, census->time_ns)
                               : pg_text(answer->at == PG_AT_END ? "the end" : "the peak")),
        .note = pg_if(rest_bytes,
                      PG_PHRASE("top {} of {}; the others have {}, and --json lists all",
                                pg_count(count), pg_count(groups->len), pg_size(rest_bytes)))) {
        for (guint i = 0; i < count; i++) {
            const PgOwned *row = &g_array_index(groups, PgOwned, i);
            pg_put_row(document);
            pg_put(document, NULL, "Resident", pg_size(row->bytes[PG_AMOUNT_RESIDENT]));
            pg_put(document, NULL, "Share",
                   pg_share(row->bytes[PG_AMOUNT_RESIDENT], census->bytes[PG_AMOUNT_RESIDENT]));
            for (PgAmount amount = PG_AMOUNT_COLD; amount < PG_AMOUNT_COUNT; amount++)
                if (AMOUNTS[amount].title && pg_amount_matters(census, amount))
                    pg_put(document, NULL, AMOUNTS[amount].title,
                           pg_quiet(pg_size(row->bytes[amount])));
            pg_put(document, NULL, "How", pg_text(pg_owner_kind_words(row->owner->kind)));
            put_process(document, census, row);
            pg_put_owner(document, row->owner, row->owner_count);
        }
    }
}

static void put_survivors(PgDocument *document, const PgModel *model, const PgCensus *census)
{
    if (!census || !pg_amount_matters(census, PG_AMOUNT_PINNED))
        return;
    g_autoptr(GArray) groups = pg_census_groups(census, PG_AMOUNT_PINNED);
    while (groups->len > 1 &&
           g_array_index(groups, PgOwned, groups->len - 1).bytes[PG_AMOUNT_PINNED] <
               census->bytes[PG_AMOUNT_PINNED] / SMALL_FRACTION)
        g_array_set_size(groups, groups->len - 1);
    size_t room = pg_document_row_room(document, SHOWN_PARTS);
    PgValue count = note_on_rows(document, groups, SHOWN_PARTS);
    PG_PUT_TABLE (
        document, .max_rows = room,
        .title = PG_PHRASE("Survivors that pin pages at {}", pg_moment(model, census->time_ns)),
        .note = pg_if(count.is_known, PG_PHRASE("top {} of {}", pg_count(room), count))) {
        for (guint i = 0; i < MIN(groups->len, room); i++) {
            const PgOwned *row = &g_array_index(groups, PgOwned, i);
            pg_put_row(document);
            pg_put(document, NULL, "Pinned", pg_size(row->bytes[PG_AMOUNT_PINNED]));
            pg_put(document, NULL, "Live", pg_size(row->bytes[PG_AMOUNT_SURVIVING]));
            put_process(document, census, row);
            pg_put_owner(document, row->owner, row->owner_count);
        }
    }
}

static int compare_copies(const void *left, const void *right)
{
    return PG_COMPARE(((const PgForkCopy *)right)->size_bytes,
                      ((const PgForkCopy *)left)->size_bytes);
}

/* Returns a new array in which the copies of one group of owners by one group of code are a row. */
static GArray *group_copies(const GArray *copies)
{
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(PgForkCopy));
    g_autoptr(GHashTable) positions = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < copies->len; i++) {
        const PgForkCopy *copy = &g_array_index(copies, PgForkCopy, i);
        void *key = GSIZE_TO_POINTER((uint64_t)copy->owner->group->index << 32 |
                                     copy->copier->group->index);
        guint position = GPOINTER_TO_UINT(g_hash_table_lookup(positions, key));
        if (position) {
            g_array_index(groups, PgForkCopy, position - 1).size_bytes += copy->size_bytes;
        } else {
            g_array_append_vals(groups, copy, 1);
            g_hash_table_insert(positions, key, GUINT_TO_POINTER(groups->len));
        }
    }
    g_array_sort(groups, compare_copies);
    return groups;
}

static void put_top_copies(PgDocument *document, const PgMemoryAnswer *answer)
{
    if (!pg_amount_matters(answer->census, PG_AMOUNT_COPIED))
        return;
    g_autoptr(GArray) groups = group_copies(answer->copies);
    size_t room = pg_document_row_room(document, SHOWN_PARTS);
    PgValue count = note_on_rows(document, groups, SHOWN_PARTS);
    PG_PUT_TABLE (document, .max_rows = room, .title = pg_text("Copies after a fork"),
                  .note = pg_if(count.is_known, PG_PHRASE("top {} of {}", pg_count(room), count))) {
        for (guint i = 0; i < MIN(groups->len, room); i++) {
            const PgForkCopy *copy = &g_array_index(groups, PgForkCopy, i);
            pg_put_row(document);
            pg_put(document, NULL, "Copied", pg_size(copy->size_bytes));
            pg_put(document, NULL, "Pages of", pg_name(pg_text(copy->owner->label)));
            pg_put(document, NULL, "Written by", pg_name(pg_text(copy->copier->label)));
        }
    }
}

static void put_all_copies(PgDocument *document, const GArray *copies)
{
    PG_PUT_TABLE (document, .key = "copies") {
        for (guint i = 0; i < copies->len; i++) {
            const PgForkCopy *copy = &g_array_index(copies, PgForkCopy, i);
            pg_put_row(document);
            pg_put(document, "copied_bytes", NULL, pg_size(copy->size_bytes));
            pg_put(document, "pid", NULL, pg_nonzero(pg_id(copy->pid)));
            pg_put(document, "owner", NULL, pg_text(copy->owner->label));
            pg_put(document, "label", NULL, pg_text(copy->copier->label));
            pg_put_frames(document, copy->copier->frames, 0, copy->copier->depth);
        }
    }
}

static void put_limit(PgDocument *document, const PgMemoryAnswer *answer, uint64_t limit_bytes)
{
    const PgCurve *curve = answer->curve;
    gboolean predicts = pg_curve_predicts(curve);
    gboolean is_known = predicts || limit_bytes >= answer->peak.resident_bytes;
    gboolean is_killed = predicts && limit_bytes < curve->anonymous_peak_bytes;
    PgValue refaults = pg_count(predicts ? pg_curve_refaults(curve, PG_WITH_SWAP, limit_bytes) : 0);
    PgValue bare = pg_count(predicts ? pg_curve_refaults(curve, PG_WITHOUT_SWAP, limit_bytes) : 0);
    pg_put_row(document);
    pg_put(document, "limit_bytes", "Limit", pg_size(limit_bytes));
    pg_put(document, "refaults", "With swap", pg_or(pg_if(is_known, refaults), "not known"));
    if (predicts)
        pg_put_bar(document, refaults);
    pg_put(document, "refaults_without_swap", "Without swap",
           pg_or(pg_if(is_known && !is_killed, bare), is_killed ? "killed" : "not known"));
    pg_put(document, "killed_without_swap", NULL, pg_if(is_known, pg_flag(is_killed)));
}

static void put_limits(PgDocument *document, const PgMemoryAnswer *answer, const GArray *limits)
{
    g_autoptr(GArray) chosen = !limits->len && pg_curve_predicts(answer->curve)
                                   ? pg_curve_choose_limits(answer->curve)
                                   : NULL;
    limits = chosen ?: limits;
    PG_PUT_TABLE (document, .key = "limits", .title = pg_text("Refaults under each limit"),
                  .note = pg_text("pages, at most one each between two samples")) {
        for (guint i = 0; i < limits->len; i++)
            put_limit(document, answer, g_array_index(limits, uint64_t, i));
    }
}

static void put_figures(PgDocument *document, const PgMemoryAnswer *answer, const PgGaps *gaps)
{
    const PgCensus *census = answer->census;
    const PgCurve *curve = pg_curve_predicts(answer->curve) ? answer->curve : NULL;
    pg_put(document, "time_ns", NULL, pg_time(census->time_ns));
    pg_put(document, "idle_ns", NULL, pg_if(answer->curve, pg_time(census->idle_ns)));
    for (PgAmount amount = 0; amount < PG_AMOUNT_COUNT; amount++)
        pg_put(document, AMOUNTS[amount].key, NULL, amount_of(census, census->bytes, amount));
    pg_put(document, "earlier_bytes", NULL, pg_size(census->bytes_by_kind[PG_OWNER_MAPPING]));
    pg_put(document, "unowned_bytes", NULL, pg_size(census->bytes_by_kind[PG_OWNER_UNKNOWN]));
    pg_put(document, "unseen_bytes", NULL, pg_if(answer->curve, pg_size(census->unseen_bytes)));
    pg_put(document, "library_bytes", NULL, pg_size(census->library_bytes));
    pg_put(document, "peak_resident_bytes", NULL, pg_size(answer->peak.resident_bytes));
    pg_put(document, "peak_time_ns", NULL, pg_time(answer->peak.time_ns));
    pg_put(document, "end_resident_bytes", NULL, pg_size(answer->end.resident_bytes));
    pg_put(document, "floor_bytes", NULL,
           pg_if(curve, pg_size(curve ? pg_curve_floor_bytes(curve, PG_WITH_SWAP) : 0)));
    pg_put(document, "floor_without_swap_bytes", NULL,
           pg_if(curve, pg_size(curve ? pg_curve_floor_bytes(curve, PG_WITHOUT_SWAP) : 0)));
    pg_put(document, "cut_time_ns", NULL, pg_nonzero(pg_time(answer->model->restored_time_ns)));
    pg_put(document, "kill_time_ns", NULL, pg_nonzero(pg_time(answer->kill.time_ns)));
    pg_put(document, "lost_events", NULL, pg_count(answer->model->lost_count));
    pg_put(document, "damage", NULL, pg_text(gaps->damage));
    pg_put(document, "unfinished", NULL, pg_flag(gaps->unfinished));
}

void pg_put_memory(PgDocument *document, const PgMemoryAnswer *answer, const GArray *limits,
                   const PgGaps *gaps)
{
    g_autoptr(GArray) story = pg_memory_story(answer);
    pg_put_object(document, NULL);
    pg_put(document, "version", NULL, pg_id(REPORT_VERSION));
    pg_put_list(document, "summary");
    for (guint i = 0; i < story->len; i++) {
        const PgSentence *sentence = &g_array_index(story, PgSentence, i);
        pg_put(document, NULL, NULL, pg_text(sentence->text));
        pg_put_prose(document, sentence->kind, pg_text(sentence->text));
    }
    pg_put_end(document);
    put_figures(document, answer, gaps);
    if (document->is_for_people) {
        pg_put_owner_pictures(document, answer);
        put_top_owners(document, answer);
        put_survivors(document, answer->model, answer->waste ?: answer->census);
        put_top_copies(document, answer);
    } else {
        put_all_owners(document, answer->census);
        put_all_copies(document, answer->copies);
    }
    pg_put_limit_picture(document, answer);
    put_limits(document, answer, limits);
    pg_put_bill(document, answer->model, answer->bill);
    pg_put_end(document);
}
