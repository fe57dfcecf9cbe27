#include "agent/sender/calls.h"

void calls_take_record(Process *process, const RingRecord *record, const void *payload)
{
    const RingCalls *counts = payload;
    Pagein__Calls note = PAGEIN__CALLS__INIT;
    note.n_arcs = record->payload_bytes / sizeof *counts;
    g_autofree Pagein__CallArc *arcs = g_new(Pagein__CallArc, note.n_arcs);
    g_autofree Pagein__CallArc **pointers = g_new(Pagein__CallArc *, note.n_arcs);
    note.arcs = pointers;
    for (size_t i = 0; i < note.n_arcs; i++) {
        Pagein__CallArc *arc = pointers[i] = &arcs[i];
        pagein__call_arc__init(arc);
        arc->caller = counts[i].caller;
        arc->callee = counts[i].callee;
        arc->count = counts[i].count;
        arc->recursive_count = counts[i].recursive_count;
        arc->self_instructions = counts[i].self.instructions;
        arc->self_pages = counts[i].self.pages;
        arc->self_ticks = counts[i].self.ticks;
        arc->total_instructions = counts[i].total.instructions;
        arc->total_pages = counts[i].total.pages;
        arc->total_ticks = counts[i].total.ticks;
        process_mention(process, PG_SYMBOL_FUNCTION, arc->caller);
        process_mention(process, PG_SYMBOL_FUNCTION, arc->callee);
    }
    pg_write_note(&process->run->notes, process->space, PG_NOTE_OF(CALLS, calls, &note));
}
