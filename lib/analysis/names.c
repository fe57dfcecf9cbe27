#include "lib/analysis/names.h"

#include <string.h>

#include "lib/recording/counts.h"
#include "lib/recording/facts.h"
#include "lib/symbols/demangle.h"
#include "lib/symbols/search.h"

/* This is a prime, so that aligned addresses spread over all the slots. */
#define RECENT_COUNT 2039

/* What this machine has of a recorded file. */
typedef struct {
    PgBinary *binary;
    PgBinary *debug_file;
    gboolean debug_file_tried;
    PgFile *layout;     /* the binary's segments, which a run without names does not have */
    GHashTable *frames; /* The innermost PgStackFrame, by linked address. */
} Local;

struct PgNames {
    const PgModel *model;
    gboolean is_text;
    gboolean forgoes_lines;
    gboolean uses_debug_files;
    GStringChunk *strings;
    GHashTable *readable; /* the demangled name, by PgSymbol */
    GHashTable *locals;   /* Local, by PgFile */
    GHashTable *frames;   /* A set of PgStackFrame. */
    GPtrArray *refusals;
    /* Named code that was looked up lately, by a hash of its linked address. */
    struct {
        const PgFile *image;
        const PgFile *file;
        uint64_t address;
        const PgStackFrame *frame;
    } recent[RECENT_COUNT];
};

static guint hash_frame(const void *key)
{
    const PgStackFrame *frame = key;
    return g_direct_hash(frame->label) * 31 + g_direct_hash(frame->inlined_in) + frame->line;
}

static gboolean is_same_frame(const void *left, const void *right)
{
    const PgStackFrame *a = left;
    const PgStackFrame *b = right;
    return a->function == b->function && a->source == b->source && a->line == b->line &&
           a->kind == b->kind && a->file == b->file && a->label == b->label &&
           a->inlined_in == b->inlined_in;
}

static void local_free(void *data)
{
    Local *local = data;
    g_clear_pointer(&local->binary, pg_binary_free);
    g_clear_pointer(&local->debug_file, pg_binary_free);
    pg_file_free(local->layout);
    g_hash_table_unref(local->frames);
    g_free(local);
}

PgNames *pg_names_new(const PgModel *model)
{
    PgNames *names = g_new0(PgNames, 1);
    names->model = model;
    names->is_text = pg_run_holds(model->header, PG_FACT(DESCRIPTIONS));
    names->uses_debug_files = model->header->names_omitted || pg_search_is_directed();
    names->strings = g_string_chunk_new(1 << 14);
    names->readable = g_hash_table_new(NULL, NULL);
    names->locals = g_hash_table_new_full(NULL, NULL, NULL, local_free);
    names->frames = g_hash_table_new_full(hash_frame, is_same_frame, g_free, NULL);
    names->refusals = g_ptr_array_new_with_free_func(g_free);
    return names;
}

void pg_names_free(PgNames *names)
{
    g_ptr_array_unref(names->refusals);
    g_hash_table_unref(names->frames);
    g_hash_table_unref(names->locals);
    g_hash_table_unref(names->readable);
    g_string_chunk_free(names->strings);
    g_free(names);
}

void pg_names_use_debug_files(PgNames *names)
{
    names->uses_debug_files = TRUE;
}

void pg_names_forgo_lines(PgNames *names)
{
    names->forgoes_lines = TRUE;
}

const GPtrArray *pg_names_refusals(const PgNames *names)
{
    return names->refusals;
}

static Local *local_of(PgNames *names, const PgFile *file)
{
    Local *local = g_hash_table_lookup(names->locals, file);
    if (!local) {
        local = g_new0(Local, 1);
        local->binary = names->is_text ? NULL : pg_search_binary(file, names->refusals);
        local->layout = pg_file_new(file->id, file->path);
        local->frames = g_hash_table_new(NULL, NULL);
        if (local->binary)
            pg_binary_describe(local->binary, local->layout);
        g_hash_table_insert(names->locals, (void *)file, local);
    }
    return local;
}

static PgBinary *debug_file_of(PgNames *names, const PgFile *file)
{
    Local *local = local_of(names, file);
    if (names->uses_debug_files && !names->is_text && !local->debug_file_tried) {
        local->debug_file_tried = TRUE;
        local->debug_file = pg_search_debug_file(file, local->binary, names->refusals);
    }
    return local->debug_file;
}

/* Returns the exact build of `file` that was recorded, or NULL if this machine does not have it. */
static PgBinary *binary_of(PgNames *names, const PgFile *file)
{
    return file ? local_of(names, file)->binary : NULL;
}

PgBinary *pg_names_lines(PgNames *names, const PgFile *file)
{
    PgBinary *binary = binary_of(names, file);
    if (!file || (binary && pg_binary_has_dwarf(binary)))
        return binary;
    return debug_file_of(names, file) ?: binary;
}

