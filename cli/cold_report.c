#include "cold_report.h"

#include <stdio.h>

#include "analysis/spread.h"
#include "stream/bytes.h"
#include "stream/error.h"
#include "table.h"

#define LISTED_FILES 10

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

static void set_times(json_t *row, const CliSubject *subject, const CliSubject *baseline)
{
    const size_t time = offsetof(CliUsage, time_ns);
    g_autoptr(GArray) times = column_of(subject->cold, time);
    g_autoptr(GArray) baseline_times = column_of(baseline->cold, time);
    PgSpread spread = pg_spread_of(times);
    cli_set_count(row, "min_time_ns", (uint64_t)spread.min);
    cli_set_count(row, "lower_quartile_time_ns", (uint64_t)spread.lower_quartile);
    cli_set_count(row, "upper_quartile_time_ns", (uint64_t)spread.upper_quartile);
    cli_set_count(row, "max_time_ns", (uint64_t)spread.max);
    cli_set_count(row, "warm_time_ns", (uint64_t)spread_of(subject->warm, time).median);
    PgRatio ratio = pg_ratio_of(times, baseline_times);
    gboolean bounded = ratio.has_interval && subject != baseline;
    json_object_set_new(row, "ratio", json_real(ratio.value));
    json_object_set_new(row, "ratio_low", bounded ? json_real(ratio.low) : json_null());
    json_object_set_new(row, "ratio_high", bounded ? json_real(ratio.high) : json_null());
}

static void set_files(json_t *row, const GPtrArray *files)
{
    json_t *rows = json_array();
    uint64_t size_bytes = 0;
    uint64_t cached_bytes = 0;
    for (guint i = 0; i < files->len; i++) {
        const CliColdFile *file = files->pdata[i];
        json_t *entry = cli_add_row(rows);
        cli_set_text(entry, "path", file->path);
        cli_set_count(entry, "size_bytes", file->size_bytes);
        cli_set_count(entry, "cached_bytes", file->cached_bytes);
        json_object_set_new(entry, "estimated", json_boolean(file->is_estimate));
        cli_set_text(entry, "reason", REASONS[file->reason].key);
        cli_set_text(entry, "mapped_by", file->holder);
        size_bytes += file->size_bytes;
        cached_bytes += file->cached_bytes;
    }
    cli_set_count(row, "file_bytes", size_bytes);
    cli_set_count(row, "cached_bytes", cached_bytes);
    json_object_set_new(row, "files", rows);
}

static void add_subject(json_t *rows, const CliSubject *subject, const CliSubject *baseline)
{
    json_t *row = cli_add_row(rows);
    json_t *words = json_array();
    for (GStrv word = subject->command; *word; word++)
        json_array_append_new(words, cli_json_text(*word));
    json_object_set_new(row, "command", words);
    for (size_t i = 0; i < G_N_ELEMENTS(FIELDS); i++)
        cli_set_count(row, FIELDS[i].key,
                      (uint64_t)spread_of(subject->cold, FIELDS[i].offset).median);
    set_times(row, subject, baseline);
    json_t *runs = json_array();
    for (guint run = 0; run < subject->cold->len; run++) {
        json_t *entry = cli_add_row(runs);
        for (size_t i = 0; i < G_N_ELEMENTS(FIELDS); i++)
            cli_set_count(entry, FIELDS[i].key, field_of(subject->cold, run, FIELDS[i].offset));
    }
    json_object_set_new(row, "runs", runs);
    set_files(row, subject->files);
    cli_set_text(row, "files_gap", subject->gap);
}

static uint64_t count_in(const json_t *row, const char *key)
{
    return json_integer_value(json_object_get(row, key));
}

static char *shown(const json_t *row, const char *key, CliType type)
{
    return cli_format(type, count_in(row, key));
}

static void print_ratio(const json_t *row)
{
    printf("  Ratio     %.2f of the first's time", json_real_value(json_object_get(row, "ratio")));
    double low = json_real_value(json_object_get(row, "ratio_low"));
    double high = json_real_value(json_object_get(row, "ratio_high"));
    if (high == 0)
        puts("; too few runs to say how surely");
    else
        printf(" (95%% interval %.2f to %.2f): %s\n", low, high,
               high < 1  ? "faster"
               : low > 1 ? "slower"
                         : "no clear difference");
}

static int by_cached_bytes(const void *left, const void *right)
{
    const CliColdFile *a = *(CliColdFile *const *)left;
    const CliColdFile *b = *(CliColdFile *const *)right;
    return (a->cached_bytes < b->cached_bytes) - (a->cached_bytes > b->cached_bytes);
}

