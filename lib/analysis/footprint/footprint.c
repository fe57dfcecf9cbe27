#include "lib/analysis/footprint/footprint.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/path_walk.h"
#include "lib/recording/bytes.h"
#include "lib/recording/facts.h"

#define MAX_DEPTH 256
#define MAX_GAPS 16
#define CONTENT_USES                                                                               \
    (PG_USE_BIT(EXECUTE) | PG_USE_BIT(INTERPRET) | PG_USE_BIT(OPEN) | PG_USE_BIT(MAP) |            \
     PG_USE_BIT(LIST) | PG_USE_BIT(FOLLOW) | PG_USE_BIT(READ_LINK))
#define CHANGING_USES                                                                              \
    (PG_USE_BIT(WRITE) | PG_USE_BIT(CREATE) | PG_USE_BIT(REMOVE) | PG_USE_BIT(ALTER))

static void free_used(void *data)
{
    PgUsedPath *used = data;
    pg_ranges_clear(&used->touched);
    pg_ranges_clear(&used->faulted);
    g_free(used->users);
    g_free(used);
}

PgFootprint *pg_footprint_new(void)
{
    PgFootprint *footprint = g_new0(PgFootprint, 1);
    footprint->paths = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_used);
    footprint->gaps = g_ptr_array_new();
    footprint->ports = g_array_new(FALSE, FALSE, sizeof(PgUsedPort));
    footprint->options = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    footprint->texts = g_string_chunk_new(1 << 16);
    footprint->by_file = g_hash_table_new(NULL, NULL);
    return footprint;
}

void pg_footprint_free(PgFootprint *footprint)
{
    g_hash_table_unref(footprint->paths);
    g_ptr_array_unref(footprint->gaps);
    g_array_unref(footprint->ports);
    g_hash_table_unref(footprint->options);
    g_string_chunk_free(footprint->texts);
    g_hash_table_unref(footprint->by_file);
    g_free(footprint);
}

static const char *keep(PgFootprint *footprint, const char *text)
{
    return text && *text ? g_string_chunk_insert_const(footprint->texts, text) : NULL;
}

static void add_gap(PgFootprint *footprint, const char *cause)
{
    const char *kept = footprint->gaps->len < MAX_GAPS ? keep(footprint, cause) : NULL;
    if (kept && !g_ptr_array_find(footprint->gaps, kept, NULL))
        g_ptr_array_add(footprint->gaps, (char *)kept);
}

gboolean pg_footprint_takes_path(const char *path)
{
    size_t depth = 0, length = 0;
    for (; path[length]; length++)
        depth += path[length] == '/';
    return length < PATH_MAX && depth <= MAX_DEPTH && pg_path_is_resolved(path);
}

static PgUsedPath *find(PgFootprint *footprint, const char *path)
{
    PgUsedPath *used = g_hash_table_lookup(footprint->paths, path);
    if (!used) {
        used = g_new0(PgUsedPath, 1);
        used->path = g_string_chunk_insert(footprint->texts, path);
        g_hash_table_insert(footprint->paths, (char *)used->path, used);
    }
    return used;
}

static void add_user(PgFootprint *footprint, PgUsedPath *used, PgPathUser user)
{
    PgPathUser *known = NULL;
    for (guint i = 0; i < used->user_count; i++)
        if (used->users[i].space == user.space && used->users[i].run == user.run)
            known = &used->users[i];
    if (!known && used->user_count == PG_MAX_PATH_USERS) {
        used->has_more_users = TRUE;
        return;
    }
    if (!known) {
        used->users = g_renew(PgPathUser, used->users, used->user_count + 1);
        known = &used->users[used->user_count++];
        *known =
            (PgPathUser){user.run, user.space, user.pid, 0, keep(footprint, user.program), NULL};
    }
    known->uses |= user.uses;
    if (!known->asked)
        known->asked = keep(footprint, user.asked);
}

static void add_use(PgFootprint *footprint, PgUsedPath *used, const PgItem *item, Pagein__Use use,
                    const char *asked)
{
    if (use == PG_USE(CREATE) && !(used->uses & CONTENT_USES))
        used->need = PG_NEED_CREATED;
    used->uses |= 1u << use;
    add_user(footprint, used,
             (PgPathUser){.space = item->space, .uses = 1u << use, .asked = asked});
}

