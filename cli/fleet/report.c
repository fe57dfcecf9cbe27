#include "cli/fleet/report.h"

#include <math.h>

#include "cli/command.h"
#include "lib/base/error.h"
#include "lib/recording/counts.h"
#include "lib/report/document.h"
#include "lib/report/value.h"

static const char *const TITLES[FLEET_SUM_COUNT] = {"Minor",   "Major",    "Time",
                                                    "Swap in", "Swap out", "Touches"};

/* Puts every sum. People see only those that are not 0 in `shown`, or none if that is NULL. */
static void put_sums(PgDocument *document, const uint64_t *sums, const FleetTotal *shown)
{
    for (FleetSum sum = 0; sum < FLEET_SUM_COUNT; sum++)
        pg_put(document, fleet_sums[sum], shown && shown->sums[sum] ? TITLES[sum] : NULL,
               sum == FLEET_LATENCY ? pg_time(sums[sum]) : pg_count(sums[sum]));
}

static void put_total(PgDocument *document, const char *key, const char *label,
                      const FleetTotal *total)
{
    const uint64_t *sums = total->sums;
    PgValue faults = PG_PHRASE(", {} minor and {}", pg_count(sums[FLEET_MINOR_FAULTS]),
                               pg_count_of(sums[FLEET_MAJOR_FAULTS], "major fault"));
    PgValue touches = PG_PHRASE(", {}", pg_count_of(sums[FLEET_TOUCHES], "first touch"));
    pg_put_line(
        document,
        PG_PHRASE("{}{} on {}{}{}", pg_if(label, PG_PHRASE("{}: ", pg_text(label))),
                  pg_count_of(total->run_count, "run"), pg_count_of(total->host_count, "host"),
                  pg_if(fleet_has_faults(total), faults), pg_if(sums[FLEET_TOUCHES], touches)));
    pg_put_object(document, key);
    if (label)
        pg_put(document, "label", NULL, pg_text(label));
    pg_put(document, "runs", NULL, pg_count(total->run_count));
    pg_put(document, "hosts", NULL, pg_count(total->host_count));
    pg_put(document, "lost", NULL, pg_count(total->lost_count));
    put_sums(document, sums, NULL);
    pg_put(document, "split_runs", NULL, pg_count(total->split_run_count));
    pg_put(document, "faults_without_file", NULL, pg_count(total->fileless_count));
    pg_put(document, "faults_not_sampled", NULL, pg_count(total->unsampled_count));
    pg_put_end(document);
}

static void put_names(PgDocument *document, const FleetSubject *subject, const FleetRow *row)
{
    pg_put(document, subject->key, subject->title,
           pg_or(pg_text(row->name), g_str_equal(subject->key, "label") ? "(none)" : "?"));
    if (g_str_equal(subject->key, "function"))
        pg_put(document, "file", "File", pg_text(row->file));
}

static void put_top_row(PgDocument *document, const FleetSubject *subject, const FleetRow *row,
                        const FleetTotal *total)
{
    const FleetRun *run = row->leaders;
    put_sums(document, row->sums, total);
    if (subject->key) {
        pg_put(document, "runs", "Runs", pg_count(row->run_count));
        pg_put(document, "source", "Most in", pg_right(pg_text(run->source)));
        put_names(document, subject, row);
        return;
    }
    pg_put(document, "source", "Run", pg_right(pg_text(run->source)));
    pg_put(document, "started", "Started", pg_date(run->start_s));
    pg_put(document, "host", "Host", pg_text(run->host));
    pg_put(document, "label", "Label", pg_text(run->label));
    pg_put(document, "command", "Command", pg_text(run->command));
}

/* A small mean keeps two digits, so that a rare fault is not shown as none. */
static void put_mean(PgDocument *document, const char *key, const char *title, double mean,
                     gboolean is_time, char sign)
{
    g_autofree char *small = g_strdup_printf("%.2g", fabs(mean));
    PgValue shown = is_time           ? pg_time(llround(fabs(mean)))
                    : fabs(mean) < 10 ? pg_right(pg_text(small))
                                      : pg_count(llround(fabs(mean)));
    shown.sign = sign;
    pg_put(document, key, NULL, pg_ratio(mean));
    pg_put(document, NULL, title, shown);
}

