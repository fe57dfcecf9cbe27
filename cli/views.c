#include "views.h"

#include "stream/bytes.h"
#include "stream/facts.h"

#define BRIEF_CHARACTERS 60

/* clang-format off */
#define PID {"pid", "PID", CLI_ID}
#define FILE_NAME {"file", "File", CLI_TEXT}
#define FUNCTION {"function", "Function", CLI_TEXT}, FILE_NAME
#define ADDRESS {"address", "Address", CLI_ID}
#define OFFSET {"offset", "Offset", CLI_HEX}
#define MAPPING PID, ADDRESS, {"protection", "Prot", CLI_TEXT}, OFFSET, {"file", "Mapping", CLI_TEXT}
#define COMMAND {"end", "End", CLI_TEXT}, {"command", "Command", CLI_TEXT}
#define PAGES {"touched_pages", "Touched", CLI_COUNT}, {"mapped_pages", "Mapped", CLI_COUNT}, \
              {"touched_share", "Share", CLI_SHARE}
#define TOUCHES {"touches", "Touches", CLI_COUNT}, {"share", "Share", CLI_SHARE}
#define WRITTEN {"written_pages", "Written", CLI_NONZERO}
#define FAULTS CLI_FAULT_COLUMNS, \
               {"latency_ns", "Time", CLI_DURATION}, {"max_latency_ns", "Longest", CLI_DURATION}, \
               {"refaults", "Refaults", CLI_NONZERO}
#define EVICTED {"evictions", "Evicted", CLI_NONZERO}
#define COLUMNS(...) (const CliColumn[]){__VA_ARGS__, {0}}

static const CliColumn code_page_columns[] = {
    {"executed_bytes", "Bytes run", CLI_COUNT}, {"executed_share", "Share", CLI_SHARE},
    {"executed_share", "", CLI_BAR}, PID, ADDRESS, OFFSET, FILE_NAME,
    {"function", "First function", CLI_TEXT}, {0}};
static const CliColumn refault_columns[] = {
    {"swap_refaults", "Swap", CLI_NONZERO}, {"cache_refaults", "Cache", CLI_NONZERO}, PID, ADDRESS,
    OFFSET, {"file", "Mapping", CLI_TEXT}, {"function", "Needed by", CLI_TEXT}, {0}};
static const CliColumn interval_columns[] = {
    PID, {"start_instructions", "From instruction", CLI_COUNT}, {"new_pages", "New", CLI_COUNT},
    {"pages", "Pages", CLI_COUNT}, {"pages", "", CLI_BAR}, {0}};
static const CliColumn latency_columns[] = {
    {"below_ns", "Under", CLI_DURATION}, {"minor_faults", "Minor", CLI_NONZERO},
    {"minor_faults", "", CLI_BAR}, {"major_faults", "Major", CLI_NONZERO},
    {"major_faults", "", CLI_BAR}, {0}};

const CliView cli_views[CLI_VIEW_COUNT] = {
    [PG_VIEW_PROCESS] = {"process", "processes", "Processes", PG_ORDER_PLACE,
        COLUMNS(PID, {"touched_pages", "Touched", CLI_COUNT},
                {"instructions", "Instructions", CLI_COUNT}, COMMAND),
        COLUMNS(PID, FAULTS, COMMAND),
        "it has no processes"},
    [PG_VIEW_FILE] = {"file", "files", "Files", PG_ORDER_ACTIVITY,
        COLUMNS(PAGES, WRITTEN, {"code_pages", "Code pages", CLI_NONZERO},
                {"executed_share", "Ran", CLI_SHARE}, FILE_NAME),
        COLUMNS(FAULTS, EVICTED, FILE_NAME),
        "nothing was mapped or touched"},
    [PG_VIEW_MAPPING] = {"mapping", "mappings", "Mappings", PG_ORDER_PLACE,
        COLUMNS(PAGES, MAPPING),
        COLUMNS(FAULTS, {"faulted_pages", "Pages", CLI_COUNT},
                {"mapped_pages", "Mapped", CLI_COUNT}, MAPPING),
        "it does not say what was mapped; a recording from `pagein record` does"},
    [PG_VIEW_FUNCTION] = {"function", "functions", "Functions", PG_ORDER_ACTIVITY,
        COLUMNS(TOUCHES, {"code_touches", "Code", CLI_NONZERO},
                {"data_touches", "Data", CLI_NONZERO}, FUNCTION),
        COLUMNS(FAULTS, FUNCTION),
        "it has no touches or faults"},
    [PG_VIEW_STACK] = {"stack", "stacks", "Stacks", PG_ORDER_ACTIVITY,
        COLUMNS(TOUCHES, FUNCTION),
        COLUMNS(FAULTS, FUNCTION),
        "`pagein record --stacks N` records them"},
    [PG_VIEW_VARIABLE] = {"variable", "variables", "Data", PG_ORDER_ACTIVITY,
        COLUMNS(TOUCHES, WRITTEN, {"variable", "Variable or section", CLI_TEXT}, FILE_NAME),
        COLUMNS(FAULTS, {"variable", "Variable or section", CLI_TEXT}, FILE_NAME),
        "it names no data"},
    [PG_VIEW_SECTION] = {"section", "sections", "Sections", PG_ORDER_ACTIVITY,
        COLUMNS(TOUCHES, WRITTEN, {"section", "Section", CLI_TEXT}, FILE_NAME),
        COLUMNS(FAULTS, {"section", "Section", CLI_TEXT}, FILE_NAME),
        "it names no sections"},
    [PG_VIEW_CODE_PAGE] = {"code-page", "code_pages", "Code pages", PG_ORDER_PLACE,
        code_page_columns, code_page_columns,
        "only a recording from the Valgrind tool says which code ran"},
    [PG_VIEW_REFAULT] = {"refault", "refaults", "Evicted, then needed again", PG_ORDER_REFAULTS,
        refault_columns, refault_columns,
        "no page was evicted and needed again, or it was not pagein-probe that recorded it"},
    [CLI_VIEW_INTERVAL] = {"interval", "intervals", "Working set", PG_ORDER_PLACE,
        interval_columns, interval_columns,
        "`pagein record --interval INSTRUCTIONS` records them"},
    [CLI_VIEW_LATENCY] = {"latency", "latencies", "Latency", PG_ORDER_PLACE,
        latency_columns, latency_columns,
        "only pagein-probe times faults"},
};
/* clang-format on */