static void add_io(PgUsedPath *used, const Pagein__FileUse *note)
{
    uint64_t *sum = note->use == PG_USE(WRITE) ? &used->written_bytes : &used->read_bytes;
    *sum += MIN(note->io_bytes, G_MAXINT64 - *sum);
    uint64_t position = 0;
    for (size_t i = 0; i + 1 < note->n_ranges; i += 2) {
        pg_ranges_add(&used->touched, position + note->ranges[i], note->ranges[i + 1]);
        position += note->ranges[i] + note->ranges[i + 1];
    }
}

/*
 * Guesses whether a process relies on the type that a listing gives for each name. No system call
 * shows that, so the guess goes by the program's name and arguments.
 */
static gboolean goes_by_types(const PgProcess *process)
{
    static const char *const programs[] = {"fd", "fdfind", "rg", "tree", NULL};
    static const char *const words_of_find[] = {"-type", "-xtype", "-printf", NULL};
    for (GStrv word = process->command; *word; word++)
        if (g_strv_contains(words_of_find, *word))
            return TRUE;
    return g_strv_contains(programs, pg_process_name(process));
}

static void add_note(PgFootprint *footprint, const PgProcess *process, const PgItem *item,
                     const Pagein__FileUse *note)
{
    g_autofree char *path = pg_bytes_dup(note->path);
    if (strlen(path) != note->path.len || !pg_footprint_takes_path(path)) {
        add_gap(footprint, "some paths are ignored: they are not absolute and resolved, or have "
                           "more than 4,095 bytes or 256 names");
        return;
    }
    /* An unknown use comes from a newer pagein. It still shows that the file was there. */
    Pagein__Use use = note->use > 0 && note->use < PG_USE_COUNT ? note->use : PG_USE(STAT);
    PgUsedPath *used = find(footprint, path);
    /*
     * The first look at a file holds, with two exceptions: what a listing said may be old, and a
     * file that is being made grows.
     */
    gboolean is_stale = !(used->uses & ~PG_USE_BIT(NAME)) || used->need == PG_NEED_CREATED;
    if (note->mode && (!(used->mode & ALLPERMS) || is_stale)) {
        g_autofree char *target = pg_bytes_dup(note->target);
        used->mode = note->mode;
        used->size_bytes = MIN(note->size_bytes, G_MAXINT64);
        used->modified_ns = note->modified_ns;
        used->target = keep(footprint, target);
    }
    used->is_listed_by_type |= use == PG_USE(LIST) && process && goes_by_types(process);
    if (note->error)
        used->error = (int)note->error;
    g_autofree char *asked = pg_bytes_dup(note->asked);
    add_use(footprint, used, item, use, asked);
    add_io(used, note);
}

/*
 * A file that the run itself created is not one that it needs, even if the filter hides the process
 * that made it.
 */
static void note_creation(PgFootprint *footprint, const Pagein__FileUse *note)
{
    g_autofree char *path = pg_bytes_dup(note->path);
    PgUsedPath *used = pg_footprint_takes_path(path) ? find(footprint, path) : NULL;
    if (used && !(used->uses & CONTENT_USES))
        used->need = PG_NEED_CREATED;
}

/*
 * Returns the entry of a mapping's file, and adds it if need be. Returns NULL for Valgrind's own
 * mappings, and for memory that only looks like a file.
 */
static PgUsedPath *find_mapped(PgFootprint *footprint, const PgMapping *mapping)
{
    const PgFile *file = mapping && !mapping->valgrind ? mapping->file : NULL;
    void *found = NULL;
    if (!file || g_hash_table_lookup_extended(footprint->by_file, file, NULL, &found))
        return found;
    const char *path = file->path;
    PgUsedPath *used = g_hash_table_lookup(footprint->paths, path);
    if (!used && !pg_path_names_memory(path) && pg_footprint_takes_path(path))
        used = find(footprint, path);
    if (used && !used->mode && file->modified_ns) {
        used->mode = S_IFREG;
        used->size_bytes = MIN(file->size_bytes, G_MAXINT64);
        used->modified_ns = file->modified_ns;
    }
    g_hash_table_insert(footprint->by_file, (void *)file, used);
    return used;
}

