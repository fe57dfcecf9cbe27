#include "lib/import/perf/facts.h"

#include <linux/perf_event.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/import/perf/command.h"
#include "lib/import/perf/file.h"
#include "lib/import/perf/script.h"
#include "lib/symbols/file.h"

#define HOW_TO_RECORD "record with `perf record -e minor-faults,major-faults -c 1 -d`"

/* Returns the number after `key`, or 0 if `key` is absent: perf leaves out a field that is 0. */
static uint64_t number_after(const char *attributes, const char *key)
{
    const char *at = strstr(attributes, key);
    return at ? g_ascii_strtoull(at + strlen(key), NULL, 0) : 0;
}

static gboolean samples(const char *attributes, const char *field)
{
    g_autofree char *pattern = g_strdup_printf("sample_type: (\\w+\\|)*%s\\b", field);
    return g_regex_match_simple(pattern, attributes, G_REGEX_RAW, 0);
}

/*
 * Events are told apart by their numbers, since an event has aliases and modifiers, and can be
 * given any name.
 */
static PgPerfEvent classify(uint64_t type, uint64_t config)
{
    if (type != PERF_TYPE_SOFTWARE)
        return PG_PERF_OTHER_EVENT;
    return config == PERF_COUNT_SW_PAGE_FAULTS       ? PG_PERF_ANY_FAULT
           : config == PERF_COUNT_SW_PAGE_FAULTS_MIN ? PG_PERF_MINOR_FAULT
           : config == PERF_COUNT_SW_PAGE_FAULTS_MAJ ? PG_PERF_MAJOR_FAULT
                                                     : PG_PERF_OTHER_EVENT;
}

static gboolean read_events(PgPerfFacts *facts, const char *path, GError **error)
{
    g_autoptr(PgPerfCommand) perf =
        pg_perf_command_start((const char *const[]){"evlist", "-v", NULL}, path, error);
    if (!perf)
        return FALSE;
    g_autoptr(GString) others = g_string_new(NULL);
    g_autoptr(GError) failure = NULL;
    facts->has_stacks = facts->has_frames = facts->has_page_sizes = TRUE;
    for (char *line; (line = pg_perf_command_next(perf, &failure));) {
        char *attributes = strstr(line, ": ");
        if (!attributes || *line == '#')
            continue;
        *attributes++ = '\0';
        PgPerfEvent event =
            classify(number_after(attributes, " type: "), number_after(attributes, " config: "));
        g_hash_table_insert(facts->events, g_strdup(line), GINT_TO_POINTER(event));
        if (g_str_has_prefix(line, "dummy"))
            continue;
        facts->has_stacks &= samples(attributes, "CALLCHAIN");
        facts->has_frames &= samples(attributes, "PHYS_ADDR");
        facts->has_page_sizes &= samples(attributes, "DATA_PAGE_SIZE");
        if (event == PG_PERF_OTHER_EVENT) {
            g_string_append_printf(others, "%s%s", others->len ? ", " : ", only ", line);
            continue;
        }
        if (!samples(attributes, "ADDR"))
            return pg_fail(error, PG_ERROR_FORMAT,
                           "its faults have no addresses, for want of -d; " HOW_TO_RECORD);
        if (!samples(attributes, "TIME"))
            return pg_fail(error, PG_ERROR_FORMAT,
                           "its faults have no times, as after --per-thread or --no-timestamp; "
                           "add -T to `perf record`");
        facts->omits_kernel |= number_after(attributes, " exclude_kernel: ") != 0;
        facts->has_event[event] = TRUE;
    }
    if (failure && !g_hash_table_size(facts->events))
        return pg_fail(error, PG_ERROR_FORMAT, "%s", failure->message);
    const gboolean *has = facts->has_event;
    return has[PG_PERF_ANY_FAULT] || has[PG_PERF_MINOR_FAULT] || has[PG_PERF_MAJOR_FAULT] ||
           pg_fail(error, PG_ERROR_FORMAT, "it has no page faults%s; " HOW_TO_RECORD, others->str);
}

