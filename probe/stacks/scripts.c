#include "probe/stacks/scripts.h"

#include "lib/symbols/python.h"

#define CODE_OVERHEAD_BYTES 256
#define KNOWN_LINES 4096

/* A file of the run that stands for a script. Its functions are symbols, numbered from 1. */
typedef struct {
    const PgFile *file;
    GHashTable *functions; /* the number of each, by its name */
} Script;

typedef struct {
    PgPythonCode *python;
    uint32_t file; /* This and `function` are 0 until the code is first in a stack. */
    uint32_t function;
} Code;

/* A table of lines can only be read from its start, so the latest answers are kept. */
typedef struct {
    uint64_t code;
    int64_t offset_bytes;
    uint32_t line;
} KnownLine;

struct ProbeScripts {
    ProbeCaptures *captures;
    ProbeFiles *files;
    uint64_t *code_salt;
    GHashTable *by_path; /* Script */
    /* Stacks on their way may still use the generation before the present one. */
    GHashTable *codes[2]; /* Code, by id */
    size_t code_bytes;
    size_t generation_bytes;
    KnownLine lines[KNOWN_LINES];
};

static void free_script(void *data)
{
    Script *script = data;
    g_hash_table_unref(script->functions);
    g_free(script);
}

static void free_code(void *data)
{
    Code *code = data;
    pg_python_code_free(code->python);
    g_free(code);
}

ProbeScripts *probe_scripts_new(ProbeCaptures *captures, ProbeFiles *files, uint64_t *code_salt,
                                size_t generation_bytes)
{
    ProbeScripts *scripts = g_new0(ProbeScripts, 1);
    scripts->captures = captures;
    scripts->files = files;
    scripts->code_salt = code_salt;
    scripts->generation_bytes = generation_bytes;
    scripts->by_path = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_script);
    for (size_t i = 0; i < G_N_ELEMENTS(scripts->codes); i++)
        scripts->codes[i] = g_hash_table_new_full(NULL, NULL, NULL, free_code);
    return scripts;
}

void probe_scripts_free(ProbeScripts *scripts)
{
    for (size_t i = 0; i < G_N_ELEMENTS(scripts->codes); i++)
        g_hash_table_unref(scripts->codes[i]);
    g_hash_table_unref(scripts->by_path);
    g_free(scripts);
}

static void unannounce(void *id G_GNUC_UNUSED, void *code, void *data G_GNUC_UNUSED)
{
    ((Code *)code)->file = 0;
}

void probe_scripts_forget_files(ProbeScripts *scripts)
{
    g_hash_table_remove_all(scripts->by_path);
    for (size_t i = 0; i < G_N_ELEMENTS(scripts->codes); i++)
        g_hash_table_foreach(scripts->codes[i], unannounce, NULL);
}

static void begin_generation(ProbeScripts *scripts)
{
    GHashTable *oldest = scripts->codes[1];
    g_hash_table_remove_all(oldest);
    scripts->codes[1] = scripts->codes[0];
    scripts->codes[0] = oldest;
    scripts->code_bytes = 0;
    ++*scripts->code_salt;
}

/* Reads the code objects that have come, as far as the one with this id. */
static Code *find_code(ProbeScripts *scripts, uint64_t id)
{
    Code *code = g_hash_table_lookup(scripts->codes[0], GSIZE_TO_POINTER(id))
                     ?: g_hash_table_lookup(scripts->codes[1], GSIZE_TO_POINTER(id));
    for (ProbeCapture *capture; !code && (capture = probe_captures_take_code(scripts->captures));) {
        if (scripts->code_bytes > scripts->generation_bytes)
            begin_generation(scripts);
        Code *next = g_new0(Code, 1);
        next->python = pg_python_code_read(&capture->code->layout, capture->code->address,
                                           probe_capture_read, capture);
        scripts->code_bytes += CODE_OVERHEAD_BYTES + g_bytes_get_size(next->python->table);
        g_hash_table_insert(scripts->codes[0], GSIZE_TO_POINTER(capture->head->stamp), next);
        code = capture->head->stamp == id ? next : NULL;
        probe_capture_free(capture);
    }
    return code;
}

static void announce(ProbeScripts *scripts, Code *code)
{
    PgNamer *namer = probe_files_namer(scripts->files);
    char *path = code->python->file ?: (char *)"[unknown script]";
    Script *script = g_hash_table_lookup(scripts->by_path, path);
    if (!script) {
        script = g_new(Script, 1);
        *script = (Script){pg_namer_adopt(namer, &(PgFile){.path = path}, NULL),
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
        g_hash_table_insert(scripts->by_path, script->file->path, script);
    }
    code->file = probe_files_id(scripts->files, script->file);
    const char *name = code->python->name;
    code->function = name ? GPOINTER_TO_UINT(g_hash_table_lookup(script->functions, name)) : 0;
    if (code->function || !name)
        return;
    code->function = g_hash_table_size(script->functions) + 1;
    g_hash_table_insert(script->functions, g_strdup(name), GUINT_TO_POINTER(code->function));
    pg_namer_add_symbol(namer, script->file, PG_SYMBOL_FUNCTION,
                        &(PgSymbol){code->function, 1, name});
}

static PgScriptFrame name_frame(ProbeScripts *scripts, const ProbeFrameRecord *frame,
                                uint32_t position)
{
    Code *code = find_code(scripts, frame->script.code);
    if (!code)
        return (PgScriptFrame){.position = position};
    if (!code->file)
        announce(scripts, code);
    uint64_t id = frame->script.code;
    int64_t offset_bytes = frame->script.offset_bytes;
    KnownLine *known = &scripts->lines[probe_mix(id, offset_bytes) % KNOWN_LINES];
    if (known->code != id || known->offset_bytes != offset_bytes)
        *known = (KnownLine){id, offset_bytes, pg_python_code_line(code->python, offset_bytes)};
    return (PgScriptFrame){position, code->file, code->function, known->line};
}

void probe_scripts_weave(ProbeScripts *scripts, const ProbeStackRecord *record,
                         const ProbeExtent *extents, PgStack *stack,
                         PgScriptFrame frames[PROBE_MAX_FRAMES])
{
    stack->scripts = frames;
    uint32_t position = 0;
    for (uint32_t first = 0, last = 0; last < record->state.script_count; last++) {
        uint64_t anchor = record->frames[last].script.anchor;
        if (!anchor)
            continue;
        while (position < stack->depth &&
               (anchor < extents[position].start || anchor >= extents[position].end))
            position++;
        if (position == stack->depth)
            return;
        for (; first <= last; first++)
            if (record->frames[first].script.code)
                frames[stack->script_count++] =
                    name_frame(scripts, &record->frames[first], position);
    }
    if (record->state.has_more_scripts) {
        stack->depth = position + 1;
        stack->end = PG_STACK_END(TOO_DEEP);
    }
}
