#include "cli/coldstart/report.h"

#include <stdio.h>

#include "cli/coldstart/spread.h"
#include "cli/command.h"
#include "lib/base/compare.h"
#include "lib/base/error.h"
#include "lib/report/document.h"
#include "lib/report/value.h"

#define LISTED_FILES 10
#define ANSWER_COMMAND_CHARACTERS 60

static const struct {
    const char *key;
    size_t offset;
} FIELDS[] = {
    {"time_ns", offsetof(CliUsage, time_ns)},
    {"major_faults", offsetof(CliUsage, major_faults)},
    {"minor_faults", offsetof(CliUsage, minor_faults)},
    {"read_bytes", offsetof(CliUsage, read_bytes)},
    {"resident_bytes", offsetof(CliUsage, resident_bytes)},
};

static const struct {
    const char *key;
    const char *text;
} REASONS[] = {
    [CLI_KEPT_MAPPED] = {"mapped", "mapped by "},
    [CLI_KEPT_DIRTY] = {"dirty", "being written"},
    [CLI_KEPT_MEMORY] = {"tmpfs", "on tmpfs"},
    [CLI_KEPT_UNREADABLE] = {"unreadable", "cannot be opened"},
    [CLI_KEPT_UNKNOWN] = {"unknown", "held by something unseen"},
};

static uint64_t field_of(const GArray *runs, guint run, size_t offset)
{
    return G_STRUCT_MEMBER(uint64_t, &g_array_index(runs, CliUsage, run), offset);
}

static GArray *column_of(const GArray *runs, size_t offset)
{
    GArray *values = g_array_new(FALSE, FALSE, sizeof(double));
    for (guint i = 0; i < runs->len; i++)
        g_array_append_vals(values, &(double){(double)field_of(runs, i, offset)}, 1);
    return values;
}

static PgSpread spread_of(const GArray *runs, size_t offset)
{
    g_autoptr(GArray) values = column_of(runs, offset);
    return pg_spread_of(values);
}

static uint64_t median_of(const GArray *runs, size_t offset)
{
    return (uint64_t)spread_of(runs, offset).median;
}

#define MEDIAN(runs, field) median_of(runs, offsetof(CliUsage, field))

static PgRatio ratio_of_times(const GArray *runs, const GArray *baseline)
{
    g_autoptr(GArray) times = column_of(runs, offsetof(CliUsage, time_ns));
    g_autoptr(GArray) baseline_times = column_of(baseline, offsetof(CliUsage, time_ns));
    return pg_ratio_of(times, baseline_times);
}

/* What a plan did to a command's cold start. */
typedef struct {
    uint64_t cold_ns;
    uint64_t planned_ns;
    uint64_t warm_ns;
    PgRatio ratio;      /* This is the planned time over the cold time. */
    PgValue saved;      /* It is negative if the plan cost time. */
    PgValue gap_closed; /* It is unknown unless a warm start is clearly faster than a cold one. */
} Effect;

static Effect effect_of(const CliSubject *subject)
{
    const CliSubject *plain = subject->unplanned;
    Effect effect = {MEDIAN(plain->cold, time_ns), MEDIAN(subject->cold, time_ns),
                     MEDIAN(plain->warm, time_ns),
                     .ratio = ratio_of_times(subject->cold, plain->cold)};
    PgRatio warmth = ratio_of_times(plain->warm, plain->cold);
    double cold_ns = (double)effect.cold_ns;
    effect.saved = pg_growth(pg_time(effect.planned_ns), pg_time(effect.cold_ns));
    if (effect.warm_ns < effect.cold_ns && (!warmth.has_interval || warmth.high < 1))
        effect.gap_closed = PG_VALUE(SHARE, .real = (cold_ns - (double)effect.planned_ns) /
                                                    (cold_ns - (double)effect.warm_ns));
    return effect;
}

static void put_answer(PgDocument *document, const CliSubject *subject)
{
    Effect effect = effect_of(subject);
    PgRatio ratio = effect.ratio;
    gboolean saves = effect.planned_ns < effect.cold_ns;
    gboolean is_unclear = ratio.has_interval && ratio.low <= 1 && ratio.high >= 1;
    PgValue change =
        is_unclear ? pg_text("makes no clear difference to")
                   : PG_PHRASE(saves ? "saves {} of" : "adds {} to", pg_time(effect.saved.number));
    PgValue closing = effect.gap_closed.real > 1 ? pg_text("all") : effect.gap_closed;
    PgValue gap =
        effect.gap_closed.is_known
            ? pg_if(saves && !is_unclear, PG_PHRASE(", so the plan closes {} of the gap", closing))
            : pg_text(", so there is no clear gap to close");
    pg_put_prose(
        document, PG_PROSE_ANSWER,
        PG_PHRASE(
            "The plan {} the cold start of {}: {} with it, and {} without. A warm start takes "
            "{}{}.{}",
            change, pg_command(subject->unplanned->command, ANSWER_COMMAND_CHARACTERS),
            pg_time(effect.planned_ns), pg_time(effect.cold_ns), pg_time(effect.warm_ns), gap,
            pg_text(is_unclear           ? " More --runs may tell."
                    : ratio.has_interval ? NULL
                                         : " There were too few runs to say how surely.")));
}

