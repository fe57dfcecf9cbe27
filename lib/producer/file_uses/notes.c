#include "lib/producer/file_uses/notes.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/path_walk.h"
#include "lib/producer/file_uses/listeners.h"
#include "lib/producer/file_uses/moves.h"
#include "lib/producer/file_uses/tally.h"
#include "lib/recording/bytes.h"

#define SUM_INTERVAL_NS UINT64_C(500000000)
#define MAX_INTERPRETERS 6 /* The kernel gives up on a longer chain of scripts. */

/* A regular file that the run has opened, under the name that it last used. */
typedef struct {
    uint64_t device;
    uint64_t inode;
    char path[];
} Opened;

struct PgFileNotes {
    PgProducer *producer;
    PgFileFacts *facts;
    PgFileTally *tally;
    PgFileMoves *moves;
    PgListeners *listeners;
    GHashTable *opened;  /* Opened */
    GHashTable *listed;  /* the folders whose names have been noted */
    GHashTable *left;    /* by tid: the thread's working directory before its latest chdir */
    GHashTable *targets; /* by tid: the target of the link that the next step creates */
    GHashTable *origins; /* by tid: the first path of the file that the next step renames */
    GHashTable *gaps;    /* the causes that have been noted */
    gboolean has_begun;
    uint64_t sums_due_ns;

    /* These two fields are valid only while an event is being handled. */
    const PgFileEvent *event;
    const char *asked;
};

static guint hash_opened(const void *opened)
{
    return g_int64_hash(&((const Opened *)opened)->inode);
}

static gboolean is_same_opened(const void *one, const void *other)
{
    return memcmp(one, other, sizeof(Opened)) == 0;
}

PgFileNotes *pg_file_notes_new(PgProducer *producer, const char *recording)
{
    g_autofree char *ignored = recording ? realpath(recording, NULL) : NULL;
    PgFileNotes *notes = g_new0(PgFileNotes, 1);
    notes->producer = producer;
    notes->facts = pg_file_facts_new();
    notes->tally = pg_file_tally_new(producer, notes->facts, ignored);
    notes->opened = g_hash_table_new_full(hash_opened, is_same_opened, g_free, NULL);
    notes->listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    notes->left = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    notes->targets = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    notes->origins = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    notes->moves = pg_file_moves_new();
    notes->listeners = pg_listeners_new(producer);
    notes->gaps = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return notes;
}

void pg_file_notes_free(PgFileNotes *notes)
{
    pg_file_tally_free(notes->tally);
    pg_file_facts_free(notes->facts);
    g_hash_table_unref(notes->opened);
    g_hash_table_unref(notes->listed);
    g_hash_table_unref(notes->left);
    g_hash_table_unref(notes->targets);
    g_hash_table_unref(notes->origins);
    pg_file_moves_free(notes->moves);
    pg_listeners_free(notes->listeners);
    g_hash_table_unref(notes->gaps);
    g_free(notes);
}

static PgFileTallied use_of(const PgFileNotes *notes, Pagein__Use use, const char *path)
{
    return (PgFileTallied){.space = notes->event->space,
                           .time_ns = notes->event->time_ns,
                           .use = use,
                           .path = path,
                           .asked = notes->asked};
}

/* A file that is used in a renamed folder is needed under its old name, so both names are noted. */
static gboolean add_use(PgFileNotes *notes, PgFileTallied tallied)
{
    gboolean is_new = pg_file_tally_add(notes->tally, &tallied);
    g_autofree char *origin = pg_file_moves_origin(notes->moves, tallied.path);
    if (origin) {
        tallied.renamed = tallied.path;
        tallied.path = origin;
        is_new |= pg_file_tally_add(notes->tally, &tallied);
    }
    return is_new;
}

static gboolean note(PgFileNotes *notes, Pagein__Use use, const char *path)
{
    return add_use(notes, use_of(notes, use, path));
}

static const char *target_of(const char *path, void *notes)
{
    return pg_file_facts_get(((PgFileNotes *)notes)->facts, path)->target;
}

static void passed(const char *path, gboolean is_link, void *notes)
{
    note(notes, is_link ? PG_USE(FOLLOW) : PG_USE(SEARCH), path);
}