static void add_pages(PgFootprint *footprint, const PgModel *model, const PgProcess *process,
                      const PgItem *item)
{
    const PgMapping *mapping = pg_process_mapping(process, item->event.address);
    PgUsedPath *used = find_mapped(footprint, mapping);
    if (!used)
        return;
    if (!(used->uses & PG_USE_BIT(MAP)))
        add_use(footprint, used, item, PG_USE(MAP), NULL);
    /* The few pages that a counted run names would pass for all that were faulted in. */
    if (pg_run_is_counted(model->header))
        return;
    uint64_t page = item->event.address >> model->page_shift << model->page_shift;
    pg_ranges_add(item->kind == PG_KIND(TOUCH) ? &used->touched : &used->faulted,
                  page - mapping->start + mapping->offset,
                  ((uint64_t)item->event.extra_pages + 1) << model->page_shift);
}

static void add_port(PgFootprint *footprint, PgUsedPort port)
{
    GArray *ports = footprint->ports;
    guint i = 0;
    while (i < ports->len && g_array_index(ports, PgUsedPort, i).number < port.number)
        i++;
    if (i == ports->len || g_array_index(ports, PgUsedPort, i).number != port.number)
        g_array_insert_val(ports, i, port);
    g_array_index(ports, PgUsedPort, i).on_loopback |= port.on_loopback;
    g_array_index(ports, PgUsedPort, i).on_others |= port.on_others;
}

static void add_listener(PgFootprint *footprint, const Pagein__Listen *note)
{
    footprint->is_server = TRUE;
    if (note->port && note->port <= G_MAXUINT16)
        add_port(footprint, (PgUsedPort){note->port, note->on_ipv4_loopback,
                                         note->on_ipv4 && !note->on_ipv4_loopback});
}

static void observe(void *data, const PgStep *step)
{
    PgFootprint *footprint = data;
    const PgItem *item = step->item;
    const PgProcess *process = step->process;
    if (pg_item_note(item, PG_NOTE(FILE_GAP))) {
        g_autofree char *cause = pg_bytes_dup(item->note->file_gap->cause);
        add_gap(footprint, cause);
    } else if (pg_item_note(item, PG_NOTE(LISTEN))) {
        add_listener(footprint, item->note->listen);
    } else if (pg_item_note(item, PG_NOTE(FILE_USE))) {
        const Pagein__FileUse *use = item->note->file_use;
        gboolean is_way = use->use == PG_USE(FOLLOW) || use->use == PG_USE(ENTER);
        if (step->weight || (is_way && footprint->keeps_ways))
            add_note(footprint, process, item, use);
        else if (use->use == PG_USE(CREATE))
            note_creation(footprint, use);
    } else if (!process || !step->weight) {
        return;
    } else if (pg_kind_is(item->kind, PG_IS_PAGE_IN) || item->kind == PG_KIND(MAP)) {
        add_pages(footprint, step->model, process, item);
    } else if (pg_item_note(item, PG_NOTE(MAP))) {
        const PgMapping *mapping = pg_process_mapping(process, item->note->map->start);
        PgUsedPath *used = find_mapped(footprint, mapping);
        /* A forked child has its parent's mappings, and has not asked for them. */
        if (used && (process->origin != PAGEIN__ORIGIN__ORIGIN_FORK || !used->uses))
            add_use(footprint, used, item, PG_USE(MAP), NULL);
    }
}

static void *start(const PgPass *pass G_GNUC_UNUSED)
{
    return pg_footprint_new();
}

const PgAnalysis pg_footprint_analysis = {
    .start = start, .observe = observe, .free = (GDestroyNotify)pg_footprint_free};

static gboolean is_within_created(const PgFootprint *run, const char *path)
{
    g_autofree char *folder = g_strdup(path);
    for (char *slash; *folder; *slash = '\0') {
        const PgUsedPath *used = g_hash_table_lookup(run->paths, folder);
        if (used && used->need == PG_NEED_CREATED)
            return TRUE;
        slash = strrchr(folder, '/');
    }
    return FALSE;
}

static PgNeed need_of(const PgFootprint *run, const PgUsedPath *used)
{
    uint32_t uses = used->uses & ~PG_USE_BIT(FAIL);
    if (pg_path_is_kernels(used->path))
        return PG_NEED_KERNEL;
    if (!uses)
        return PG_NEED_FAILED;
    if (is_within_created(run, used->path))
        return PG_NEED_CREATED;
    if (uses == PG_USE_BIT(NAME))
        return PG_NEED_NAME;
    gboolean is_passage = !(uses & ~(PG_USE_BIT(NAME) | PG_USE_BIT(SEARCH))) && S_ISDIR(used->mode);
    return is_passage ? PG_NEED_PASSAGE : PG_NEED_WHOLE;
}

