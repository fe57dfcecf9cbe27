#include "cli/filters.h"

#include <string.h>

#include "lib/base/error.h"

#define CGROUP_FOLDER "/sys/fs/cgroup"

static gboolean take_search_option(const char *option, const char *folder, void *data G_GNUC_UNUSED,
                                   GError **error)
{
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
        return pg_fail(error, PG_ERROR_USAGE, "%s needs a folder, and %s is none", option, folder);
    if (strcmp(option, "--sysroot") == 0)
        return g_setenv("PAGEIN_SYSROOT", folder, TRUE);
    if (strchr(folder, ':'))
        return pg_fail(error, PG_ERROR_USAGE,
                       "%s cannot take %s, which has a colon; give a link to it", option, folder);
    g_autofree char *folders = g_strjoin(":", folder, g_getenv("PAGEIN_DEBUG_DIRS"), NULL);
    return g_setenv("PAGEIN_DEBUG_DIRS", folders, TRUE);
}

const GOptionEntry cli_search_options[] = {
    {"sysroot", 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, take_search_option,
     "Look for the recorded machine's files under this folder", "DIR"},
    {"debug-dir", 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, take_search_option,
     "Look for debug files in this folder too; may be repeated", "DIR"},
    {0},
};

/* The words of all the values, between commas or spaces. */
static GStrv split_all(GStrv values)
{
    g_autofree char *joined = g_strjoinv(",", values);
    return g_regex_split_simple("[, ]+", g_strstrip(joined), G_REGEX_RAW, 0);
}

static gboolean parse_pids(PgFilter *filter, GStrv values, GError **error)
{
    g_auto(GStrv) words = split_all(values);
    filter->pids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (GStrv word = words; *word; word++) {
        guint64 pid;
        if (!**word)
            continue;
        if (!g_ascii_string_to_unsigned(*word, 10, 1, UINT32_MAX, &pid, NULL))
            return pg_fail(error, PG_ERROR_USAGE,
                           "--pid takes numbers, not '%s'; --process takes a name", *word);
        g_array_append_vals(filter->pids, &(uint32_t){pid}, 1);
    }
    return filter->pids->len || pg_fail(error, PG_ERROR_USAGE, "--pid needs a number");
}

static PgKinds kinds_named(const char *name)
{
    for (Pagein__Kind kind = 0; kind < PG_KIND_COUNT; kind++)
        if (pg_kind_is_event(kind) && g_ascii_strcasecmp(name, pg_kind_name(kind)) == 0)
            return (PgKinds)1 << kind;
    return g_ascii_strcasecmp(name, "fault") == 0 ? pg_kinds_with(PG_IS_FAULT) : 0;
}

static gboolean fail_for_kind(const char *name, GError **error)
{
    g_autoptr(GString) names = g_string_new("fault");
    for (Pagein__Kind kind = 0; kind < PG_KIND_COUNT; kind++)
        if (pg_kind_is_event(kind))
            g_string_append_printf(names, ", %s", pg_kind_name(kind));
    return pg_fail(error, PG_ERROR_USAGE, "unknown kind '%s'; use %s", name, names->str);
}

static gboolean parse_kinds(PgFilter *filter, GStrv values, GError **error)
{
    g_auto(GStrv) words = split_all(values);
    for (GStrv word = words; *word; word++) {
        PgKinds kinds = kinds_named(g_strdelimit(*word, "_", '-'));
        if (**word && !kinds)
            return fail_for_kind(*word, error);
        filter->kinds |= kinds;
    }
    return filter->kinds || fail_for_kind("", error);
}

static gboolean fail_for_cause(const char *name, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (Pagein__Cause cause = PG_CAUSE(UNKNOWN) + 1; cause < PG_CAUSE_COUNT; cause++)
        g_string_append_printf(names, "%s, ", pg_cause_name(cause));
    return pg_fail(error, PG_ERROR_USAGE, "unknown cause '%s'; use %s", name,
                   g_string_truncate(names, names->len - 2)->str);
}

static gboolean parse_causes(PgFilter *filter, GStrv values, GError **error)
{
    g_auto(GStrv) words = split_all(values);
    for (GStrv word = words; *word; word++) {
        Pagein__Cause cause = 0;
        g_strdelimit(*word, "_", '-');
        while (cause < PG_CAUSE_COUNT && g_ascii_strcasecmp(*word, pg_cause_name(cause)) != 0)
            cause++;
        if (cause == PG_CAUSE_COUNT)
            return fail_for_cause(*word, error);
        filter->causes |= cause ? 1u << cause : 0;
    }
    return filter->causes || fail_for_cause("", error);
}

/* A name may have commas and spaces, so only a value that is all numbers is a list. */
static GStrv parse_threads(GStrv values)
{
    g_autoptr(GStrvBuilder) entries = g_strv_builder_new();
    for (; *values; values++) {
        g_auto(GStrv) tids =
            g_ascii_isdigit(**values) && !(*values)[strspn(*values, "0123456789, ")]
                ? split_all((char *[]){*values, NULL})
                : NULL;
        for (GStrv entry = tids ?: (char *[]){*values, NULL}; *entry; entry++)
            if (**entry)
                g_strv_builder_add(entries, *entry);
    }
    return g_strv_builder_end(entries);
}