static char *resolve(PgFileNotes *notes, const char *folder, const char *path, gboolean follows)
{
    return pg_path_resolve(&(PgPathTree){target_of, passed, notes}, folder, path, follows);
}

static void carry(const PgFileNotes *notes, GHashTable *texts, const char *text)
{
    g_hash_table_insert(texts, GUINT_TO_POINTER(notes->event->tid), g_strdup(text));
}

static char *take_carried(const PgFileNotes *notes, GHashTable *texts)
{
    void *text = NULL;
    g_hash_table_steal_extended(texts, GUINT_TO_POINTER(notes->event->tid), NULL, &text);
    return text;
}

/* Some errors show that a file is there, and the program may count on that. */
static void note_failure(PgFileNotes *notes, const char *path, int error)
{
    PgFileTallied tallied = use_of(notes, PG_USE(FAIL), path);
    tallied.error = error;
    if (error == EEXIST || error == EINVAL || error == EISDIR || error == ENOTEMPTY ||
        error == ENODATA || error == ENOEXEC || error == ERANGE || error == EOPNOTSUPP ||
        ((error == ENOTDIR || error == ELOOP) && pg_file_facts_get(notes->facts, path)->mode))
        tallied.use = PG_USE(STAT);
    add_use(notes, tallied);
}

/*
 * Returns whether a path stands for a descriptor, as /dev/stdout and /proc/self/fd/3 do. The file
 * behind it either came from the command's caller, or was noted when it was opened.
 */
static gboolean names_a_descriptor(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    return pg_path_is_kernels(path) &&
           (g_str_has_prefix(path, "/dev/std") || g_str_has_suffix(folder, "/fd"));
}

static void note_open(PgFileNotes *notes, const char *path)
{
    const PgFileEvent *event = notes->event;
    const PgFileStep *step = &event->step;
    if (names_a_descriptor(path)) {
        note(notes, PG_USE(OPEN), path);
        return;
    }
    g_autofree char *elsewhere = NULL;
    if (*event->opened == '/' && strcmp(event->opened, path) != 0 &&
        !pg_path_is_kernels(event->opened))
        path = elsewhere = resolve(notes, "/", event->opened, FALSE);

    gboolean empties = step->inode && step->flags & PG_OPEN_TRUNCATE && !pg_path_is_kernels(path);
    if (step->created || (empties && step->flags & PG_OPEN_CREATE)) {
        pg_file_facts_change(notes->facts, path, NULL);
        note(notes, PG_USE(CREATE), path);
    } else {
        note(notes, PG_USE(OPEN), path);
        if (empties)
            note(notes, PG_USE(ALTER), path);
    }
    if (!step->inode)
        return;
    if (step->flags & PG_OPEN_APPEND)
        note(notes, PG_USE(APPEND), path);
    size_t path_bytes = strlen(path) + 1;
    Opened *opened = g_malloc(sizeof *opened + path_bytes);
    *opened = (Opened){step->device, step->inode};
    memcpy(opened->path, path, path_bytes);
    /* A file with no name may have the inode of one that is gone. */
    if (*event->opened) {
        g_hash_table_add(notes->opened, opened);
    } else {
        g_hash_table_remove(notes->opened, opened);
        g_free(opened);
    }
}

/* Notes a program and its interpreters. The kernel opens those itself, so no call shows them. */
static void note_execution(PgFileNotes *notes, const char *program)
{
    g_autofree char *path = g_strdup(program);
    for (int depth = 0; depth < MAX_INTERPRETERS; depth++) {
        note(notes, depth ? PG_USE(INTERPRET) : PG_USE(EXECUTE), path);
        g_autofree char *interpreter =
            S_ISREG(pg_file_facts_get(notes->facts, path)->mode) ? pg_file_interpreter(path) : NULL;
        if (!interpreter)
            return;
        g_free(path);
        path = resolve(notes, notes->event->folder, interpreter, TRUE);
    }
}

