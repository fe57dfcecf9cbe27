#include "lib/report/figures.h"

#define TITLE(group, title) (figures & (group) ? (title) : NULL)

PgValue pg_held_count(const PgModel *model, PgFacts facts, uint64_t count)
{
    return pg_if((model->header->facts & facts) == facts, pg_count(count));
}

void pg_put_faults(PgDocument *document, const PgModel *model, const PgCounts *counts,
                   gboolean has_titles)
{
    PgValue minor = pg_held_count(model, PG_FACT(MINOR_FAULTS), counts->minor_faults);
    PgValue major = pg_held_count(model, PG_FACT(MAJOR_FAULTS), counts->major_faults);
    /* A run that has only one kind of fault does not know how many there were in all. */
    pg_put(document, "faults", has_titles && !minor.is_known ? "Faults" : NULL,
           pg_if(minor.is_known == major.is_known, pg_count(minor.number + major.number)));
    pg_put(document, "minor_faults", has_titles ? "Minor" : NULL, minor);
    pg_put(document, "major_faults", has_titles ? "Major" : NULL, major);
}

/* The cells are those of pg_put_faults(), for a row that has only its major faults. */
static void put_major_faults(PgDocument *document, const PgCounts *counts, gboolean has_titles)
{
    pg_put(document, "faults", NULL, pg_text(NULL));
    pg_put(document, "minor_faults", has_titles ? "Minor" : NULL, pg_if(FALSE, pg_count(0)));
    pg_put(document, "major_faults", has_titles ? "Major" : NULL, pg_count(counts->major_faults));
}

void pg_put_pid(PgDocument *document, const PgModel *model, uint32_t space, const char *title)
{
    const PgProcess *process = pg_model_process(model, space);
    pg_put(document, "pid", title, pg_nonzero(pg_id(process ? process->pid : 0)));
    pg_put(document, "space", NULL, pg_nonzero(pg_id(space)));
}

void pg_put_refaults(const PgViewWriter *writer, const PgCounts *counts, const char *title,
                     gboolean shows_parts)
{
    PgDocument *document = writer->document;
    const PgModel *model = writer->model;
    pg_put(document, "refaults", title,
           pg_quiet(pg_held_count(model, PG_FACT(SWAPPING) | PG_FACT(PAGE_CACHE),
                                  pg_counts_refaults(counts))));
    pg_put(document, "swap_refaults", shows_parts ? "Swap" : NULL,
           pg_quiet(pg_held_count(model, PG_FACT(SWAPPING), counts->swap_refaults)));
    pg_put(document, "cache_refaults", shows_parts ? "Cache" : NULL,
           pg_quiet(pg_held_count(model, PG_FACT(PAGE_CACHE), counts->cache_refaults)));
}

static void put_fault_figures(const PgViewWriter *writer, const PgRow *row, PgFigures figures)
{
    PgDocument *document = writer->document;
    const PgModel *model = writer->model;
    const PgCounts *counts = &row->counts;
    uint64_t timed = counts->timed_faults;
    if (row->lacks_counted)
        put_major_faults(document, counts, (figures & SHOWS_FAULTS) != 0);
    else
        pg_put_faults(document, model, counts, (figures & SHOWS_FAULTS) != 0);
    pg_put(document, "latency_ns", TITLE(SHOWS_FAULTS, "Time"),
           pg_if(timed, pg_time(counts->latency_ns)));
    pg_put(document, "mean_latency_ns", NULL,
           pg_if(timed, pg_time(counts->latency_ns / MAX(timed, 1))));
    pg_put(document, "max_latency_ns", TITLE(SHOWS_FAULTS, "Longest"),
           pg_nonzero(pg_time(counts->max_latency_ns)));
    pg_put(document, "fault_bytes", TITLE(SHOWS_BYTES, "Bytes"),
           pg_if(pg_run_knows_fault_bytes(model->header),
                 pg_size(counts->fault_pages << model->page_shift)));
    pg_put_refaults(writer, counts, TITLE(SHOWS_FAULTS, "Refaults"), FALSE);
    if (figures & HAS_PAGES) {
        gboolean shows_pages = (figures & (SHOWS_MAPPED | SHOWS_FILE)) == SHOWS_MAPPED;
        pg_put(document, "faulted_pages", shows_pages ? "Pages" : NULL,
               pg_held_count(model, PG_FACT(SINGLE_PAGES), row->pages));
        pg_put(document, "mapped_pages", shows_pages ? "Mapped" : NULL,
               pg_nonzero(pg_count(row->mapped_pages)));
        pg_put(document, "evictions", TITLE(SHOWS_FILE, "Evicted"),
               pg_quiet(pg_if(!row->lacks_counted || counts->cache_evictions,
                              pg_held_count(model, PG_FACT(SWAPPING) | PG_FACT(PAGE_CACHE),
                                            counts->swap_outs + counts->cache_evictions))));
        pg_put(
            document, "swap_outs", NULL,
            pg_if(!row->lacks_counted, pg_held_count(model, PG_FACT(SWAPPING), counts->swap_outs)));
    } else {
        pg_put(document, "share", NULL,
               pg_share(pg_counts_page_ins(counts), pg_counts_page_ins(&writer->total->counts)));
    }
    if (figures & HAS_CACHE) {
        pg_put(document, "cache_evictions", NULL,
               pg_held_count(model, PG_FACT(PAGE_CACHE), counts->cache_evictions));
        pg_put(document, "cache_rereads", NULL,
               pg_held_count(model, PG_FACT(PAGE_CACHE), counts->cache_rereads));
    }
}

