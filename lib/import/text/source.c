#include "lib/import/text/source.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/error.h"
#include "lib/import/made_run.h"
#include "lib/import/text/items.h"
#include "lib/import/text/lines.h"
#include "lib/recording/bytes.h"

#define MAX_LEADING_BAD_LINES 100
#define MAX_LISTED_LINES 3

typedef struct {
    char *name;
    PgLines *lines;
    PgMadeRun run;
    PgTextItems *items;
    gboolean ended;
    uint64_t touch_count;
    uint64_t problem_count;
    GString *problems;
} TextSource;

static void text_source_free(void *state)
{
    TextSource *text = state;
    pg_text_items_free(text->items);
    pg_made_run_clear(&text->run);
    pg_lines_free(text->lines);
    g_string_free(text->problems, TRUE);
    g_free(text->name);
    g_free(text);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TextSource, text_source_free)

static void queue_header(TextSource *text)
{
    Pagein__RunHeader header = PAGEIN__RUN_HEADER__INIT;
    g_autofree ProtobufCBinaryData *command =
        pg_bytes_of_command(pg_text_items_command(text->items), &header.n_command);
    header.command = command;
    header.producer = PAGEIN__PRODUCER__PRODUCER_TEXT;
    header.page_size = PG_TEXT_PAGE_BYTES;
    header.cycles_per_second = 1000000000;
    pg_made_run_begin(&text->run, header);
}

static void add_problem(TextSource *text, const char *verdict, const char *problem)
{
    if (++text->problem_count <= MAX_LISTED_LINES)
        g_string_append_printf(text->problems, "line %" PRIu64 " %s (%s); ",
                               pg_lines_number(text->lines), verdict, problem);
}

static void finish(TextSource *text)
{
    text->ended = TRUE;
    pg_made_run_finish(&text->run, text->problem_count == 0);
}

static void read_line(TextSource *text)
{
    g_autoptr(GError) failure = NULL;
    GString *line = pg_lines_next(text->lines, &failure);
    if (!line) {
        if (failure)
            add_problem(text, "and the rest cannot be read", failure->message);
        finish(text);
        return;
    }
    PgTextRecord record = pg_text_parse(line);
    if (record.kind == PG_TEXT_TOUCH && text->touch_count++ == 0)
        queue_header(text);
    if (record.kind == PG_TEXT_BAD)
        add_problem(text, "cannot be read", record.problem);
    else if (record.kind != PG_TEXT_NOTHING)
        pg_text_items_add(text->items, &record);
}

static Pagein__Frame *text_source_read(void *state, GError **error)
{
    TextSource *text = state;
    while (g_queue_is_empty(&text->run.frames) && !text->ended)
        read_line(text);
    if (!g_queue_is_empty(&text->run.frames) || text->problem_count == 0)
        return g_queue_pop_head(&text->run.frames);
    if (text->problem_count > MAX_LISTED_LINES)
        g_string_append_printf(text->problems, "nor can %" PRIu64 " more; ",
                               text->problem_count - MAX_LISTED_LINES);
    pg_fail(error, PG_ERROR_DAMAGED, "%s is incomplete: %s%" PRIu64 " intact %s read", text->name,
            text->problems->str, text->touch_count,
            text->touch_count == 1 ? "line was" : "lines were");
    return NULL;
}

static double text_source_progress(const void *state)
{
    return pg_lines_progress(((const TextSource *)state)->lines);
}

/* Returns the PID of a file that is called pagein.PID, with any suffix, or 0 for any other name. */
static uint32_t pid_in_name(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    if (!g_str_has_prefix(name, "pagein."))
        return 0;
    char *end;
    uint64_t pid = g_ascii_strtoull(name + strlen("pagein."), &end, 10);
    return pid <= INT32_MAX && (!*end || *end == '.') ? pid : 0;
}

PgSource *pg_text_source_open(const char *name, int fd, GError **error)
{
    static const PgSourceKind kind = {text_source_read, text_source_progress, text_source_free,
                                      NULL};
    g_autoptr(TextSource) text = g_new0(TextSource, 1);
    text->name = g_strdup(name);
    text->lines = pg_lines_new(fd);
    pg_made_run_init(&text->run);
    text->items = pg_text_items_new(text->run.writer, pid_in_name(name));
    text->problems = g_string_new(NULL);

    g_autofree char *first_problem = NULL;
    while (!text->touch_count && !text->ended && text->problem_count <= MAX_LEADING_BAD_LINES) {
        read_line(text);
        if (text->problem_count && !first_problem)
            first_problem = g_strdup(text->problems->str);
    }
    if (text->touch_count)
        return pg_source_new(name, &kind, g_steal_pointer(&text), error);
    pg_fail(error, PG_ERROR_FORMAT,
            "cannot read %s: it is not a pagein recording, and as a pagein.PID text file in UTF-8, "
            "%s`pagein record` makes a recording",
            name, first_problem ? first_problem : "it has no pages; ");
    return NULL;
}
