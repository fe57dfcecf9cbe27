#include "probe/bill/charged_pages.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#include "lib/base/compare.h"
#include "lib/recording/bounds.h"
#include "probe/ebpf/bpf/bill_records.h"
#include "probe/ebpf/file_keys.h"
#include "probe/track/machine.h"

#define SLICE_FOLIOS 8192

G_STATIC_ASSERT(PROBE_CHARGED_RUN_PAGES == PG_MAX_EVENT_PAGES);

struct ProbeChargedPages {
    ProbeBillWalk *walk;
    int finder_fd;
    int namer_fd;
    ProbeFileNames names;
    GPtrArray *ranges; /* Pagein__FrameRange; reading the holes between them would be slow */
    guint next_range;
};

ProbeChargedPages *probe_charged_pages_new(ProbePrograms *programs)
{
    ProbeBillWalk *walk = probe_programs_map(programs, "bill_walk", sizeof *walk);
    if (!walk)
        return NULL;
    ProbeChargedPages *pages = g_new(ProbeChargedPages, 1);
    *pages = (ProbeChargedPages){.walk = walk,
                                 .finder_fd = probe_programs_fd(programs, "bill_find_pages"),
                                 .namer_fd = probe_programs_fd(programs, "bill_name_file"),
                                 .ranges = probe_machine_frame_ranges()};
    return pages;
}

void probe_charged_pages_free(ProbeChargedPages *pages)
{
    munmap(pages->walk, sizeof *pages->walk);
    probe_file_names_clear(&pages->names);
    g_ptr_array_unref(pages->ranges);
    g_free(pages);
}

void probe_charged_pages_begin(ProbeChargedPages *pages, gboolean takes_only_shared_memory)
{
    pages->next_range = 0;
    pages->walk->frame = pages->walk->end_frame = 0;
    pages->walk->takes_only_shared_memory = takes_only_shared_memory;
}

static gboolean run_program(int fd, uint64_t argument)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &argument, .ctx_size_in = sizeof argument);
    return bpf_prog_test_run_opts(fd, &run) == 0 && run.retval;
}

static int compare_files(const ProbeInode *a, const ProbeInode *b)
{
    return PG_COMPARE(a->inode, b->inode) ?: PG_COMPARE(a->device, b->device);
}

static int compare_runs(const void *left, const void *right)
{
    const ProbeChargedRun *a = left;
    const ProbeChargedRun *b = right;
    return compare_files(&a->file, &b->file) ?: PG_COMPARE(a->frame, b->frame);
}

/* Returns the id of a run's file, or 0 if the file is new and the run has left the cache. */
static uint32_t find_file(ProbeChargedPages *pages, ProbeFiles *files, const ProbeChargedRun *run)
{
    uint32_t id = probe_files_find(files, probe_file_key_of(run->file));
    if (!id && run_program(pages->namer_fd, run->frame) &&
        compare_files(&pages->walk->name.file, &run->file) == 0)
        id = probe_file_names_read(&pages->names, files, &pages->walk->name);
    return id;
}

/* Writes one note for each file. */
static void send_runs(ProbeChargedPages *pages, ProbeProcesses *processes)
{
    ProbeChargedRun *runs = pages->walk->runs;
    const ProbeChargedRun *end = runs + pages->walk->run_count;
    qsort(runs, end - runs, sizeof *runs, compare_runs);
    uint64_t numbers[3 * PROBE_CHARGED_RUNS];
    for (const ProbeChargedRun *run = runs; run < end;) {
        const ProbeChargedRun *first = run;
        Pagein__Cached note = PAGEIN__CACHED__INIT;
        note.runs = numbers;
        note.is_shared_memory = first->is_shared_memory;
        for (; run < end && compare_files(&run->file, &first->file) == 0; run++) {
            note.file = note.file ?: find_file(pages, processes->files, run);
            if (!note.file)
                continue;
            numbers[note.n_runs++] = run->frame;
            numbers[note.n_runs++] = run->file_page;
            numbers[note.n_runs++] = run->count;
        }
        if (note.file)
            pg_write_note(&processes->output.notes, 0, PG_NOTE_OF(CACHED, cached, &note));
    }
}

gboolean probe_charged_pages_go_on(ProbeChargedPages *pages, ProbeProcesses *processes)
{
    ProbeBillWalk *walk = pages->walk;
    if (walk->frame >= walk->end_frame) {
        if (pages->next_range == pages->ranges->len)
            return FALSE;
        const Pagein__FrameRange *range = pages->ranges->pdata[pages->next_range++];
        walk->frame = range->first_frame;
        walk->end_frame = range->first_frame + range->frame_count;
    }
    if (!run_program(pages->finder_fd, SLICE_FOLIOS)) {
        probe_output_loss(&processes->output,
                          "the kernel refused the search for the cgroup's page cache");
        return FALSE;
    }
    send_runs(pages, processes);
    return TRUE;
}
