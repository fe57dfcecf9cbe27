#include <curses.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/top/feed.h"
#include "cli/top/table.h"
#include "lib/base/error.h"
#include "lib/base/printable.h"
#include "lib/base/quantity.h"
#include "lib/producer/producer.h"
#include "lib/report/run_report.h"

#define UPDATE_US G_USEC_PER_SEC
/* Each update of a counted run must see a new batch, or its rates would drop to 0 in between. */
#define COUNTED_UPDATE_US (PG_COUNTED_LATENCY_MS * G_TIME_SPAN_MILLISECOND + UPDATE_US)
#define POLL_MS 100

extern const CliCommand cli_report;

static const struct {
    const char *view;
    const char *title;
} tabs[] = {
    {"process", "Processes"},
    {"file", "Files"},
    {"function", "Functions"},
    {"refault", "Refaults"},
};

typedef struct {
    CliFeed feed;
    const char *source;
    CliTopTable table;
    char *totals;
    char *finding;
    gboolean has_faults;
    gboolean shows_the_end;
    gboolean was_caught_up;
    unsigned tab;
    CliSort sort;
    size_t first_row;
    size_t row_room;
} Top;

static unsigned tab_count(const Top *top)
{
    return G_N_ELEMENTS(tabs) - !top->has_faults;
}

/* A document whose text is in `*text` once it has been closed. */
typedef struct {
    FILE *stream;
    size_t size_bytes;
    PgDocument *document;
} Sheet;

static PgDocument *open_sheet(Sheet *sheet, char **text)
{
    sheet->stream = open_memstream(text, &sheet->size_bytes);
    return sheet->document = pg_text_document_new(sheet->stream, COLS - 1);
}

static void close_sheet(Sheet *sheet)
{
    pg_document_free(sheet->document);
    fclose(sheet->stream);
}

/* Shows the costliest finding that is still going on, or else says that there were earlier ones. */
static void put_current_finding(PgDocument *document, const PgFindings *findings)
{
    const PgFinding *current = NULL;
    for (guint i = findings->list->len; i-- > 0;)
        if (((const PgFinding *)findings->list->pdata[i])->is_current)
            current = findings->list->pdata[i];
    PgValue others = pg_nonzero(pg_count_of(findings->list->len - !!current,
                                            current ? "other finding" : "earlier finding"));
    if (!current) {
        pg_put(
            document, NULL, "Findings",
            pg_if(others.is_known, PG_PHRASE("none at present; `pagein report` has {}", others)));
        return;
    }
    pg_put_card(
        document,
        .title = PG_PHRASE("{}{}", pg_text(pg_finding_kind_title(current->kind)),
                           pg_if(others.is_known, PG_PHRASE(" (`pagein report` has {})", others))));
    pg_put_prose(document, PG_PROSE_ANSWER, pg_text(current->text));
    pg_put_prose(document, PG_PROSE_ADVICE, pg_text(current->advice));
    for (guint i = 0; i < current->commands->len; i++)
        pg_put_prose(document, PG_PROSE_COMMAND, pg_text(current->commands->pdata[i]));
    pg_put_card_end(document);
}

static void update(Top *top)
{
    CliFeed *feed = &top->feed;
    top->has_faults = pg_run_holds(feed->reading.model->header, PG_FACT(FAULTS));
    top->shows_the_end = feed->finished;
    top->was_caught_up = feed->caught_up;
    cli_top_table_update(&top->table, feed->reading.model, feed->summary,
                         pg_summary_view(tabs[top->tab].view), feed->caught_up && !feed->finished);
    const PgModel *model = feed->reading.model;
    const char *shortfall = pg_view_shortfall(top->table.view, model);
    free(top->totals);
    Sheet sheet;
    PgDocument *document = open_sheet(&sheet, &top->totals);
    pg_put(document, NULL, "Only",
           pg_if(feed->reading.pass->filter, pg_command(feed->reading.input->words, 0)));
    if (pg_run_is_counted(model->header))
        pg_put(document, NULL, "Light",
               PG_PHRASE("minor faults were counted, and their times are estimates{}",
                         pg_if(shortfall, PG_PHRASE("; here {}", pg_text(shortfall)))));
    pg_put_totals(document, model, feed->summary, NULL);
    if (model->restored_event_count)
        pg_put(document, NULL, "Since",
               PG_PHRASE("a checkpoint; the {} events before it are not counted",
                         pg_count(model->restored_event_count)));
    close_sheet(&sheet);

    g_autoptr(PgFindings) findings = pg_inquiry_findings(feed->inquiry);
    free(top->finding);
    put_current_finding(open_sheet(&sheet, &top->finding), findings);
    close_sheet(&sheet);
}

