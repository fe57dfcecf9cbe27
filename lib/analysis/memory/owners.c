#include "lib/analysis/memory/owners.h"

#include <inttypes.h>

#include "lib/analysis/memory/blame.h"

/* This is all that decides a page's owner, and is quick to look up. Its strings are interned. */
typedef struct {
    const char *program;
    const char *mapping;
    uint64_t detail; /* This is the id of a maker, or the address of a mapping. */
    uint64_t kind;
} Clue;

struct PgOwnerBook {
    const PgModel *model;
    PgNames *names;
    GHashTable *owners; /* This set owns them. */
    GHashTable *groups;
    GHashTable *by_clue;
};

const char *pg_owner_kind_name(PgOwnerKind kind)
{
    static const char *const names[] = {"allocation", "fault",   "freed",
                                        "file",       "mapping", "unknown"};
    return names[kind];
}

const char *pg_owner_prefix(const PgMemoryOwner *owner)
{
    if (owner->kind == PG_OWNER_FREED)
        return owner->depth ? "freed memory from " : "freed memory in ";
    return owner->kind == PG_OWNER_FILE ? "the file " : "";
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static guint hash_clue(const void *key)
{
    const Clue *clue = key;
    return mix(mix(mix(clue->kind, (uintptr_t)clue->program), (uintptr_t)clue->mapping),
               clue->detail);
}

static gboolean is_same_clue(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(Clue)) == 0;
}

static guint hash_group(const void *key)
{
    const PgMemoryOwner *owner = key;
    return mix(mix(owner->kind, (uintptr_t)owner->program), (uintptr_t)owner->label);
}

static gboolean is_same_group(const void *left, const void *right)
{
    const PgMemoryOwner *a = left;
    const PgMemoryOwner *b = right;
    return a->kind == b->kind && a->program == b->program && a->label == b->label &&
           (a->depth || a->mapping == b->mapping);
}

static guint hash_owner(const void *key)
{
    const PgMemoryOwner *owner = key;
    uint64_t hash = hash_group(owner);
    for (uint32_t i = 0; i < owner->depth; i++)
        hash = mix(hash, (uintptr_t)owner->frames[i]);
    return hash;
}

static gboolean is_same_owner(const void *left, const void *right)
{
    const PgMemoryOwner *a = left;
    const PgMemoryOwner *b = right;
    return is_same_group(a, b) && a->mapping == b->mapping && a->depth == b->depth &&
           (!a->depth || memcmp(a->frames, b->frames, a->depth * sizeof(void *)) == 0);
}

static void free_owner(void *data)
{
    PgMemoryOwner *owner = data;
    g_free((void *)owner->sites);
    g_free((void *)owner->frames);
    g_free(owner);
}

PgOwnerBook *pg_owner_book_new(const PgModel *model, PgNames *names)
{
    PgOwnerBook *book = g_new(PgOwnerBook, 1);
    *book = (PgOwnerBook){model, names,
                          g_hash_table_new_full(hash_owner, is_same_owner, free_owner, NULL),
                          g_hash_table_new(hash_group, is_same_group),
                          g_hash_table_new_full(hash_clue, is_same_clue, g_free, NULL)};
    return book;
}

void pg_owner_book_free(PgOwnerBook *book)
{
    g_hash_table_unref(book->by_clue);
    g_hash_table_unref(book->groups);
    g_hash_table_unref(book->owners);
    g_free(book);
}

guint pg_owner_book_count(const PgOwnerBook *book)
{
    return g_hash_table_size(book->owners);
}

static const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

static char *new_label(const PgMemoryOwner *owner)
{
    const PgStackFrame *place = owner->place;
    if (place && place->function && place->source && place->line)
        return g_strdup_printf("%s (%s:%d)", place->function, last_name(place->source),
                               place->line);
    if (place && place->function)
        return g_strdup(place->function);
    if (place)
        return g_strdup_printf("unnamed code in %s", last_name(place->file ?: "[unknown]"));
    if (owner->address)
        return g_strdup_printf("%s at 0x%" PRIx64, owner->mapping, owner->address);
    return g_strdup(last_name(owner->mapping ?: "[unknown]"));
}

