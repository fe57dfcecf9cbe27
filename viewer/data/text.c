#include "viewer/data/text.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/printable.h"
#include "lib/base/quantity.h"
#include "lib/recording/facts.h"
#include "lib/recording/long_run.h"
#include "viewer/data/parts.h"

char *text_rounded(double number)
{
    const char *const *units = (const char *[]){"", " k", " M", " G", NULL};
    number = number >= 10 ? (double)(uint64_t)(MIN(number, 1e18) + 0.5) : number;
    /* The first unit is chosen in which the number has at most three digits. */
    for (; number >= 999.5 && units[1]; units++)
        number /= 1000;
    gboolean whole = number >= 99.95 || number == (double)(int)number;
    return g_strdup_printf("%.*f%s", whole ? 0 : 1, number, *units);
}

char *text_time(const Session *session, uint64_t time_ns)
{
    const PgModel *head = session->run->head;
    if (head && pg_model_shows_dates(head))
        return pg_format_date(pg_run_wall_ns(head->header, time_ns), "%T.%f");
    uint64_t since_us = (time_ns - MIN(time_ns, session->run->origin_ns)) / 1000;
    return g_strdup_printf("%" PRIu64 ".%06" PRIu64 " s", since_us / 1000000, since_us % 1000000);
}

char *text_date(const Session *session, uint64_t time_ns)
{
    const PgModel *head = session->run->head;
    return head && pg_model_shows_dates(head) ? pg_run_format_date(head->header, time_ns)
                                              : text_time(session, time_ns);
}

const char *text_whole(const Session *session)
{
    gboolean is_part = session->run && (session->run->checkpoint->len || parts_has_later(session));
    return is_part ? "this part of the run" : "the whole run";
}

char *text_range(const Session *session)
{
    if (!session->until_ns)
        return g_strdup(text_whole(session));
    g_autofree char *length = pg_format_time(session->until_ns - session->from_ns);
    g_autofree char *start = text_date(session, session->from_ns);
    return g_strdup_printf("%s from %s", length, start);
}

char *text_process(const Session *session, uint32_t space)
{
    const PgProcess *process = pg_model_process(session->run->head, space);
    if (!process)
        return g_strdup("");
    g_autofree char *name = pg_printable(pg_process_name(process));
    return process->pid ? g_strdup_printf("%s %u", name, process->pid) : g_steal_pointer(&name);
}

static const PgMapping *mapping_of(const Session *session, const Event *event, uint64_t address)
{
    return ledger_mapping(session->run->ledger, event->item.space, address, event->position);
}

char *text_mapping(const Session *session, const Event *event, uint64_t address)
{
    const PgMapping *mapping = mapping_of(session, event, address);
    const char *path = pg_names_mapping(session->names, mapping);
    g_autofree char *name = pg_printable_basename(path ? path : "");
    return g_strconcat(mapping && mapping->valgrind ? "Valgrind: " : "", name, NULL);
}

char *text_code(const Session *session, const Event *event, uint64_t ip)
{
    if (!ip)
        return g_strdup("");
    const PgMapping *mapping = mapping_of(session, event, ip);
    const char *function = pg_names_frame(session->names, mapping, ip)->function;
    if (function)
        return pg_printable(function);
    if (!mapping || !mapping->file)
        return g_strdup_printf("0x%" PRIx64, ip);
    g_autofree char *file = pg_printable_basename(mapping->file->path);
    return g_strdup_printf("%s+0x%" PRIx64, file, ip - mapping->start + mapping->offset);
}

char *text_frame(const PgStackFrame *frame)
{
    if (frame->kind != PG_STACK_FRAME_SCRIPT || !frame->source)
        return pg_printable(frame->label);
    g_autofree char *function = pg_printable(frame->label);
    g_autofree char *file = pg_printable_basename(frame->source);
    return frame->line ? g_strdup_printf("%s (%s:%d)", function, file, frame->line)
                       : g_strdup_printf("%s (%s)", function, file);
}

const char *text_kind(const Session *session, Pagein__Kind kind)
{
    gboolean is_unsorted =
        kind == PG_KIND(MINOR) && pg_run_has_unsorted_faults(session->run->head->header);
    return is_unsorted ? "fault" : pg_kind_words(kind);
}

const char *text_page_in(const Session *session)
{
    return session_has_faults(session) ? "fault" : "first touch";
}