static void put_difference_row(PgDocument *document, const FleetSubject *subject,
                               const FleetRow *row, gboolean is_time)
{
    double change = row->values[1] - row->values[0];
    put_mean(document, "before", "Before", row->values[0], is_time, 0);
    put_mean(document, "after", "After", row->values[1], is_time, 0);
    put_mean(document, "change", "Change", change, is_time, change < 0 ? '-' : '+');
    pg_put(document, "before_source", change > 0 ? NULL : "Most in",
           pg_right(pg_text(row->leaders[0].source)));
    pg_put(document, "after_source", change > 0 ? "Most in" : NULL,
           pg_right(pg_text(row->leaders[1].source)));
    put_names(document, subject, row);
}

static void put_answer(PgDocument *document, const FleetQuestion *question,
                       const FleetAnswer *answer)
{
    guint count = answer->rows->len;
    pg_put_object(document, NULL);
    put_total(document, question->compared[0] ? "before" : "total", question->compared[0],
              &answer->totals[0]);
    if (question->compared[0]) {
        put_total(document, "after", question->compared[1], &answer->totals[1]);
        pg_put(document, "per", NULL, pg_text(question->totals ? "label" : "run"));
        pg_put_paragraph(
            document, PG_PHRASE(count ? "The largest changes in {}, {}:" : "No change in {}, {}.",
                                pg_text(answer->measure->words),
                                pg_text(question->totals ? "in all" : "for a mean run")));
    }
    pg_put(document, "measure", NULL, pg_text(answer->measure->name));
    pg_put_line(document, pg_if(count, pg_text("")));
    PG_PUT_TABLE (document, .key = "rows") {
        for (guint i = 0; i < count; i++) {
            const FleetRow *row = &g_array_index(answer->rows, FleetRow, i);
            pg_put_row(document);
            if (question->compared[0])
                put_difference_row(document, question->subject, row,
                                   answer->measure == fleet_measure("time"));
            else
                put_top_row(document, question->subject, row, answer->totals);
        }
    }
    pg_put_end(document);
}

static void say_what_was_counted(const FleetQuestion *question, const FleetAnswer *answer)
{
    uint64_t fileless_count = answer->totals[0].fileless_count + answer->totals[1].fileless_count;
    uint64_t unsampled_count =
        answer->totals[0].unsampled_count + answer->totals[1].unsampled_count;
    g_autofree char *fileless = pg_value_text(pg_count_of(fileless_count, "fault"));
    g_autofree char *unsampled = pg_value_text(pg_count_of(unsampled_count, "fault"));
    const char *key = question->subject->key;
    if (fileless_count && (question->file || g_strcmp0(key, "file") == 0))
        pg_say("light runs do not know the files of %s, which are under " PG_COUNTED_NAME
               " and count for no file",
               fileless);
    if ((fileless_count || unsampled_count) &&
        (question->function || g_strcmp0(key, "function") == 0))
        pg_say("the minor faults of light runs are shared among functions by estimate, with %s "
               "under " PG_NOT_SAMPLED_NAME,
               unsampled);
    if (fileless_count && answer->measure == fleet_measure("time"))
        pg_say("the time of the minor faults of light runs is an estimate");
}

void fleet_report(const FleetQuestion *question, const FleetAnswer *answer, gboolean json)
{
    g_autoptr(PgDocument) document = cli_document_new(json, stdout);
    if (json || question->compared[0] || answer->rows->len)
        put_answer(document, question, answer);
    else
        pg_say("nothing that has been forwarded matches");
    say_what_was_counted(question, answer);

    uint64_t lost_count = answer->totals[0].lost_count + answer->totals[1].lost_count;
    uint64_t split_count = answer->totals[0].split_run_count + answer->totals[1].split_run_count;
    g_autofree char *lost = pg_value_text(pg_count_of(lost_count, "event"));
    g_autofree char *split = pg_value_text(pg_count_of(split_count, "run"));
    if (lost_count)
        pg_say("these runs lack at least %s: lost while recording, dropped by a collector before "
               "forwarding, or imported faults that may be minor or major",
               lost);
    if (split_count)
        pg_say("the answer is partial: of %s on several collectors, none has all events, and only "
               "the longest copy counts",
               split);
}
