#include "lib/import/text/items.h"

#include <string.h>
#include <sys/mman.h>

#include "lib/analysis/names.h"
#include "lib/producer/writer/note_writer.h"
#include "lib/producer/writer/space_writer.h"

typedef struct {
    PgFile file;              /* It has only its id and its path. */
    const char *path;         /* It is interned, and is "" if the lines do not name the object. */
    GHashTable *descriptions; /* interned strings, by code address */
} Object;

typedef struct {
    uint32_t space;
    uint32_t pid;
    uint32_t word_bits;
    uint64_t next_index;
    GHashTable *objects; /* Object, by the address of a page of code */
} Process;

struct PgTextItems {
    PgNoteWriter notes;
    GStringChunk *strings;
    GPtrArray *objects;
    GHashTable *objects_by_path; /* the newest Object of each path */
    GPtrArray *processes;
    GHashTable *processes_by_pid;
    Process *current;
    Process *unannounced; /* This is the first process, if no banner came before it. */
    uint32_t default_pid;
    uint32_t banner_pid; /* It is 0 once a touch has followed the banner. */
    GStrv command;
    uint32_t space_count;
    uint64_t time_ns;
};

static void object_free(void *object)
{
    g_hash_table_unref(((Object *)object)->descriptions);
    g_free(object);
}

static void process_free(void *process)
{
    g_hash_table_unref(((Process *)process)->objects);
    g_free(process);
}

PgTextItems *pg_text_items_new(PgBatchWriter *writer, uint32_t pid)
{
    PgTextItems *items = g_new0(PgTextItems, 1);
    items->notes = (PgNoteWriter){pg_batch_writer_take, writer, &items->time_ns, NULL};
    items->default_pid = pid;
    items->strings = g_string_chunk_new(1 << 14);
    items->objects = g_ptr_array_new_with_free_func(object_free);
    items->objects_by_path = g_hash_table_new(NULL, NULL);
    items->processes = g_ptr_array_new_with_free_func(process_free);
    items->processes_by_pid = g_hash_table_new(NULL, NULL);
    return items;
}

void pg_text_items_free(PgTextItems *items)
{
    g_strfreev(items->command);
    g_hash_table_unref(items->processes_by_pid);
    g_ptr_array_unref(items->processes);
    g_hash_table_unref(items->objects_by_path);
    g_ptr_array_unref(items->objects);
    g_string_chunk_free(items->strings);
    g_free(items);
}

const char *const *pg_text_items_command(const PgTextItems *items)
{
    return (const char *const *)items->command;
}

static void announce(PgTextItems *items, uint32_t space_before_exec)
{
    PgProcessStart start = {.pid = items->current->pid,
                            .parent_space = space_before_exec,
                            .origin = space_before_exec ? PAGEIN__ORIGIN__ORIGIN_EXEC
                                                        : PAGEIN__ORIGIN__ORIGIN_UNKNOWN,
                            .command = pg_text_items_command(items),
                            .word_bits = items->current->word_bits};
    pg_write_start(&items->notes, items->current->space, &start);
}

static void begin_space(PgTextItems *items, uint32_t word_bits)
{
    Process *process = items->current;
    uint32_t space_before = process->space;
    process->space = ++items->space_count;
    process->word_bits = word_bits;
    g_hash_table_remove_all(process->objects);
    announce(items, space_before);
}

static void choose_process(PgTextItems *items, const PgTextRecord *record)
{
    uint32_t pid = items->banner_pid;
    if (pid)
        items->current = g_hash_table_lookup(items->processes_by_pid, GUINT_TO_POINTER(pid));
    if (pid && !items->current && items->unannounced &&
        items->unannounced->next_index == record->index) {
        items->current = g_steal_pointer(&items->unannounced);
        items->current->pid = pid;
        announce(items, 0);
    }
    if (!items->current || record->index < items->current->next_index) {
        gboolean is_unannounced = !pid && items->processes->len == 0;
        items->current = g_new0(Process, 1);
        items->current->pid = is_unannounced ? items->default_pid : pid;
        items->current->objects = g_hash_table_new(NULL, NULL);
        g_ptr_array_add(items->processes, items->current);
        if (is_unannounced)
            items->unannounced = items->current;
    }
    if (pid)
        g_hash_table_insert(items->processes_by_pid, GUINT_TO_POINTER(pid), items->current);
    if (items->current->word_bits != record->word_bits)
        begin_space(items, record->word_bits);
    items->banner_pid = 0;
    g_clear_pointer(&items->command, g_strfreev);
}