static void note_listing(PgFileNotes *notes, const char *folder)
{
    if (!note(notes, PG_USE(LIST), folder) || pg_path_is_kernels(folder) ||
        !g_hash_table_add(notes->listed, g_strdup(folder)))
        return;
    notes->asked = NULL;
    g_autoptr(GDir) names = g_dir_open(folder, 0, NULL);
    for (const char *name; names && (name = g_dir_read_name(names));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        note(notes, PG_USE(NAME), path);
    }
}

static void note_removal(PgFileNotes *notes, const char *path)
{
    pg_file_facts_change(notes->facts, path, NULL);
    note(notes, PG_USE(REMOVE), path);
    pg_file_moves_forget(notes->moves, path);
}

static void note_move(PgFileNotes *notes, const char *path)
{
    g_autofree char *origin = pg_file_moves_origin(notes->moves, path);
    carry(notes, notes->origins, origin ? origin : path);
    carry(notes, notes->targets, target_of(path, notes));
    note(notes, PG_USE(OPEN), path);
    /* If a folder was moved, the answers below it are stale too. */
    pg_file_facts_forget(notes->facts);
    note_removal(notes, path);
}

/*
 * Notes that `path` was created. `target` is its target if it is a link, and otherwise NULL.
 * `origin` is its first name if a rename created it, and otherwise NULL.
 */
static void note_creation(PgFileNotes *notes, const char *path, const char *target,
                          const char *origin)
{
    pg_file_moves_forget(notes->moves, path);
    pg_file_facts_change(notes->facts, path, target);
    note(notes, PG_USE(CREATE), path);
    uint32_t mode = pg_file_facts_get(notes->facts, path)->mode;
    /* If nothing is there, it may have been a folder that has been renamed again by now. */
    if (origin && (S_ISDIR(mode) || !mode))
        pg_file_moves_add(notes->moves, origin, path);
}

static void note_success(PgFileNotes *notes, const char *path, const char *target,
                         const char *origin)
{
    static const Pagein__Use plain[] = {[PG_FILE_STAT] = PG_USE(STAT),
                                        [PG_FILE_READ_LINK] = PG_USE(READ_LINK),
                                        [PG_FILE_ALTER] = PG_USE(ALTER),
                                        [PG_FILE_ENTER] = PG_USE(ENTER),
                                        [PG_FILE_HARD_LINK] = PG_USE(OPEN)};
    switch (notes->event->step.action) {
    case PG_FILE_OPEN:
        note_open(notes, path);
        break;
    case PG_FILE_EXECUTE:
        note_execution(notes, path);
        break;
    case PG_FILE_LIST:
        note_listing(notes, path);
        break;
    case PG_FILE_CREATE:
        note_creation(notes, path, target, origin);
        break;
    case PG_FILE_MOVE:
        note_move(notes, path);
        break;
    case PG_FILE_REMOVE:
        note_removal(notes, path);
        break;
    default:
        note(notes, plain[notes->event->step.action], path);
        break;
    }
}

/*
 * Returns whether a path goes through one of a process's own links in /proc. Only that process can
 * follow such a link, and only an open tells us where it led.
 */
static gboolean leaves_proc(const char *path)
{
    return pg_path_is_kernels(path) &&
           (fnmatch("/proc/*self/cwd/*", path, 0) == 0 ||
            fnmatch("/proc/*self/root/*", path, 0) == 0 ||
            fnmatch("/proc/*self/fd/*/*", path, 0) == 0 || fnmatch("/dev/fd/*/*", path, 0) == 0);
}

static void note_path(PgFileNotes *notes, const PgFileEvent *event)
{
    g_autofree char *target = take_carried(notes, notes->targets);
    g_autofree char *origin = take_carried(notes, notes->origins);
    g_autofree char *left = take_carried(notes, notes->left);
    const char *folder = event->step.action == PG_FILE_ENTER && left ? left : event->folder;
    if (*event->path != '/' && *folder != '/') {
        /* A folder that has been removed, or a pipe, has no path, and nothing is found in it. */
        if (!event->step.error)
            pg_file_notes_add_gap(notes, "a process used a folder that is too deep or has no path");
        return;
    }
    /* Among the steps that create a file, only that of a socket has a size. */
    gboolean is_socket = event->step.action == PG_FILE_CREATE && event->step.size_bytes;
    g_autofree char *socket_path =
        is_socket ? g_strndup(event->path, MIN(event->step.size_bytes, PG_FILE_PATH_BYTES)) : NULL;
    const char *asked = socket_path ?: event->path;
    notes->asked = *asked ? asked : NULL;
    g_autofree char *path = resolve(notes, folder, asked, event->step.follows);
    if (!event->step.error && event->step.action != PG_FILE_OPEN && leaves_proc(path))
        pg_file_notes_add_gap(
            notes,
            "a process reached files through /proc/self, and only those that it opened are known");
    if (event->step.error)
        note_failure(notes, path, event->step.error);
    else
        note_success(notes, path, target, origin);
}