const PgFile *pg_names_link(PgNames *names, const PgMapping *mapping, uint64_t *address)
{
    if (mapping && mapping->image) {
        *address -= mapping->bias;
        return mapping->image;
    }
    if (!mapping || !mapping->file || !names->model->header->names_omitted)
        return NULL;
    const GArray *segments = local_of(names, mapping->file)->layout->segments;
    uint64_t offset = *address - mapping->start + mapping->offset;
    for (guint i = 0; i < segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(segments, Elf64_Phdr, i);
        if (offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return mapping->file;
        }
    }
    return NULL;
}

const PgSymbol *pg_names_find(PgNames *names, const PgMapping *mapping, PgSymbolKind kind,
                              uint64_t address)
{
    const PgSymbol *symbol = pg_mapping_find_symbol(mapping, kind, address);
    if (symbol || !names->uses_debug_files)
        return symbol;
    const PgFile *file = pg_names_link(names, mapping, &address);
    PgBinary *binary = binary_of(names, file);
    symbol = binary ? pg_binary_find_symbol(binary, kind, address) : NULL;
    if (symbol || !file || (binary && pg_binary_has_debug_data(binary)))
        return symbol;
    binary = debug_file_of(names, file);
    return binary ? pg_binary_find_symbol(binary, kind, address) : NULL;
}

/* The strings of `frame` must have been interned. */
static const PgStackFrame *intern_frame(PgNames *names, PgStackFrame frame)
{
    frame.label = frame.label ?: frame.function;
    g_autofree char *label = frame.label ? NULL : pg_stack_frame_label_of_file(frame.file);
    frame.label = frame.label ?: pg_names_intern(names, label);
    PgStackFrame *known = g_hash_table_lookup(names->frames, &frame);
    if (!known)
        g_hash_table_add(names->frames, known = g_memdup2(&frame, sizeof frame));
    return known;
}

const PgStackFrame *pg_names_frame(PgNames *names, const PgMapping *mapping, uint64_t ip)
{
    if (!ip && pg_run_is_counted(names->model->header))
        return intern_frame(
            names, (PgStackFrame){.function = pg_names_intern(names, PG_NOT_SAMPLED_NAME)});
    const PgFile *image = mapping ? mapping->image : NULL;
    uint64_t address = image ? ip - mapping->bias : 0;
    typeof(*names->recent) *recent = &names->recent[address % RECENT_COUNT];
    if (image && recent->image == image && recent->file == mapping->file &&
        recent->address == address)
        return recent->frame;

    const PgSymbol *symbol = pg_names_find(names, mapping, PG_SYMBOL_FUNCTION, ip);
    const char *file = pg_names_symbol_file(names, mapping, symbol);
    const PgStackFrame *frame = intern_frame(
        names, (PgStackFrame){.function = pg_names_readable(names, symbol), .file = file});
    /* Code that has no name now may get one from a later note. */
    if (image && symbol)
        *recent = (typeof(*recent)){image, mapping->file, address, frame};
    return frame;
}

const PgStackFrame *pg_names_source_frame(PgNames *names, const PgMapping *mapping, uint64_t ip)
{
    uint64_t address = ip;
    const PgFile *file = pg_names_link(names, mapping, &address);
    PgBinary *binary = pg_names_lines(names, file);
    if (!binary)
        return pg_names_frame(names, mapping, ip);
    GHashTable *known = local_of(names, file)->frames;
    const PgStackFrame *frame = g_hash_table_lookup(known, GSIZE_TO_POINTER(address));
    if (frame)
        return frame;

    const PgStackFrame *plain = pg_names_frame(names, mapping, ip);
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(PgStackFrame));
    pg_binary_find_frames(binary, address, found);
    for (guint i = found->len; i-- > 0;) {
        const PgStackFrame *next = &g_array_index(found, PgStackFrame, i);
        /* The symbol names the outermost frame, unless several functions were folded into it. */
        gboolean takes_symbol = !frame && plain->function && !(next->is_folded && next->function);
        g_autofree char *name =
            next->function && !takes_symbol ? pg_demangle(next->function) : NULL;
        frame = intern_frame(names,
                             (PgStackFrame){.function = takes_symbol ? plain->function
                                                                     : pg_names_intern(names, name),
                                            .source = pg_names_intern(names, next->source),
                                            .line = next->line,
                                            .file = plain->file,
                                            .inlined_in = frame});
    }
    g_hash_table_insert(known, GSIZE_TO_POINTER(address), (void *)(frame ?: plain));
    return frame ?: plain;
}

PgSite pg_names_site(PgNames *names, const PgProcess *process, uint64_t ip)
{
    const PgMapping *mapping = process ? pg_process_mapping(process, ip) : NULL;
    return (PgSite){ip, mapping, pg_names_frame(names, mapping, ip)};
}

const PgStackFrame *pg_names_site_source(PgNames *names, const PgSite *site)
{
    return site->frame->kind == PG_STACK_FRAME_NATIVE && !names->forgoes_lines
               ? pg_names_source_frame(names, site->mapping, site->ip)
               : site->frame;
}