/* Returns the book's own owner that is like `like`, whose sites it borrows. */
static const PgMemoryOwner *intern(PgOwnerBook *book, PgMemoryOwner like)
{
    const PgStackFrame *frames[PG_MAX_STACK_SITES];
    for (uint32_t i = 0; i < like.depth; i++)
        frames[i] = like.sites[i].frame;
    like.frames = frames;
    if (like.depth) {
        like.place_index = pg_blame_choose(like.sites, like.depth);
        const PgSite *site = &like.sites[like.place_index];
        /* A line of the C library would only split one function's memory into many rows. */
        like.place = pg_blame_is_plumbing(site->frame)
                         ? site->frame
                         : pg_blame_choose_inlined(pg_names_site_source(book->names, site));
    }
    g_autofree char *label = new_label(&like);
    like.label = pg_names_intern(book->names, label);
    PgMemoryOwner *owner = g_hash_table_lookup(book->owners, &like);
    if (owner)
        return owner;
    like.index = g_hash_table_size(book->owners);
    like.sites = g_memdup2(like.sites, like.depth * sizeof *like.sites);
    like.frames = g_memdup2(frames, like.depth * sizeof(void *));
    g_hash_table_add(book->owners, owner = g_memdup2(&like, sizeof like));
    if (!(owner->group = g_hash_table_lookup(book->groups, owner)))
        g_hash_table_add(book->groups, (void *)(owner->group = owner));
    return owner;
}

static Clue clue_of(PgOwnerBook *book, const PgProcess *process, const PgMapping *mapping,
                    const PgFile *file, uint32_t maker, PgHeapPage heap)
{
    if (file)
        return (Clue){.kind = PG_OWNER_FILE, .mapping = pg_names_intern(book->names, file->path)};
    Clue clue = {.program = pg_names_intern(book->names, pg_process_name(process))};
    gboolean is_plain = mapping && !mapping->shared &&
                        (mapping->kind == PG_MAPPING_ANON || mapping->kind == PG_MAPPING_HEAP);
    gboolean has_maker = pg_model_maker(book->model, maker) != NULL;
    if (heap.live_bytes_plus_1 > 1 && pg_model_maker(book->model, heap.maker)) {
        clue.kind = PG_OWNER_ALLOCATION;
        clue.detail = heap.maker;
        return clue;
    }
    clue.kind = heap.live_bytes_plus_1 == 1 ? PG_OWNER_FREED
                : has_maker                 ? PG_OWNER_FAULT
                : maker == PG_NO_MAKER      ? PG_OWNER_MAPPING
                                            : PG_OWNER_UNKNOWN;
    if (mapping && !(has_maker && is_plain))
        clue.mapping = pg_names_intern(book->names, pg_mapping_name(mapping));
    if (has_maker)
        clue.detail = maker;
    else if (clue.kind == PG_OWNER_MAPPING && mapping && mapping->kind == PG_MAPPING_ANON)
        clue.detail = mapping->start | UINT64_C(1) << 63;
    return clue;
}

const PgMemoryOwner *pg_owner_book_find(PgOwnerBook *book, const PgProcess *process,
                                        const PgMapping *mapping, const PgFile *file,
                                        uint32_t maker, PgHeapPage heap)
{
    Clue clue = clue_of(book, process, mapping, file, maker, heap);
    const PgMemoryOwner *owner = g_hash_table_lookup(book->by_clue, &clue);
    if (owner)
        return owner;
    PgSite sites[PG_MAX_STACK_SITES];
    PgMemoryOwner like = {
        .kind = clue.kind, .program = clue.program, .mapping = clue.mapping, .sites = sites};
    if (clue.detail >> 63)
        like.address = mapping->start;
    else if (clue.detail)
        like.depth =
            pg_names_maker_stack(book->names, pg_model_maker(book->model, clue.detail), sites);
    owner = intern(book, like);
    g_hash_table_insert(book->by_clue, g_memdup2(&clue, sizeof clue), (void *)owner);
    return owner;
}

const PgMemoryOwner *pg_owner_book_find_code(PgOwnerBook *book, const PgProcess *process,
                                             PgTrigger trigger)
{
    PgSite sites[PG_MAX_STACK_SITES];
    return intern(book,
                  (PgMemoryOwner){.kind = PG_OWNER_FAULT,
                                  .program = pg_names_intern(book->names, pg_process_name(process)),
                                  .depth = pg_names_stack(book->names, process, trigger, sites),
                                  .sites = sites});
}