gboolean cli_has_faults(const PgModel *model)
{
    return pg_run_holds(model->header, PG_FACT(FAULTS));
}

void cli_set_faults(json_t *row, const PgModel *model, uint64_t minor_count, uint64_t major_count)
{
    const Pagein__RunHeader *header = model->header;
    /* A run that has only one kind of fault does not know how many there were in all. */
    cli_set_count_if(row, "faults",
                     pg_run_holds(header, PG_FACT(MINOR_FAULTS)) ==
                         pg_run_holds(header, PG_FACT(MAJOR_FAULTS)),
                     minor_count + major_count);
    cli_set_count_if(row, "minor_faults", pg_run_holds(header, PG_FACT(MINOR_FAULTS)), minor_count);
    cli_set_count_if(row, "major_faults", pg_run_holds(header, PG_FACT(MAJOR_FAULTS)), major_count);
}

const CliColumn *cli_view_columns(unsigned view, const PgModel *model)
{
    return cli_has_faults(model) ? cli_views[view].fault_columns : cli_views[view].touch_columns;
}

char *cli_brief_command(const char *const *words, glong max_characters)
{
    g_autofree char *line = pg_printable_command(words);
    if (g_utf8_strlen(line, -1) <= max_characters)
        return g_steal_pointer(&line);
    *g_utf8_offset_to_pointer(line, max_characters - 3) = '\0';
    return g_strconcat(line, "...", NULL);
}

void cli_hide_sum_of_faults(json_t *row)
{
    if (json_is_integer(json_object_get(row, "minor_faults")))
        json_object_del(row, "faults");
}

static void flatten(json_t *row, gboolean is_brief)
{
    cli_hide_sum_of_faults(row);
    static const char *const names[] = {"function", "file"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (json_is_null(json_object_get(row, names[i])))
            cli_set_text(row, names[i], i ? "[unknown]" : "???");

    const json_t *command = json_object_get(row, "command");
    if (!command)
        return;
    g_autofree const char **words = g_new0(const char *, json_array_size(command) + 1);
    for (size_t i = 0; i < json_array_size(command); i++)
        words[i] = json_string_value(json_array_get(command, i));
    if (is_brief && words[0])
        words[0] = json_string_value(json_object_get(row, "name"));
    g_autofree char *line = cli_brief_command(words, is_brief ? BRIEF_CHARACTERS : G_MAXLONG);
    cli_set_text(row, "command", line);
}

void cli_row_for_text(json_t *row, gboolean is_brief, CliRowSink sink)
{
    flatten(row, is_brief);
    sink.take(row, sink.data);

    /* The callers go under their stack's first line. */
    const json_t *frames = json_object_get(row, "frames");
    for (size_t depth = 1; depth < json_array_size(frames); depth++) {
        json_t *caller = json_array_get(frames, depth);
        flatten(caller, is_brief);
        g_autofree char *name =
            g_strconcat("  ", json_string_value(json_object_get(caller, "function")), NULL);
        cli_set_text(caller, "function", name);
        sink.take(caller, sink.data);
    }
}

json_t *cli_rows_for_overview(const json_t *rows)
{
    json_t *shown = json_array();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        g_autoptr(json_t) row = json_deep_copy(json_array_get(rows, i));
        cli_row_for_text(row, TRUE, cli_sink_into(shown));
    }
    return shown;
}