static void unite_facts(PgFootprint *all, PgUsedPath *sum, const PgUsedPath *used, PgNeed need)
{
    if (need == PG_NEED_WHOLE && sum->need == need && S_ISREG(used->mode) && sum->mode)
        sum->varies |= used->size_bytes != sum->size_bytes || used->modified_ns != sum->modified_ns;
    if (used->mode && (!sum->mode || need > sum->need ||
                       (need == sum->need && used->modified_ns > sum->modified_ns))) {
        sum->mode = used->mode;
        sum->size_bytes = used->size_bytes;
        sum->modified_ns = used->modified_ns;
        sum->target = keep(all, used->target);
    }
    sum->need = MAX(sum->need, need);
    sum->altered |= need == PG_NEED_WHOLE && used->uses & CHANGING_USES;
    sum->is_listed_by_type |= used->is_listed_by_type;
    sum->uses |= used->uses;
    sum->error = used->error ? used->error : sum->error;
}

/* Returns when a run ended, counted from 1970. */
static uint64_t end_of(const PgModel *model)
{
    const Pagein__RunHeader *header = model->header;
    return header->start_wall_ns + model->time_ns - MIN(header->start_time_ns, model->time_ns);
}

/*
 * Updates the span of the run that last altered or needed a path. Call it before unite_facts(),
 * while `sum` still describes the earlier runs alone.
 */
static void unite_span(PgUsedPath *sum, const PgUsedPath *used, const PgModel *model)
{
    const Pagein__RunHeader *header = model->header;
    uint64_t end_ns = end_of(model);
    gboolean alters = (used->uses & CHANGING_USES) != 0;
    if (alters == sum->altered ? end_ns > sum->run_end_ns : alters) {
        sum->run_start_ns = header->start_wall_ns;
        sum->run_end_ns = end_ns;
    }
}

gboolean pg_used_path_is_log(const PgUsedPath *used)
{
    /* A file that was renamed or linked may have been read under its other name. */
    uint32_t looks = PG_USE_BIT(READ) | PG_USE_BIT(MAP) | PG_USE_BIT(EXECUTE) |
                     PG_USE_BIT(INTERPRET) | PG_USE_BIT(REMOVE);
    return used->uses & PG_USE_BIT(APPEND) && !(used->uses & looks);
}

uint64_t pg_used_path_size(const PgUsedPath *used)
{
    return used->need == PG_NEED_CREATED ? MAX(used->size_bytes, used->touched_bytes)
                                         : used->size_bytes;
}

static void unite_amounts(PgUsedPath *sum, const PgUsedPath *used, const PgModel *model)
{
    sum->read_bytes += MIN(used->read_bytes, G_MAXINT64 - sum->read_bytes);
    sum->written_bytes += MIN(used->written_bytes, G_MAXINT64 - sum->written_bytes);
    pg_ranges_add_all(&sum->touched, &used->touched);
    pg_ranges_add_all(&sum->faulted, &used->faulted);
    gboolean is_mapped =
        used->uses & (PG_USE_BIT(MAP) | PG_USE_BIT(EXECUTE) | PG_USE_BIT(INTERPRET));
    sum->knows_touches |= used->uses & ~(PG_USE_BIT(NAME) | PG_USE_BIT(FAIL)) &&
                          (pg_run_holds(model->header, PG_FACT(TOUCHES)) || !is_mapped);
    uint64_t end = sum->need == PG_NEED_CREATED ? G_MAXINT64 : sum->size_bytes;
    sum->touched_bytes = pg_ranges_count_bytes(&sum->touched, end);
    sum->faulted_bytes = pg_ranges_count_bytes(&sum->faulted, end);
}

static void unite_gaps(PgFootprint *all, const PgFootprint *run, const PgModel *model)
{
    if (pg_run_is_counted(model->header))
        add_gap(all, "a light run shows only the files of code, and those that had a major fault");
    else if (!pg_run_holds(model->header, PG_FACT(FILE_USES)))
        add_gap(all, "a run recorded no uses of files, so only those that it mapped are known");
    else if (model->restored_part_count)
        add_gap(all, "a run begins at a checkpoint, which does not keep the uses of files");
    if (model->loss_count)
        add_gap(all, "a run lost events while it was recorded");
    for (guint i = 0; i < run->gaps->len; i++)
        add_gap(all, run->gaps->pdata[i]);
}

