#include "probe/samples/note.h"

G_STATIC_ASSERT(PAGEIN__USAGE__USAGE_IDLE == 1 && PAGEIN__USAGE__USAGE_ACCESSED == 2 &&
                PAGEIN__USAGE__USAGE_UNKNOWN == 3);

void probe_sample_note_init(ProbeSampleNote *note)
{
    *note = (ProbeSampleNote){.ranges = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
                              .usages = g_byte_array_new()};
}

void probe_sample_note_clear(ProbeSampleNote *note)
{
    g_array_unref(note->ranges);
    g_byte_array_unref(note->usages);
}

/* Moves each bit to twice its position. */
static uint64_t spread(uint32_t bits)
{
    uint64_t word = bits;
    word = (word | word << 16) & UINT64_C(0x0000ffff0000ffff);
    word = (word | word << 8) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word | word << 4) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    word = (word | word << 2) & UINT64_C(0x3333333333333333);
    return (word | word << 1) & UINT64_C(0x5555555555555555);
}

void probe_sample_note_add(ProbeSampleNote *note, uint64_t address, uint64_t idle,
                           uint64_t accessed, uint64_t unknown)
{
    uint64_t page = address >> PROBE_PAGE_SHIFT;
    if (!note->ranges->len || page != note->end_page)
        g_array_append_vals(note->ranges, (uint64_t[]){page - note->end_page, 0}, 2);
    g_array_index(note->ranges, uint64_t, note->ranges->len - 1) += PG_SAMPLE_BLOCK_PAGES;
    note->end_page = page + PG_SAMPLE_BLOCK_PAGES;

    uint64_t low = idle | unknown, high = accessed | unknown;
    uint64_t words[] = {GUINT64_TO_LE(spread(low) | spread(high) << 1),
                        GUINT64_TO_LE(spread(low >> 32) | spread(high >> 32) << 1)};
    g_byte_array_append(note->usages, (const guint8 *)words, sizeof words);
}

void probe_sample_note_write(ProbeSampleNote *note, const PgNoteWriter *writer, uint32_t space)
{
    Pagein__Sample sample = PAGEIN__SAMPLE__INIT;
    sample.n_ranges = note->ranges->len;
    sample.ranges = (uint64_t *)(void *)note->ranges->data;
    sample.usages = (ProtobufCBinaryData){note->usages->len, note->usages->data};
    sample.locked_bytes = note->locked_bytes;
    sample.are_files_paused = note->are_files_paused;
    if (sample.n_ranges || !space)
        pg_write_note(writer, space, PG_NOTE_OF(SAMPLE, sample, &sample));
    g_array_set_size(note->ranges, 0);
    g_byte_array_set_size(note->usages, 0);
    note->end_page = note->locked_bytes = 0;
    note->are_files_paused = FALSE;
}