static void take_value(const char *line, const char *key, char **value)
{
    if (!*value && g_str_has_prefix(line, key))
        *value = g_strstrip(g_strdup(line + strlen(key)));
}

/* Parses a line of the form "# reference time: DATE = SECONDS (TOD) = SECONDS (CLOCK)". */
static void take_reference(PgPerfFacts *facts, char *line)
{
    char *wall = g_str_has_prefix(line, "# reference time: ") ? strchr(line, '=') : NULL;
    char *time = wall ? strchr(++wall, '=') : NULL;
    if (!time)
        return;
    time++;
    if (!pg_perf_take_time(&time, &facts->reference_time_ns) ||
        !pg_perf_take_time(&wall, &facts->reference_wall_ns))
        facts->reference_wall_ns = 0;
}

/*
 * Parses the header's line about an event. In a file that was written to a pipe, only this line
 * spells the event's name as the samples do.
 */
static void take_event(PgPerfFacts *facts, const char *line)
{
    static const char key[] = "# event : name = ";
    const char *end = g_str_has_prefix(line, key) ? strstr(line, ", ") : NULL;
    if (!end)
        return;
    PgPerfEvent event = classify(number_after(end, " type = "), number_after(end, " config = "));
    g_hash_table_insert(facts->events, g_strndup(line + strlen(key), end - line - strlen(key)),
                        GINT_TO_POINTER(event));
}

/*
 * The faults can be read without the header and the build ids, so read_header() and
 * read_build_ids() ignore failures.
 */
static void read_header(PgPerfFacts *facts, const char *path)
{
    g_autoptr(PgPerfCommand) perf = pg_perf_command_start(
        (const char *const[]){"script", "--header", "-G", "-F", "pid", NULL}, path, NULL);
    for (char *line; perf && (line = pg_perf_command_next(perf, NULL)) && *line == '#';) {
        take_value(line, "# hostname : ", &facts->host);
        take_value(line, "# os release : ", &facts->kernel);
        take_value(line, "# arch : ", &facts->architecture);
        take_value(line, "# cmdline : ", &facts->command);
        take_reference(facts, line);
        take_event(facts, line);
    }
}

static void read_build_ids(PgPerfFacts *facts, const char *path)
{
    g_autoptr(PgPerfCommand) perf =
        pg_perf_command_start((const char *const[]){"buildid-list", NULL}, path, NULL);
    for (char *line; perf && (line = pg_perf_command_next(perf, NULL));) {
        GBytes *build_id = pg_perf_take_build_id(&line);
        if (build_id)
            g_hash_table_insert(facts->build_ids, g_strdup(g_strchug(line)), build_id);
    }
}

gboolean pg_perf_facts_read(PgPerfFacts *facts, const char *path, GError **error)
{
    facts->events = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    facts->build_ids =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    struct stat status = {0};
    if (stat(path, &status) == 0 && status.st_uid != 0 && status.st_uid != geteuid())
        return pg_fail(
            error, PG_ERROR_FAILED,
            "perf refuses another user's file; if you trust it, read a copy of your own");
    facts->modified_ns = pg_timespec_ns(status.st_mtim);
    facts->is_cut = pg_perf_file_is_cut(path);
    if (!read_events(facts, path, error))
        return FALSE;
    read_header(facts, path);
    struct utsname here;
    facts->is_from_here = uname(&here) == 0 && !g_strcmp0(facts->host, here.nodename) &&
                          !g_strcmp0(facts->kernel, here.release);
    read_build_ids(facts, path);
    return TRUE;
}

void pg_perf_facts_clear(PgPerfFacts *facts)
{
    g_free(facts->host);
    g_free(facts->kernel);
    g_free(facts->architecture);
    g_free(facts->command);
    g_clear_pointer(&facts->events, g_hash_table_unref);
    g_clear_pointer(&facts->build_ids, g_hash_table_unref);
    *facts = (PgPerfFacts){0};
}