static void put_effect(PgDocument *document, const CliSubject *subject, const GPtrArray *subjects)
{
    guint index;
    if (!g_ptr_array_find((GPtrArray *)subjects, subject->unplanned, &index)) {
        pg_put(document, "plan", NULL, pg_text(NULL));
        return;
    }
    Effect effect = effect_of(subject);
    pg_put_object(document, "plan");
    pg_put(document, "without", NULL, pg_id(index));
    pg_put(document, "saved_ns", NULL, effect.saved);
    pg_put(document, "gap_closed", NULL, effect.gap_closed);
    pg_put(document, "ratio", NULL, pg_ratio(effect.ratio.value));
    pg_put(document, "ratio_low", NULL,
           pg_if(effect.ratio.has_interval, pg_ratio(effect.ratio.low)));
    pg_put(document, "ratio_high", NULL,
           pg_if(effect.ratio.has_interval, pg_ratio(effect.ratio.high)));
    pg_put_end(document);
}

static void put_ratio(PgDocument *document, const CliSubject *subject, const CliSubject *baseline)
{
    PgRatio ratio = ratio_of_times(subject->cold, baseline->cold);
    gboolean is_bounded = ratio.has_interval && subject != baseline;
    pg_put(document, "ratio", NULL, pg_ratio(ratio.value));
    pg_put(document, "ratio_low", NULL, pg_if(is_bounded, pg_ratio(ratio.low)));
    pg_put(document, "ratio_high", NULL, pg_if(is_bounded, pg_ratio(ratio.high)));
    const char *verdict = ratio.high < 1  ? "faster"
                          : ratio.low > 1 ? "slower"
                                          : "no clear difference";
    PgValue interval = PG_PHRASE(" (95% interval {} to {}): {}", pg_ratio(ratio.low),
                                 pg_ratio(ratio.high), pg_text(verdict));
    if (subject != baseline)
        pg_put(document, NULL, "Ratio",
               PG_PHRASE("{} of the first's time{}", pg_ratio(ratio.value),
                         is_bounded ? interval : pg_text("; too few runs to say how surely")));
}

static void put_times(PgDocument *document, const CliSubject *subject)
{
    PgSpread spread = spread_of(subject->cold, offsetof(CliUsage, time_ns));
    PgValue min = pg_time((uint64_t)spread.min);
    PgValue lower = pg_time((uint64_t)spread.lower_quartile);
    PgValue upper = pg_time((uint64_t)spread.upper_quartile);
    PgValue max = pg_time((uint64_t)spread.max);
    guint count = subject->cold->len;
    pg_put(document, "min_time_ns", NULL, min);
    pg_put(document, "lower_quartile_time_ns", NULL, lower);
    pg_put(document, "upper_quartile_time_ns", NULL, upper);
    pg_put(document, "max_time_ns", NULL, max);
    pg_put(document, NULL, "Cold",
           PG_PHRASE("{}{}", pg_time((uint64_t)spread.median),
                     pg_if(count > 1, PG_PHRASE(", the median of {} runs", pg_count(count)))));
    pg_put(
        document, NULL, "Spread",
        pg_if(count > 1, PG_PHRASE("{} to {}; the middle half {} to {}", min, max, lower, upper)));
}

static int by_cached_bytes(const void *left, const void *right)
{
    return PG_COMPARE((*(CliColdFile *const *)right)->cached_bytes,
                      (*(CliColdFile *const *)left)->cached_bytes);
}

static void put_file(PgDocument *document, const CliColdFile *file)
{
    pg_put_row(document);
    pg_put(document, "cached_bytes", NULL, pg_size(file->cached_bytes));
    pg_put(document, "estimated", NULL, pg_flag(file->is_estimate));
    pg_put(document, NULL, "Stayed",
           pg_right(PG_PHRASE(file->is_estimate ? "~{}" : "{}", pg_size(file->cached_bytes))));
    pg_put(document, "size_bytes", "Of", pg_size(file->size_bytes));
    pg_put(document, "reason", NULL, pg_text(REASONS[file->reason].key));
    pg_put(document, "mapped_by", NULL, pg_text(file->holder));
    pg_put(document, NULL, "Why",
           PG_PHRASE("{}{}", pg_text(REASONS[file->reason].text), pg_text(file->holder)));
    pg_put(document, "path", "File", pg_text(file->path));
}