/* A descriptor that the run did not open, such as a redirected stdout, is its caller's business. */
static void note_descriptor(PgFileNotes *notes, const PgFileStep *step)
{
    const Opened *opened = g_hash_table_lookup(notes->opened, &(Opened){step->device, step->inode});
    if (opened && step->action == PG_FILE_MAP) {
        note(notes, PG_USE(MAP), opened->path);
    } else if (opened) {
        PgFileTallied tallied = use_of(
            notes, step->action == PG_FILE_READ ? PG_USE(READ) : PG_USE(WRITE), opened->path);
        pg_file_tally_add_bytes(notes->tally, &tallied, step->offset, step->size_bytes);
    }
}

/* Notes the working directory as the run's header spells it, which may be through links. */
static void note_working_directory(PgFileNotes *notes)
{
    g_autofree char *directory = g_get_current_dir();
    g_autofree char *path = resolve(notes, "/", directory, TRUE);
    note(notes, PG_USE(ENTER), path);
}

void pg_file_event_set_texts(PgFileEvent *event, const char *texts, size_t size_bytes)
{
    const char **fields[] = {&event->folder, &event->path, &event->opened};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        size_t length = strnlen(texts, size_bytes);
        *fields[i] = length < size_bytes ? texts : "";
        length = MIN(length + 1, size_bytes);
        texts += length;
        size_bytes -= length;
    }
}

void pg_file_notes_add(PgFileNotes *notes, const PgFileEvent *event)
{
    notes->event = event;
    notes->asked = NULL;
    pg_file_facts_expire(notes->facts, event->time_ns);
    if (!notes->has_begun)
        note_working_directory(notes);
    notes->has_begun = TRUE;

    PgFileAction action = event->step.action;
    if (action == PG_FILE_LINK_TEXT)
        carry(notes, notes->targets, event->path);
    else if (action == PG_FILE_LEAVE)
        carry(notes, notes->left, event->folder);
    else if (action >= PG_FILE_OPEN && action <= PG_FILE_LIST)
        note_path(notes, event);
    else if (action >= PG_FILE_READ && action <= PG_FILE_MAP)
        note_descriptor(notes, &event->step);
    else if (action == PG_FILE_BIND || action == PG_FILE_LISTEN)
        pg_listeners_add(notes->listeners, event);
    else if (action == PG_FILE_NEW_ROOT)
        pg_file_notes_add_gap(notes, "a process changed its root, mounts or namespaces, and its "
                                     "paths may mean other files");
    else if (action == PG_FILE_IO_URING)
        pg_file_notes_add_gap(notes, "a process set up io_uring, whose uses of files are not seen");
}

void pg_file_notes_add_gap(PgFileNotes *notes, const char *cause)
{
    Pagein__FileGap gap = PAGEIN__FILE_GAP__INIT;
    gap.cause = pg_bytes_of(cause);
    if (g_hash_table_add(notes->gaps, g_strdup(cause)))
        pg_producer_add_note(notes->producer, 0, 0, &PG_NOTE_OF(FILE_GAP, file_gap, &gap));
}

void pg_file_notes_end_space(PgFileNotes *notes, uint32_t space)
{
    pg_file_tally_end_space(notes->tally, space);
    pg_listeners_end_space(notes->listeners, space);
}

void pg_file_notes_tick(PgFileNotes *notes)
{
    uint64_t now_ns = pg_clock_now_ns();
    if (now_ns < notes->sums_due_ns)
        return;
    notes->sums_due_ns = now_ns + SUM_INTERVAL_NS;
    pg_file_tally_flush(notes->tally);
}