static Object *new_object(PgTextItems *items, const char *path)
{
    Object *object = g_new(Object, 1);
    *object = (Object){
        {.id = items->objects->len + 1, .path = (char *)path}, path, g_hash_table_new(NULL, NULL)};
    g_ptr_array_add(items->objects, object);
    g_hash_table_insert(items->objects_by_path, (void *)path, object);

    /* With one segment that covers everything, an address is its own linked address. */
    Elf64_Phdr segment = {.p_flags = PF_R | PF_X, .p_filesz = UINT64_MAX, .p_memsz = UINT64_MAX};
    g_autoptr(GArray) segments =
        g_array_append_val(g_array_new(FALSE, FALSE, sizeof segment), segment);
    pg_write_file(&items->notes,
                  &(PgFile){object->file.id, object->file.path, .segments = segments});
    return object;
}

static const char *path_in(PgTextItems *items, const char *description)
{
    const char *place = pg_names_find_place(description);
    gboolean names_object = place && g_str_has_prefix(place, "(in ");
    g_autofree char *path = names_object ? g_strndup(place + 4, strlen(place) - 5) : g_strdup("");
    return g_string_chunk_insert_const(items->strings, path);
}

static void describe_code(PgTextItems *items, const PgTextRecord *record)
{
    const char *description = g_string_chunk_insert_const(items->strings, record->description);
    const char *path = path_in(items, description);
    void *ip = GSIZE_TO_POINTER(record->ip);
    uint64_t page = record->ip & ~(uint64_t)(PG_TEXT_PAGE_BYTES - 1);
    Object *mapped = g_hash_table_lookup(items->current->objects, GSIZE_TO_POINTER(page));
    Object *object = mapped && (!*path || mapped->path == path)
                         ? mapped
                         : g_hash_table_lookup(items->objects_by_path, path);
    const char *known = object ? g_hash_table_lookup(object->descriptions, ip) : NULL;
    if (!object || (known && known != description))
        object = new_object(items, path);

    if (object != mapped) {
        g_hash_table_insert(items->current->objects, GSIZE_TO_POINTER(page), object);
        PgMapping mapping = {page,
                             PG_TEXT_PAGE_BYTES,
                             page,
                             PG_MAPPING_FILE,
                             PROT_READ | PROT_EXEC,
                             .valgrind = strstr(object->path, "/vgpreload_") != NULL,
                             .file = &object->file};
        pg_space_map((PgSpaceWriter){&items->notes, items->current->space, NULL}, &mapping, TRUE);
    }
    if (known != description) {
        g_hash_table_insert(object->descriptions, ip, (void *)description);
        pg_write_symbol(&items->notes, &object->file, PG_SYMBOL_FUNCTION,
                        &(PgSymbol){record->ip, 1, description});
    }
}

static void add_banner(PgTextItems *items, const PgTextRecord *record)
{
    if (record->command || record->pid != items->banner_pid)
        g_clear_pointer(&items->command, g_strfreev);
    items->banner_pid = record->pid;
    if (record->command && !g_shell_parse_argv(record->command, NULL, &items->command, NULL))
        items->command = g_strsplit(record->command, " ", -1);
}

void pg_text_items_add(PgTextItems *items, const PgTextRecord *record)
{
    if (record->kind == PG_TEXT_BANNER) {
        add_banner(items, record);
        return;
    }
    items->time_ns = record->clock;
    choose_process(items, record);
    if (record->index > items->current->next_index)
        pg_write_loss(&items->notes, items->current->space,
                      record->index - items->current->next_index,
                      "the numbers of the text file's lines have a gap", 0);
    items->current->next_index = record->index + 1;
    describe_code(items, record);
    PgItem touch = {
        .kind = PG_KIND(TOUCH),
        .space = items->current->space,
        .time_ns = record->clock,
        .event = {.access = record->is_code ? PG_ACCESS(EXEC) : PG_ACCESS(UNKNOWN),
                  .address = record->page,
                  .ip = record->ip},
    };
    pg_batch_writer_add(items->notes.data, &touch);
}