/* Puts the table of files. JSON lists them all, but people see only those that stayed cached. */
static void put_files(PgDocument *document, const GPtrArray *files)
{
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    uint64_t size_bytes = 0;
    uint64_t cached_bytes = 0;
    for (guint i = 0; i < files->len; i++) {
        CliColdFile *file = files->pdata[i];
        size_bytes += file->size_bytes;
        cached_bytes += file->cached_bytes;
        if (file->cached_bytes)
            g_ptr_array_add(kept, file);
    }
    g_ptr_array_sort(kept, by_cached_bytes);
    pg_put(document, "file_bytes", NULL, pg_size(size_bytes));
    pg_put(document, "cached_bytes", NULL, pg_size(cached_bytes));
    PgValue stayed = PG_PHRASE("{} in {} of them could not be evicted:", pg_size(cached_bytes),
                               pg_count(kept->len));
    pg_put(document, NULL, "Files",
           PG_PHRASE("{}, of {}; {}", pg_count(files->len), pg_size(size_bytes),
                     kept->len ? stayed : pg_text("all were evicted")));
    const GPtrArray *listed = document->is_for_people ? kept : files;
    PG_PUT_TABLE (document, .key = "files", .indent = 4, .max_rows = LISTED_FILES)
        for (guint i = 0; i < listed->len; i++)
            put_file(document, listed->pdata[i]);
    if (kept->len > LISTED_FILES)
        pg_put_line(document, PG_PHRASE("    and {} more; all with --json",
                                        pg_count(kept->len - LISTED_FILES)));
}

static void put_subject(PgDocument *document, const CliSubject *subject, const GPtrArray *subjects)
{
    const GArray *cold = subject->cold;
    uint64_t prefetched_bytes = MEDIAN(cold, prefetched_bytes);
    pg_put_row(document);
    pg_put(document, "command", NULL, pg_command(subject->command, 0));
    pg_put_heading(document, pg_command(subject->command, 0));
    for (size_t i = 0; i < G_N_ELEMENTS(FIELDS); i++)
        pg_put(document, FIELDS[i].key, NULL, pg_count(median_of(cold, FIELDS[i].offset)));
    put_times(document, subject);
    put_ratio(document, subject, subjects->pdata[0]);
    pg_put(document, "warm_time_ns", "Warm", pg_time(MEDIAN(subject->warm, time_ns)));
    pg_put(document, NULL, "Read",
           PG_PHRASE("{}{}", pg_size(MEDIAN(cold, read_bytes)),
                     pg_if(prefetched_bytes,
                           PG_PHRASE(", of which the plan read {}", pg_size(prefetched_bytes)))));
    pg_put(document, NULL, "Faults",
           PG_PHRASE("{} major, {} minor", pg_count(MEDIAN(cold, major_faults)),
                     pg_count(MEDIAN(cold, minor_faults))));
    pg_put(document, NULL, "Resident",
           PG_PHRASE("{} at most", pg_size(MEDIAN(cold, resident_bytes))));
    pg_put_list(document, "runs");
    for (guint run = 0; run < cold->len; run++) {
        pg_put_row(document);
        for (size_t i = 0; i < G_N_ELEMENTS(FIELDS); i++)
            pg_put(document, FIELDS[i].key, NULL, pg_count(field_of(cold, run, FIELDS[i].offset)));
    }
    pg_put_end(document);
    put_files(document, subject->files);
    pg_put(document, "files_gap", NULL, pg_text(subject->gap));
    pg_put(document, "prefetched_bytes", NULL, pg_count(prefetched_bytes));
    put_effect(document, subject, subjects);
}

void cli_cold_report(const GPtrArray *subjects, gboolean json)
{
    g_autoptr(PgDocument) document = cli_document_new(json, stdout);
    for (guint i = 0; i < subjects->len; i++)
        if (((const CliSubject *)subjects->pdata[i])->unplanned)
            put_answer(document, subjects->pdata[i]);
    pg_put_list(document, NULL);
    for (guint i = 0; i < subjects->len; i++)
        put_subject(document, subjects->pdata[i], subjects);
    pg_put_end(document);

    fflush(stdout);
    g_autoptr(GHashTable) said = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < subjects->len; i++) {
        const CliSubject *subject = subjects->pdata[i];
        for (guint w = 0; g_hash_table_size(subject->plans) && w < subject->warnings->len; w++)
            if (g_hash_table_add(said, subject->warnings->pdata[w]))
                pg_say("%s", (const char *)subject->warnings->pdata[w]);
        if (subject->gap)
            pg_say("%s may use more files than were evicted, so its start may be partly warm: %s",
                   subject->command[0], subject->gap);
        if (!MEDIAN(subject->cold, read_bytes) && !MEDIAN(subject->cold, major_faults))
            pg_say("%s read nothing from storage, so its start was not cold; copy it to a disk, "
                   "under a name that no running process uses",
                   subject->command[0]);
    }
}