/* Users copy a cgroup from its folder too, and a shell completes that with a slash. */
static void tidy_cgroup(char *pattern)
{
    const size_t length = strlen(CGROUP_FOLDER);
    if (g_str_has_prefix(pattern, CGROUP_FOLDER "/"))
        memmove(pattern, pattern + length, strlen(pattern + length) + 1);
    else if (g_str_equal(pattern, CGROUP_FOLDER))
        pattern[1] = '\0';
    for (size_t end = strlen(pattern); end > 1 && pattern[end - 1] == '/'; end--)
        pattern[end - 1] = '\0';
}

static gboolean parse_span(CliInput *input, GError **error)
{
    PgMoment from = input->filter->from = pg_moment_parse(input->from);
    PgMoment until = input->filter->until = pg_moment_parse(input->until);
    return !from.is_time || !until.is_time || from.is_absolute != until.is_absolute ||
           from.time_ns < until.time_ns ||
           pg_fail(error, PG_ERROR_USAGE, "--until %s must be later than --from %s", input->until,
                   input->from);
}

static GStrv spell_out(const GOptionEntry *entries)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (; entries->long_name; entries++) {
        g_autofree char *option = g_strconcat("--", entries->long_name, NULL);
        char *one[] = {*(char **)entries->arg_data, NULL};
        GStrv values = entries->arg == G_OPTION_ARG_FILENAME ? one : *(GStrv *)entries->arg_data;
        for (; values && *values; values++)
            g_strv_builder_addv(words, (const char *[]){option, *values, NULL});
    }
    return g_strv_builder_end(words);
}

GStrv cli_parse_sources(const CliCommand *command, GStrv argv, const GOptionEntry *options,
                        CliInput *input, guint min_count, guint max_count, GError **error)
{
    PgFilter *filter = input->filter = pg_filter_new();
    g_auto(GStrv) pids = NULL;
    g_auto(GStrv) kinds = NULL;
    g_auto(GStrv) causes = NULL;
    g_auto(GStrv) threads = NULL;
    const GOptionArg many = G_OPTION_ARG_FILENAME_ARRAY;
    const GOptionEntry filters[] = {
        {"pid", 0, 0, many, &pids, "Only these processes, between commas", "PID"},
        {"process", 0, 0, many, &filter->programs,
         "Only programs of this name, which may have * and ?", "NAME"},
        {"thread", 0, 0, many, &threads, "Only this thread, by its id or its name", "TID|NAME"},
        {"cgroup", 0, 0, many, &filter->cgroups,
         "Only processes in or below this cgroup, by its path or last name", "NAME"},
        {"mapping", 0, 0, many, &filter->mappings,
         "Only pages of this path, file name, [heap], [stack] or [anon]", "NAME"},
        {"kind", 0, 0, many, &kinds, "Only these events, such as touch or major,swap-in", "KIND"},
        {"cause", 0, 0, many, &causes, "Only faults of these causes, such as zero or file,swap",
         "CAUSE"},
        {"from", 0, 0, G_OPTION_ARG_FILENAME, &input->from,
         "Only from this mark on, or this time, such as 250ms, 03:00 or -1h", "WHEN"},
        {"until", 0, 0, G_OPTION_ARG_FILENAME, &input->until, "Only before this mark or time",
         "WHEN"},
        {0},
    };
    gboolean reads_all = !command->reads_parts;
    const GOptionEntry parts[] = {
        {"read-all", 0, 0, G_OPTION_ARG_NONE, &reads_all,
         "Read all of a long run, and not only the part around --from and --until", NULL},
        {0},
    };
    const GOptionEntry *const tables[] = {options, filters, reads_all ? &parts[1] : parts,
                                          cli_search_options, NULL};
    g_auto(GStrv) operands =
        cli_parse_tables(command, argv, tables, &input->source, min_count, max_count, error);
    input->reads_part = !reads_all;
    input->words = spell_out(filters);
    for (GStrv pattern = filter->cgroups; pattern && *pattern; pattern++)
        tidy_cgroup(*pattern);
    for (GStrv word = input->words; operands && *word; word += 2)
        if (!*word[1]) {
            pg_fail(error, PG_ERROR_USAGE, "%s needs a value", *word);
            return NULL;
        }
    if (operands && command->needs_all_events && (threads || causes)) {
        pg_fail(
            error, PG_ERROR_USAGE,
            "%s looks at whole processes, so --thread and --cause cannot choose among its events",
            command->name);
        return NULL;
    }
    if (!operands || !parse_span(input, error) || (pids && !parse_pids(filter, pids, error)) ||
        (kinds && !parse_kinds(filter, kinds, error)) ||
        (causes && !parse_causes(filter, causes, error)))
        return NULL;
    filter->threads = threads ? parse_threads(threads) : NULL;
    if (!*input->words)
        g_clear_pointer(&input->filter, pg_filter_unref);
    return g_steal_pointer(&operands);
}

void cli_input_clear(CliInput *input)
{
    pg_filter_unref(input->filter);
    g_strfreev(input->words);
    g_free(input->from);
    g_free(input->until);
}
