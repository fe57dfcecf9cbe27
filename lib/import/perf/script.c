#include "lib/import/perf/script.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "lib/import/perf/command.h"

struct PgPerfScript {
    const PgPerfFacts *facts;
    gboolean with_stacks;
    PgPerfCommand *perf;
    char *next_line; /* This line was read ahead, to find the end of a call chain. */
    GError *failure;
    GArray *chain;
    GStringChunk *strings;
    PgPerfRecord record;
};

static gboolean take(char **at, const char *text)
{
    *at += strspn(*at, " \t");
    if (strncmp(*at, text, strlen(text)) != 0)
        return FALSE;
    *at += strlen(text);
    return TRUE;
}

static gboolean take_number(char **at, unsigned base, uint64_t *value)
{
    char *start = *at + strspn(*at, " \t");
    *value = g_ascii_strtoull(start, at, base);
    return *at > start;
}

/*
 * Reads a pid or a tid. The kernel's own id is -1. It becomes 0, which is also the id of a task
 * outside the namespace.
 */
static gboolean take_id(char **at, uint32_t *id)
{
    uint64_t value;
    gboolean found = take_number(at, 10, &value);
    *id = value <= INT32_MAX ? value : 0;
    return found;
}

static gboolean take_ids(char **at, const char *between, PgPerfRecord *record)
{
    return take_id(at, &record->pid) && take(at, between) && take_id(at, &record->tid);
}

gboolean pg_perf_take_time(char **at, uint64_t *time_ns)
{
    if (!take_number(at, 10, time_ns) || !take(at, "."))
        return FALSE;
    for (int i = 0; i < 9; i++)
        *time_ns = *time_ns * 10 + (g_ascii_isdigit(**at) ? *(*at)++ - '0' : 0);
    return TRUE;
}

GBytes *pg_perf_take_build_id(char **at)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    for (; g_ascii_isxdigit((*at)[0]) && g_ascii_isxdigit((*at)[1]); *at += 2) {
        guint8 byte = g_ascii_xdigit_value((*at)[0]) * 16 + g_ascii_xdigit_value((*at)[1]);
        g_byte_array_append(bytes, &byte, 1);
    }
    return bytes->len ? g_byte_array_free_to_bytes(g_steal_pointer(&bytes)) : NULL;
}

/*
 * Parses a file's identity, which is "<BUILD-ID>" or "MAJOR:MINOR INODE GENERATION". The older kind
 * of record has none.
 */
static gboolean take_identity(char **at, PgPerfRecord *record)
{
    uint64_t major;
    uint64_t minor;
    uint64_t generation;
    if (take(at, "<")) {
        record->build_id = pg_perf_take_build_id(at);
        return take(at, ">");
    }
    if (**at == ']')
        return TRUE;
    if (!take_number(at, 16, &major) || !take(at, ":") || !take_number(at, 16, &minor))
        return FALSE;
    record->device = makedev(major, minor);
    return take_number(at, 10, &record->inode) && take_number(at, 10, &generation);
}

/* Parses "PID/TID: [START(SIZE) @ OFFSET IDENTITY]: r-xp NAME". */
static gboolean parse_mapping(char *at, PgPerfRecord *record)
{
    record->kind = PG_PERF_MAPPING;
    if (!take_ids(&at, "/", record) || !take(&at, ": [") ||
        !take_number(&at, 16, &record->address) || !take(&at, "(") ||
        !take_number(&at, 16, &record->size_bytes) || !take(&at, ") @") ||
        !take_number(&at, 16, &record->offset) || !take_identity(&at, record) || !take(&at, "]: "))
        return FALSE;
    char *space = strchr(at, ' ');
    if (!space)
        return FALSE;
    *space = '\0';
    record->protection = (strchr(at, 'r') || !at[1] ? PROT_READ : 0) |
                         (strchr(at, 'w') ? PROT_WRITE : 0) | (strchr(at, 'x') ? PROT_EXEC : 0);
    record->shared = strchr(at, 's') != NULL;
    record->name = space + 1;
    return record->address + record->size_bytes > record->address;
}

/* Parses ": NAME:PID/TID", where the name may hold any character. */
static gboolean parse_name(char *at, PgPerfRecord *record)
{
    record->kind = take(&at, "exec") ? PG_PERF_EXEC : PG_PERF_NAME;
    char *colon = take(&at, ": ") ? strrchr(at, ':') : NULL;
    if (!colon)
        return FALSE;
    *colon++ = '\0';
    record->name = at;
    return take_ids(&colon, "/", record);
}

static gboolean parse_task(char *at, PgPerfRecordKind kind, PgPerfRecord *record)
{
    record->kind = kind;
    return take_ids(&at, ":", record) && take(&at, "):(") && take_id(&at, &record->parent_pid);
}

static char *next_line(PgPerfScript *script)
{
    return g_steal_pointer(&script->next_line)
               ?: pg_perf_command_next(script->perf, script->failure ? NULL : &script->failure);
}

/*
 * Parses "PHYSICAL SIZE", where each field is present only if it was recorded. A size looks like
 * "4K" or "N/A".
 */
static void take_page(const PgPerfScript *script, char *at, PgPerfRecord *record)
{
    static const char units[] = "KMG";
    uint64_t count;
    if (script->facts->has_frames)
        take_number(&at, 16, &record->physical_address);
    if (take_number(&at, 10, &count) && *at && strchr(units, *at))
        record->page_size_bytes = count << 10 * (strchr(units, *at) - units + 1);
}

