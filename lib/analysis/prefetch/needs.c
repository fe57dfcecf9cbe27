/* Finds what one run needed of its files, whichever recorder made it. */
#include <string.h>
#include <sys/mman.h>

#include "lib/analysis/prefetch/pieces.h"
#include "lib/recording/bytes.h"
#include "lib/recording/first_reads.h"

/* A fault on a file also maps the cached pages of this much around it, which then never fault. */
#define FAULT_AROUND_BYTES UINT64_C(65536)

static void add_blocks(PgNeeds *needs, PgPiece piece, PgRange blocks)
{
    const PgNeededFile *file = piece.file;
    if (!file->is_usable || file->is_created)
        return;
    uint64_t end = file->has_size && !file->is_changed ? file->size_bytes : UINT64_MAX;
    blocks.end = MIN(blocks.end, pg_blocks_of(0, end).end);
    piece.action = PG_FETCH_READ;
    for (uint64_t block = blocks.start; block < blocks.end; block = (block | 63) + 1) {
        piece.index = block / PG_PIECE_BLOCKS;
        piece.blocks = pg_blocks_in_word(block, blocks.end);
        if (!pg_needs_add_piece(needs, piece))
            return;
    }
}

static void add_bytes(PgNeeds *needs, PgNeededFile *file, uint64_t time_ns, uint64_t offset,
                      uint64_t size_bytes)
{
    add_blocks(needs, (PgPiece){.file = file, .position = time_ns},
               pg_blocks_of(offset, size_bytes));
}

static void add_guess(PgNeeds *needs, PgNeededFile *file, uint64_t time_ns, uint64_t offset,
                      uint64_t size_bytes)
{
    add_blocks(needs, (PgPiece){.file = file, .position = time_ns, .is_guess = TRUE},
               pg_blocks_of(offset, size_bytes));
}

static void add_visit(PgNeeds *needs, PgNeededFile *file, PgFetchAction action, uint64_t time_ns)
{
    if (file->is_usable && !file->is_created)
        pg_needs_add_piece(needs, (PgPiece){.file = file, .action = action, .position = time_ns});
}

static gboolean is_in_span(const PgPass *pass, uint64_t time_ns)
{
    return !pass->filter || (pass->has_begun && time_ns >= pass->begin_ns &&
                             (!pass->has_ended || time_ns < pass->end_ns));
}

/*
 * Reads are noted some time after they happen, so each is judged by its own time. A run that lacks
 * those times has its reads put where their file was opened.
 */
static void add_reads(PgNeeds *needs, PgNeededFile *file, const PgStep *step)
{
    const Pagein__FileUse *note = step->item->note->file_use;
    if (step->left_out & ~PG_OTHER_TIME)
        return;
    PgFirstRead read = {0};
    for (size_t at = 0; pg_first_reads_next(note, &at, &read);)
        if (is_in_span(needs->pass, read.time_ns))
            add_blocks(needs, (PgPiece){.file = file, .position = read.time_ns}, read.blocks);
    uint64_t time_ns = file->opened_ns ?: step->item->time_ns;
    if (pg_run_holds(step->model->header, PG_FACT(FIRST_READS)) ||
        !is_in_span(needs->pass, time_ns))
        return;
    for (uint64_t i = 0, end = 0; i + 1 < note->n_ranges; i += 2) {
        add_bytes(needs, file, time_ns, end + note->ranges[i], note->ranges[i + 1]);
        end += note->ranges[i] + note->ranges[i + 1];
    }
}

/* What becomes of a file counts even if the filter leaves out the step that tells of it. */
static void follow_file(PgNeededFile *file, const Pagein__FileUse *note, uint64_t time_ns)
{
    switch (note->use) {
    case PG_USE(CREATE):
        file->is_created |= !file->is_needed;
        file->is_changed = TRUE;
        file->is_passing = FALSE;
        return;
    case PG_USE(REMOVE):
        file->is_passing = TRUE;
        return;
    case PG_USE(APPEND):
    case PG_USE(WRITE):
    case PG_USE(ALTER):
        file->is_changed = TRUE;
        return;
    case PG_USE(OPEN):
    case PG_USE(EXECUTE):
    case PG_USE(INTERPRET):
        file->is_needed = TRUE;
        file->is_special = note->mode && !S_ISREG(note->mode);
        if (!file->opened_ns && S_ISREG(note->mode)) {
            file->has_size = TRUE;
            file->size_bytes = MIN(note->size_bytes, (uint64_t)INT64_MAX);
            file->modified_ns = note->modified_ns;
        }
        file->opened_ns = file->opened_ns ?: time_ns;
        return;
    default:
        return;
    }
}

static void add_file_use(PgNeeds *needs, const PgStep *step)
{
    const Pagein__FileUse *note = step->item->note->file_use;
    uint64_t time_ns = step->item->time_ns;
    /* A listing shows its names without looking them up, and a look-up passes its folders. */
    if (note->use == PG_USE(NAME) || note->use == PG_USE(SEARCH))
        return;
    g_autofree char *path = pg_bytes_dup(note->path);
    PgNeededFile *file = pg_needs_file(needs, path);
    follow_file(file, note, time_ns);
    if (note->use == PG_USE(READ))
        add_reads(needs, file, step);
    if (!step->weight || note->use == PG_USE(READ) || note->use == PG_USE(WRITE))
        return;
    gboolean is_run = note->use == PG_USE(EXECUTE) || note->use == PG_USE(INTERPRET);
    if (is_run)
        add_bytes(needs, file, time_ns, 0, 1);
    else
        add_visit(needs, file, note->use == PG_USE(LIST) ? PG_FETCH_LIST : PG_FETCH_LOOK, time_ns);
    if ((is_run || note->use == PG_USE(MAP)) &&
        !pg_run_holds(step->model->header, PG_FACTS_OF_PAGES))
        add_guess(needs, file, time_ns, 0, file->size_bytes);
}