static void add_options(PgFootprint *all, const PgProcess *process)
{
    for (GStrv word = process->command; *word; word++) {
        if (!g_str_has_prefix(*word, "--"))
            continue;
        if (strchr(*word, '='))
            g_hash_table_add(all->options, g_strdup(*word));
        else if (word[1])
            g_hash_table_add(all->options, g_strconcat(*word, "=", word[1], NULL));
    }
}

/* Returns the last program that the recorded command's own process ran, or NULL. */
static const PgProcess *find_command(const PgModel *model)
{
    const PgProcess *command = NULL;
    for (guint i = 0; i < model->processes->len; i++) {
        const PgProcess *process = model->processes->pdata[i];
        if (!command ||
            (process->pid == command->pid && process->origin == PAGEIN__ORIGIN__ORIGIN_EXEC))
            command = process;
    }
    return command;
}

static gboolean leaves_daemon(const PgModel *model, const PgProcess *command)
{
    for (guint i = 0; i < model->processes->len; i++) {
        const PgProcess *process = model->processes->pdata[i];
        if (!process->ended || process->end_time_ns > command->end_time_ns)
            return TRUE;
    }
    return FALSE;
}

static void unite_service(PgFootprint *all, const PgFootprint *run, const PgModel *model)
{
    all->is_server |= run->is_server;
    all->end_ns = MAX(all->end_ns, end_of(model));
    for (guint i = 0; i < run->ports->len; i++)
        add_port(all, g_array_index(run->ports, PgUsedPort, i));
    if (all->run_count)
        return;
    const Pagein__User *user = model->header->user;
    const PgProcess *command = find_command(model);
    gboolean has_exited = command && command->ending == PAGEIN__ENDING__ENDING_EXIT;
    all->exit_status = has_exited ? command->status : 0;
    all->leaves_daemon = has_exited && !command->status && leaves_daemon(model, command);
    all->uid = user ? user->uid : 0;
    all->gid = user ? user->gid : 0;
}

void pg_footprint_unite(PgFootprint *all, const PgFootprint *run, const PgModel *model)
{
    GHashTableIter paths;
    g_hash_table_iter_init(&paths, run->paths);
    for (const PgUsedPath *used; g_hash_table_iter_next(&paths, NULL, (void **)&used);) {
        if (!used->uses && used->need == PG_NEED_CREATED)
            continue;
        PgUsedPath *sum = find(all, used->path);
        PgNeed need = need_of(run, used);
        if (need == PG_NEED_WHOLE)
            unite_span(sum, used, model);
        unite_facts(all, sum, used, need);
        unite_amounts(sum, used, model);
        sum->has_more_users |= used->has_more_users;
        for (guint i = 0; i < used->user_count; i++) {
            PgPathUser user = used->users[i];
            const PgProcess *process = pg_model_process(model, user.space);
            user.run = all->run_count;
            user.pid = process ? process->pid : 0;
            user.program = process ? pg_process_name(process) : "?";
            add_user(all, sum, user);
        }
    }
    for (guint i = 0; i < model->processes->len; i++)
        add_options(all, model->processes->pdata[i]);
    unite_gaps(all, run, model);
    unite_service(all, run, model);
    all->run_count++;
}

int pg_footprint_compare_paths(const char *one, const char *other)
{
    while (*one && *one == *other)
        one++, other++;
    int a = *one == '/' ? 1 : *one ? (guchar)*one + 1 : 0;
    int b = *other == '/' ? 1 : *other ? (guchar)*other + 1 : 0;
    return a - b;
}

char *pg_footprint_describe_uses(uint32_t uses)
{
    if (uses & (PG_USE_BIT(EXECUTE) | PG_USE_BIT(INTERPRET)))
        uses &= ~PG_USE_BIT(MAP);
    if (uses & (PG_USE_BIT(MAP) | PG_USE_BIT(READ) | PG_USE_BIT(WRITE) | PG_USE_BIT(LIST) |
                PG_USE_BIT(APPEND)))
        uses &= ~PG_USE_BIT(OPEN);
    if (uses & ~(PG_USE_BIT(NAME) | PG_USE_BIT(SEARCH) | PG_USE_BIT(FAIL)))
        uses &= ~(PG_USE_BIT(NAME) | PG_USE_BIT(SEARCH));
    GString *text = g_string_new(NULL);
    for (int use = 1; use < PG_USE_COUNT; use++)
        if (uses & 1u << use)
            g_string_append_printf(text, "%s%s", text->len ? ", " : "", pg_use_name(use));
    return g_string_free(text, FALSE);
}