/*
 * Reads a call chain, in which each entry is a line "\tADDRESS (FILE)". A last line describes the
 * page, or is empty.
 */
static void read_chain(PgPerfScript *script, PgPerfRecord *record)
{
    char *at;
    while ((at = next_line(script)) && *at == '\t') {
        PgPerfCaller caller = {0};
        if (!take_number(&at, 16, &caller.address) || !take(&at, "(") || !g_str_has_suffix(at, ")"))
            continue;
        at[strlen(at) - 1] = '\0';
        caller.file = g_string_chunk_insert_const(script->strings, at);
        g_array_append_val(script->chain, caller);
    }
    if (at && strchr(at, ':'))
        script->next_line = at;
    else if (at)
        take_page(script, at, record);
}

/* Parses "PERIOD EVENT: ADDRESS IP PHYSICAL", or with stacks "PERIOD EVENT: ADDRESS (FILE)". */
static gboolean parse_sample(PgPerfScript *script, char *at, PgPerfRecord *record)
{
    record->kind = PG_PERF_FAULT;
    char *colon = take_number(&at, 10, &record->count) ? strstr(at, ": ") : NULL;
    if (!colon)
        return FALSE;
    *colon = '\0';
    void *event = NULL;
    gboolean is_known =
        g_hash_table_lookup_extended(script->facts->events, at + strspn(at, " "), NULL, &event);
    record->event = GPOINTER_TO_INT(event);
    at = colon + 1;
    gboolean is_whole = take_number(&at, 16, &record->address);
    g_array_set_size(script->chain, 0);
    if (script->with_stacks) {
        read_chain(script, record);
    } else {
        PgPerfCaller instruction = {0};
        is_whole &= take_number(&at, 16, &instruction.address);
        take_page(script, at, record);
        g_array_append_val(script->chain, instruction);
    }
    record->depth = script->chain->len;
    record->chain = (const PgPerfCaller *)script->chain->data;
    return is_known && (is_whole || record->event == PG_PERF_OTHER_EVENT);
}

/* Returns whether the line gave a record that matters here. */
static gboolean parse_line(PgPerfScript *script, char *at, PgPerfRecord *record)
{
    gboolean is_read =
        take_ids(&at, "/", record) && pg_perf_take_time(&at, &record->time_ns) && take(&at, ":");
    if (!is_read) {
        record->time_ns = 0;
    } else if (!take(&at, "PERF_RECORD_")) {
        is_read = parse_sample(script, at, record);
    } else if (take(&at, "MMAP2") || take(&at, "MMAP")) {
        is_read = parse_mapping(at, record);
    } else if (take(&at, "COMM")) {
        is_read = parse_name(at, record);
    } else if (take(&at, "FORK(")) {
        is_read = parse_task(at, PG_PERF_FORK, record);
    } else if (take(&at, "EXIT(")) {
        is_read = parse_task(at, PG_PERF_EXIT, record);
    } else if (take(&at, "LOST lost")) {
        record->kind = PG_PERF_LOST;
        is_read = take_number(&at, 10, &record->count);
    } else {
        return FALSE;
    }
    if (!is_read)
        record->kind = PG_PERF_UNREADABLE;
    return record->kind != PG_PERF_FAULT || record->event != PG_PERF_OTHER_EVENT;
}

const PgPerfRecord *pg_perf_script_next(PgPerfScript *script, GError **error)
{
    for (char *line; (line = next_line(script));) {
        g_clear_pointer(&script->record.build_id, g_bytes_unref);
        script->record = (PgPerfRecord){0};
        if (*line && *line != '#' && parse_line(script, line, &script->record))
            return &script->record;
    }
    if (script->failure)
        g_propagate_error(error, g_steal_pointer(&script->failure));
    return NULL;
}

PgPerfScript *pg_perf_script_start(const PgPerfFacts *facts, const char *path, gboolean with_stacks,
                                   GError **error)
{
    g_autofree char *fields =
        g_strconcat("pid,tid,time,period,event,addr,ip", with_stacks ? ",dso" : "",
                    facts->has_frames ? ",phys_addr" : "",
                    facts->has_page_sizes ? ",data_page_size" : "", NULL);
    const char *const words[] = {"script",
                                 "--ns",
                                 "--show-mmap-events",
                                 "--show-task-events",
                                 "--show-lost-events",
                                 with_stacks ? "--no-inline" : "-G",
                                 "-F",
                                 fields,
                                 NULL};
    PgPerfCommand *perf = pg_perf_command_start(words, path, error);
    if (!perf)
        return NULL;
    PgPerfScript *script = g_new(PgPerfScript, 1);
    *script = (PgPerfScript){.facts = facts,
                             .with_stacks = with_stacks,
                             .perf = perf,
                             .chain = g_array_new(FALSE, FALSE, sizeof(PgPerfCaller)),
                             .strings = g_string_chunk_new(1 << 12)};
    return script;
}

void pg_perf_script_free(PgPerfScript *script)
{
    g_clear_pointer(&script->record.build_id, g_bytes_unref);
    g_string_chunk_free(script->strings);
    g_array_unref(script->chain);
    g_clear_error(&script->failure);
    pg_perf_command_free(script->perf);
    g_free(script);
}