static PgNeededFile *find_file(PgNeeds *needs, const PgFile *known)
{
    PgNeededFile *file = g_hash_table_lookup(needs->by_file, known);
    if (!file) {
        file = pg_needs_file(needs, known->path);
        file->is_usable &= !pg_path_names_memory(known->path);
        g_hash_table_insert(needs->by_file, (void *)known, file);
    }
    if (!file->has_size && known->modified_ns) {
        file->has_size = TRUE;
        file->size_bytes = MIN(known->size_bytes, (uint64_t)INT64_MAX);
        file->modified_ns = known->modified_ns;
    }
    return file;
}

static PgNeededFile *find_mapped(PgNeeds *needs, const PgMapping *mapping)
{
    if (!mapping || !mapping->file || mapping->valgrind)
        return NULL;
    PgNeededFile *file = find_file(needs, mapping->file);
    file->is_needed = TRUE;
    if (mapping->shared && mapping->protection & PROT_WRITE) {
        file->is_changed = TRUE;
        /* Such a file is often made for one run alone, which only the uses of files would show. */
        file->is_passing |= !pg_run_holds(needs->pass->model->header, PG_FACT(FILE_USES));
    }
    return file;
}

static void add_mapping(PgNeeds *needs, const PgStep *step)
{
    const PgMapping *mapping = pg_process_mapping(step->process, step->item->note->map->start);
    PgNeededFile *file = find_mapped(needs, mapping);
    uint64_t time_ns = step->item->time_ns;
    if (!file || !step->weight)
        return;
    if (pg_run_holds(step->model->header, PG_FACTS_OF_PAGES))
        file->knows_pages = TRUE;
    else
        add_guess(needs, file, time_ns, mapping->offset, mapping->size_bytes);

    /*
     * At an exec, the kernel reads the header and clears the end of the data, which no run shows.
     */
    const GArray *segments = mapping->file->segments;
    for (guint i = 0; i < segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(segments, Elf64_Phdr, i);
        if (!segment->p_offset)
            add_bytes(needs, file, time_ns, 0, 1);
        if (segment->p_filesz && segment->p_memsz > segment->p_filesz)
            add_bytes(needs, file, time_ns, segment->p_offset + segment->p_filesz - 1, 1);
    }
}

static void add_pages(PgNeeds *needs, const PgStep *step)
{
    const PgItem *item = step->item;
    const PgMapping *mapping = pg_step_mapping(step);
    PgNeededFile *file = find_mapped(needs, mapping);
    if (!file)
        return;
    file->is_coarse |= !pg_run_holds(step->model->header, PG_FACT(TOUCHES));
    unsigned shift = step->model->page_shift;
    uint64_t start = item->event.address >> shift << shift;
    uint64_t size_bytes = ((uint64_t)item->event.extra_pages + 1) << shift;
    /* A run that has frames has events for the neighbours too. */
    if (pg_kind_is_fault(item->kind) && !pg_run_holds(step->model->header, PG_FACT(FRAMES))) {
        start = start / FAULT_AROUND_BYTES * FAULT_AROUND_BYTES;
        size_bytes = MAX(size_bytes, FAULT_AROUND_BYTES);
    }
    uint64_t from = MAX(start, mapping->start) - mapping->start;
    uint64_t until = MIN(start + size_bytes - mapping->start, mapping->size_bytes);
    if (from < until)
        add_bytes(needs, file, item->time_ns, mapping->offset + from, until - from);
}

/* A run that has no uses of files shows its reads only by what they bring into the page cache. */
static void add_cached(PgNeeds *needs, const PgStep *step)
{
    const PgEvent *event = &step->item->event;
    const PgFile *known = pg_model_file(step->model, event->file);
    unsigned shift = step->model->page_shift;
    if (known && !event->count && !pg_run_holds(step->model->header, PG_FACT(FILE_USES)))
        add_bytes(needs, find_file(needs, known), step->item->time_ns, event->file_page << shift,
                  ((uint64_t)event->extra_pages + 1) << shift);
}

static void observe(void *data, const PgStep *step)
{
    PgNeeds *needs = data;
    const PgItem *item = step->item;
    if (pg_item_note(item, PG_NOTE(FILE_USE)))
        add_file_use(needs, step);
    else if (pg_item_note(item, PG_NOTE(FILE_GAP)) && !needs->gap)
        needs->gap = pg_bytes_dup(item->note->file_gap->cause);
    else if (step->process && pg_item_note(item, PG_NOTE(MAP)))
        add_mapping(needs, step);
    else if (step->weight && pg_kind_is(item->kind, PG_SHOWS_USE))
        add_pages(needs, step);
    else if (step->weight && item->kind == PG_KIND(CACHE_ADD))
        add_cached(needs, step);
}

static void *start(const PgPass *pass)
{
    PgNeeds *needs = pg_needs_new();
    needs->pass = pass;
    return needs;
}

const PgAnalysis pg_needs_analysis = {.needs = PG_FACT(MAPPINGS),
                                      .start = start,
                                      .observe = observe,
                                      .free = (GDestroyNotify)pg_needs_free};