static const PgStackFrame *script_frame(PgNames *names, const PgScriptFrame *script)
{
    const PgFile *file = pg_model_file(names->model, script->file);
    const PgSymbol *symbol =
        file ? pg_file_find_symbol(file, PG_SYMBOL_FUNCTION, script->function) : NULL;
    const char *source = pg_names_intern(names, file ? file->path : NULL);
    PgStackFrame frame = {.function = pg_names_intern(names, symbol ? symbol->name : NULL),
                          .source = source,
                          .line = (int)MIN(script->line, INT_MAX),
                          .kind = PG_STACK_FRAME_SCRIPT,
                          .file = source};
    /* A name such as "<module>" or "<lambda>" tells nothing without its file. */
    if (frame.function && *frame.function == '<' && source) {
        g_autofree char *name = g_path_get_basename(source);
        g_autofree char *label = g_strdup_printf("%s (%s)", frame.function, name);
        frame.label = pg_names_intern(names, label);
    }
    return intern_frame(names, frame);
}

size_t pg_names_stack(PgNames *names, const PgProcess *process, PgTrigger trigger,
                      PgSite sites[PG_MAX_STACK_SITES])
{
    static const PgStackFrame gaps[PG_STACK_END_COUNT] = {
        [PG_STACK_END(TOO_DEEP)] = {.kind = PG_STACK_FRAME_GAP, .label = "[deeper than --stacks]"},
        [PG_STACK_END(CUT_SHORT)] = {.kind = PG_STACK_FRAME_GAP, .label = "[cut short]"},
    };
    const PgStack *stack = trigger.stack ? pg_model_stack(names->model, trigger.stack) : NULL;
    if (!stack || !stack->depth) {
        sites[0] = pg_names_site(names, process, trigger.ip);
        return 1;
    }
    size_t count = 0;
    for (uint32_t i = 0, n = 0; i < stack->depth; i++) {
        sites[count++] = pg_names_site(names, process, stack->ips[i]);
        for (; n < stack->script_count && stack->scripts[n].position <= i; n++)
            sites[count++] = (PgSite){stack->ips[i], NULL, script_frame(names, &stack->scripts[n])};
    }
    if (gaps[stack->end].label)
        sites[count++] = (PgSite){.frame = &gaps[stack->end]};
    return count;
}

size_t pg_names_maker_stack(PgNames *names, const PgMaker *maker, PgSite sites[PG_MAX_STACK_SITES])
{
    size_t count =
        pg_names_stack(names, NULL, (PgTrigger){.ip = maker->ip, .stack = maker->stack}, sites);
    for (PgSite *site = sites; site < sites + count; site++) {
        if (site->frame->kind != PG_STACK_FRAME_NATIVE)
            continue;
        site->mapping = pg_maker_mapping(names->model, maker, site->ip);
        site->frame = pg_names_frame(names, site->mapping, site->ip);
    }
    return count;
}

const char *pg_names_find_place(const char *description)
{
    if (!g_str_has_suffix(description, ")"))
        return NULL;
    /* A C++ name has brackets of its own, and a path may have them too. */
    const char *object = strstr(description, " (in ");
    while (object && !strchr("/.", object[5]) && strstr(object + 1, " (in "))
        object = strstr(object + 1, " (in ");
    if (object)
        return object + 1;

    const char *last = description + strlen(description) - 1;
    const char *digits = last;
    while (digits > description && g_ascii_isdigit(digits[-1]))
        digits--;
    if (digits == last || digits == description || digits[-1] != ':')
        return NULL;
    int depth = 0;
    for (const char *at = last; at > description; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth == 0)
            return at[-1] == ' ' ? at : NULL;
    }
    return NULL;
}

static char *function_of_description(const char *description)
{
    const char *place = pg_names_find_place(description);
    g_autofree char *name =
        place ? g_strndup(description, place - 1 - description) : g_strdup(description);
    return strcmp(name, "???") == 0 ? NULL : pg_demangle(name);
}

const char *pg_names_readable(PgNames *names, const PgSymbol *symbol)
{
    void *readable = NULL;
    if (!symbol || g_hash_table_lookup_extended(names->readable, symbol, NULL, &readable))
        return readable;
    g_autofree char *name =
        names->is_text ? function_of_description(symbol->name) : pg_demangle(symbol->name);
    if (name && *name)
        readable = g_string_chunk_insert_const(names->strings, name);
    g_hash_table_insert(names->readable, (void *)symbol, readable);
    return readable;
}

const char *pg_names_mapping(const PgNames *names, const PgMapping *mapping)
{
    const char *name = mapping ? pg_mapping_name(mapping) : NULL;
    return name && names->is_text && *name == '[' ? NULL : name;
}

const char *pg_names_symbol_file(PgNames *names, const PgMapping *mapping, const PgSymbol *symbol)
{
    /* A .bss is anonymous memory, but its variables belong to a file. */
    if (symbol && !mapping->file)
        return pg_names_intern(names, mapping->image->path);
    return pg_names_intern(names, pg_names_mapping(names, mapping));
}

gboolean pg_names_is_generated(const char *file)
{
    return file && (g_str_has_suffix(file, "anon]") || g_str_has_prefix(file, "/memfd:"));
}

const char *pg_names_intern(PgNames *names, const char *text)
{
    return text ? g_string_chunk_insert_const(names->strings, text) : NULL;
}