static void put_touch_figures(const PgViewWriter *writer, const PgRow *row, PgFigures figures)
{
    PgDocument *document = writer->document;
    const PgModel *model = writer->model;
    const PgCounts *counts = &row->counts;
    const PgFacts touches = PG_FACT(TOUCHES);
    pg_put(document, "touches", TITLE(SHOWS_TOUCHES, "Touches"),
           pg_held_count(model, touches, counts->touches));
    if (figures & HAS_PAGES) {
        PgValue pages = pg_held_count(model, touches, row->pages);
        pg_put(document, "touched_pages", TITLE(SHOWS_PAGES, "Touched"), pages);
        pg_put(document, "mapped_pages", TITLE(SHOWS_MAPPED, "Mapped"),
               pg_nonzero(pg_count(row->mapped_pages)));
        pg_put(document, "touched_share", TITLE(SHOWS_MAPPED, "Share"),
               pg_if(pages.is_known, pg_share(row->pages, row->mapped_pages)));
    } else {
        pg_put(document, "share", TITLE(SHOWS_TOUCHES, "Share"),
               pg_share(counts->touches, writer->total->counts.touches));
    }
    pg_put(document, "code_touches", TITLE(SHOWS_ACCESSES, "Code"),
           pg_quiet(pg_held_count(model, touches, counts->code_touches)));
    pg_put(document, "data_touches", TITLE(SHOWS_ACCESSES, "Data"),
           pg_quiet(pg_held_count(model, touches, counts->touches - counts->code_touches)));
    pg_put(document, "written_pages", TITLE(SHOWS_WRITTEN, "Written"),
           pg_quiet(pg_held_count(model, PG_FACT(WRITES), counts->written)));
    pg_put(document, "retouches", NULL, pg_held_count(model, touches, counts->retouches));
    if (figures & HAS_PAGES) {
        pg_put(document, "code_pages", TITLE(SHOWS_FILE, "Code pages"),
               pg_quiet(pg_held_count(model, PG_FACT(BLOCKS), row->code_pages)));
        pg_put(document, "executed_bytes", NULL,
               pg_held_count(model, PG_FACT(BLOCKS), row->executed_bytes));
        pg_put(document, "executed_share", TITLE(SHOWS_FILE, "Ran"),
               pg_share(row->executed_bytes, row->code_pages << model->page_shift));
    }
}

void pg_put_figures(const PgViewWriter *writer, const PgRow *row, PgFigures figures)
{
    (pg_run_holds(writer->model->header, PG_FACT(FAULTS)) ? put_fault_figures : put_touch_figures)(
        writer, row, figures);
}

void pg_put_total_figures(PgDocument *document, const PgModel *model, const PgRow *total)
{
    pg_put_figures(&(PgViewWriter){document, model, total, FALSE}, total, HAS_PAGES | HAS_CACHE);
}

void pg_put_frame_place(PgDocument *document, const PgStackFrame *frame)
{
    pg_put(document, NULL, "File",
           pg_name(PG_PHRASE("{}{}", pg_or(pg_text(frame->file), "[unknown]"),
                             pg_if(frame->line, PG_PHRASE(":{}", pg_id(frame->line))))));
}

void pg_put_frames(PgDocument *document, const PgStackFrame *const *frames, uint32_t first,
                   uint32_t end)
{
    pg_put_list(document, "frames");
    for (uint32_t i = first; i < end; i++) {
        const PgStackFrame *frame = frames[i];
        if (frame->kind == PG_STACK_FRAME_GAP && !document->is_for_people)
            continue;
        PgValue function = pg_or(pg_text(frame->function),
                                 frame->kind == PG_STACK_FRAME_GAP ? frame->label : "???");
        PgValue line = pg_nonzero(pg_id(frame->line));
        pg_put_row(document);
        pg_put(document, "function", NULL, function);
        pg_put(document, NULL, "Function", PG_PHRASE("  {}", function));
        pg_put(document, "file", NULL, pg_text(frame->file));
        pg_put(document, "source", NULL, pg_text(frame->source));
        pg_put(document, "line", NULL, line);
        if (frame->kind != PG_STACK_FRAME_GAP)
            pg_put_frame_place(document, frame);
    }
    pg_put_end(document);
}