/* Draws lines from `y` on, the first with `style`, and returns the line after them. */
static int draw_lines(int y, const char *text, attr_t style)
{
    for (size_t length; *text && y < LINES - 1; text += length + (text[length] == '\n'), y++) {
        length = strcspn(text, "\n");
        move(y, 0);
        clrtoeol();
        addnstr(text, (int)length);
        mvchgat(y, 0, -1, style, 0, NULL);
        style = A_NORMAL;
    }
    /* This clears whatever a long line has spilled onto the lines below. */
    if (move(y, 0) == OK)
        clrtobot();
    return y;
}

static int draw_warning(int y, const char *message)
{
    g_autofree char *printable = pg_printable(message ? message : "");
    return draw_lines(y, printable, A_BOLD);
}

static int draw_heading(const Top *top)
{
    const CliFeed *feed = &top->feed;
    g_autofree char *progress = pg_format_share(feed->progress);
    g_autofree char *state = feed->finished    ? g_strdup("ended")
                             : feed->caught_up ? g_strdup("live")
                                               : g_strconcat("reading, ", progress, NULL);
    g_autofree char *source = pg_printable(top->source);
    g_autofree char *title = g_strdup_printf("pagein top (%s)  %s", state, source);
    g_autofree char *losses = pg_model_describe_losses(feed->reading.model);
    g_autofree char *storms = pg_model_describe_storms(feed->reading.model);
    int y = draw_lines(0, title, A_BOLD);
    y = draw_lines(y, top->totals, A_NORMAL);
    y = draw_lines(y, top->finding, A_BOLD);
    y = draw_warning(draw_warning(draw_warning(y, losses), storms), feed->trouble);

    move(++y, 0);
    for (unsigned tab = 0; y < LINES - 1 && tab < tab_count(top); tab++) {
        attrset(tab == top->tab ? A_REVERSE : A_NORMAL);
        printw(" %u %s ", tab + 1, tabs[tab].title);
    }
    attrset(A_NORMAL);
    return y + 1;
}

static void draw(Top *top)
{
    static const char *const sorts[] = {"rate", "total", "time", "refaults"};
    erase();
    int y = draw_heading(top);
    size_t row_count = top->table.rated->len;
    top->row_room = MAX(LINES - y - 2, 1);
    top->first_row = MIN(top->first_row, row_count - MIN(top->row_room, row_count));
    g_autofree char *text = NULL;
    Sheet sheet;
    cli_top_table_put(open_sheet(&sheet, &text), &top->table, top->feed.reading.model, top->sort,
                      top->first_row, top->row_room, COLS - 1);
    close_sheet(&sheet);
    draw_lines(y, row_count ? text : " Nothing so far", row_count ? A_BOLD : A_NORMAL);

    g_autofree char *help = g_strdup_printf(
        " q quit  Tab view  s sort (%s)  arrows scroll (%zu-%zu of %zu)",
        sorts[top->sort == CLI_SORT_RATE && top->shows_the_end ? CLI_SORT_TOTAL : top->sort],
        MIN(top->first_row + 1, row_count), MIN(top->first_row + top->row_room, row_count),
        top->table.rows->row_count);
    mvaddnstr(LINES - 1, 0, help, COLS - 1);
    mvchgat(LINES - 1, 0, -1, A_REVERSE, 0, NULL);
}

static void next_sort(Top *top)
{
    if (top->sort == CLI_SORT_RATE && top->shows_the_end)
        top->sort = CLI_SORT_TOTAL;
    top->sort = (top->sort + 1) % (top->has_faults ? CLI_SORT_COUNT : CLI_SORT_TIME);
}