static void print_files(const json_t *row, const GPtrArray *files)
{
    static const CliColumn columns[] = {{"cached", "Stayed", CLI_ID},
                                        {"size_bytes", "Of", CLI_BYTES},
                                        {"why", "Why", CLI_TEXT},
                                        {"path", "File", CLI_TEXT},
                                        {0}};
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    for (guint i = 0; i < files->len; i++)
        if (((CliColdFile *)files->pdata[i])->cached_bytes)
            g_ptr_array_add(kept, files->pdata[i]);
    g_ptr_array_sort(kept, by_cached_bytes);
    g_autofree char *size = shown(row, "file_bytes", CLI_BYTES);
    g_autofree char *cached = shown(row, "cached_bytes", CLI_BYTES);
    printf("  Files     %u, of %s; ", files->len, size);
    if (kept->len == 0) {
        puts("all were evicted");
        return;
    }
    printf("%s in %u of them could not be evicted:\n", cached, kept->len);
    g_autoptr(json_t) rows = json_array();
    for (guint i = 0; i < MIN(kept->len, LISTED_FILES); i++) {
        const CliColdFile *file = kept->pdata[i];
        g_autofree char *bytes = cli_format(CLI_BYTES, file->cached_bytes);
        g_autofree char *amount = g_strconcat(file->is_estimate ? "~" : "", bytes, NULL);
        g_autofree char *why = g_strconcat(REASONS[file->reason].text, file->holder, NULL);
        json_t *entry = cli_add_row(rows);
        cli_set_text(entry, "cached", amount);
        cli_set_count(entry, "size_bytes", file->size_bytes);
        cli_set_text(entry, "why", why);
        cli_set_text(entry, "path", file->path);
    }
    g_autoptr(GString) text = g_string_new(NULL);
    cli_table_append(text, columns, rows, (CliLayout){.width = cli_terminal_width(), .indent = 4});
    fputs(text->str, stdout);
    if (kept->len > LISTED_FILES)
        printf("    and %u more; all with --json\n", kept->len - LISTED_FILES);
}

static void print_subject(const json_t *row, const CliSubject *subject, gboolean is_first)
{
    g_autofree char *command = pg_printable_command((const char *const *)subject->command);
    g_autofree char *median = shown(row, "time_ns", CLI_DURATION);
    g_autofree char *min = shown(row, "min_time_ns", CLI_DURATION);
    g_autofree char *lower = shown(row, "lower_quartile_time_ns", CLI_DURATION);
    g_autofree char *upper = shown(row, "upper_quartile_time_ns", CLI_DURATION);
    g_autofree char *max = shown(row, "max_time_ns", CLI_DURATION);
    g_autofree char *warm = shown(row, "warm_time_ns", CLI_DURATION);
    g_autofree char *read = shown(row, "read_bytes", CLI_BYTES);
    g_autofree char *major = shown(row, "major_faults", CLI_COUNT);
    g_autofree char *minor = shown(row, "minor_faults", CLI_COUNT);
    g_autofree char *resident = shown(row, "resident_bytes", CLI_BYTES);
    printf("%s%s\n  Cold      %s", is_first ? "" : "\n", command, median);
    if (subject->cold->len > 1)
        printf(", the median of %u runs\n  Spread    %s to %s; the middle half %s to %s",
               subject->cold->len, min, max, lower, upper);
    putchar('\n');
    if (!is_first)
        print_ratio(row);
    printf("  Warm      %s\n  Read      %s\n  Faults    %s major, %s minor\n"
           "  Resident  %s at most\n",
           warm, read, major, minor, resident);
    print_files(row, subject->files);
}

void cli_cold_report(const GPtrArray *subjects, gboolean json)
{
    g_autoptr(json_t) rows = json_array();
    for (guint i = 0; i < subjects->len; i++) {
        add_subject(rows, subjects->pdata[i], subjects->pdata[0]);
        if (!json)
            print_subject(json_array_get(rows, i), subjects->pdata[i], i == 0);
    }
    if (json)
        cli_print_json(rows);
    fflush(stdout);
    for (guint i = 0; i < subjects->len; i++) {
        const json_t *row = json_array_get(rows, i);
        const CliSubject *subject = subjects->pdata[i];
        if (subject->gap)
            pg_say("%s may use more files than were evicted, so its start may be partly warm: %s",
                   subject->command[0], subject->gap);
        if (count_in(row, "read_bytes") == 0 && count_in(row, "major_faults") == 0)
            pg_say("%s read nothing from storage, so its start was not cold; copy it to a disk, "
                   "under a name that no running process uses",
                   subject->command[0]);
    }
}