static void press(Top *top, int key)
{
    unsigned tab = top->tab;
    if (key == '\t' || key == KEY_RIGHT)
        top->tab = (tab + 1) % tab_count(top);
    else if (key == KEY_BTAB || key == KEY_LEFT)
        top->tab = (tab + tab_count(top) - 1) % tab_count(top);
    else if (key >= '1' && key < '1' + (int)tab_count(top))
        top->tab = key - '1';
    else if (key == 's')
        next_sort(top);
    else if (key == KEY_DOWN || key == KEY_NPAGE)
        top->first_row += key == KEY_DOWN ? 1 : top->row_room;
    else if (key == KEY_UP || key == KEY_PPAGE)
        top->first_row -= MIN(key == KEY_UP ? 1 : top->row_room, top->first_row);
    else if (key == KEY_END)
        top->first_row = top->table.rated->len;
    if (key == KEY_HOME || key == 's' || top->tab != tab)
        top->first_row = 0;
}

static gboolean is_stale(const Top *top)
{
    gint64 period_us =
        pg_run_is_counted(top->feed.reading.model->header) ? COUNTED_UPDATE_US : UPDATE_US;
    return !top->table.rows || top->table.view != pg_summary_view(tabs[top->tab].view) ||
           top->feed.finished != top->shows_the_end || top->feed.caught_up != top->was_caught_up ||
           (!top->shows_the_end && g_get_monotonic_time() - top->table.taken_us >= period_us);
}

static void interact(Top *top, int terminal)
{
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    curs_set(0);
    for (int key = ERR; key != 'q' && key != 'Q' && isatty(terminal); key = getch()) {
        if (key != ERR)
            press(top, key);
        pg_fair_lock(&top->feed.lock);
        gboolean stale = is_stale(top);
        if (stale)
            update(top);
        if (stale || key != ERR)
            draw(top);
        pg_fair_unlock(&top->feed.lock);
        refresh();
        timeout(top->shows_the_end ? -1 : POLL_MS);
    }
}

static gboolean show(Top *top, GError **error)
{
    /* Standard input may be the source, in which case the keys come from /dev/tty. */
    FILE *keys = isatty(STDIN_FILENO) ? fdopen(dup(STDIN_FILENO), "r") : fopen("/dev/tty", "re");
    if (!keys)
        return pg_fail(error, PG_ERROR_IO, "cannot read keys: %s; `pagein report` needs none",
                       g_strerror(errno));
    SCREEN *screen = newterm(NULL, stdout, keys);
    if (screen) {
        interact(top, fileno(keys));
        endwin();
        delscreen(screen);
    }
    fclose(keys);
    return screen || pg_fail(error, PG_ERROR_FAILED,
                             "cannot draw on this terminal; check TERM, or use `pagein report`");
}

static int run(const CliCommand *command, GStrv argv, GError **error)
{
    gboolean json = FALSE;
    const GOptionEntry options[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print the run so far as JSON, and exit", NULL},
        {0},
    };
    g_auto(CliInput) input = {0};
    g_auto(GStrv) operands = cli_parse_sources(command, argv, options, &input, 1, 1, error);
    if (!operands)
        return 2;
    if (json || !isatty(STDOUT_FILENO) || g_strcmp0(g_getenv("TERM"), "dumb") == 0)
        return cli_report.run(&cli_report, argv, error);

    Top top = {.source = operands[0]};
    input.source.join_live = TRUE;
    if (!cli_feed_start(&top.feed, operands[0], &input, error))
        return 1;
    gboolean shown = show(&top, error);
    cli_top_table_clear(&top.table);
    free(top.totals);
    free(top.finding);
    return cli_feed_finish(&top.feed, shown ? error : NULL);
}

const CliCommand cli_top = {
    .name = "top",
    .operands = "SOURCE",
    .summary = "Watch who is paging, live in the terminal",
    .details = "Keys: 1 to 4 or Tab choose the view, s the order; arrows scroll; q quits.\n"
               "Without a terminal, it prints what `pagein report` does, once.\n\n"
               "Example:\n"
               "  pagein top pagein://collector/last\n",
    .reads_parts = TRUE,
    .run = run,
};
