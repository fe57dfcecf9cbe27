#include "probe/bill/figures.h"

#include "lib/base/procfs.h"

static uint64_t excess(uint64_t whole, uint64_t part)
{
    return whole - MIN(whole, part);
}

/*
 * The key `swapcached` includes the pages that are still mapped, which `anon` has too. The others
 * are those that are on the kernel's lists of pages, and under neither `anon` nor `file`.
 */
static uint64_t unmapped_swap_cache_bytes(GStrv lines)
{
    static const char *const lists[] = {"inactive_anon ", "active_anon ", "inactive_file ",
                                        "active_file ", "unevictable "};
    uint64_t listed_bytes = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        listed_bytes += pg_number_after(lines, lists[i]);
    return MIN(
        pg_number_after(lines, "swapcached "),
        excess(listed_bytes, pg_number_after(lines, "anon ") + pg_number_after(lines, "file ")));
}

gboolean probe_figures_read(int folder_fd, ProbeFigures *figures)
{
    *figures = (ProbeFigures){.note = PAGEIN__BILL__INIT};
    g_auto(GStrv) lines = pg_read_lines("/proc/self/fd/%d/memory.stat", folder_fd);
    g_auto(GStrv) current = pg_read_lines("/proc/self/fd/%d/memory.current", folder_fd);
    Pagein__Bill *note = &figures->note;
    if (!*lines || !*current || !pg_parse_numbers(*current, 10, &note->current_bytes, 1))
        return FALSE;
    note->anonymous_bytes = pg_number_after(lines, "anon ");
    /* The key `file` includes `shmem`, and `kernel` includes the page tables but no sockets. */
    note->shared_bytes = pg_number_after(lines, "shmem ");
    note->file_bytes = excess(pg_number_after(lines, "file "), note->shared_bytes);
    note->page_table_bytes =
        pg_number_after(lines, "pagetables ") + pg_number_after(lines, "sec_pagetables ");
    note->kernel_bytes = excess(pg_number_after(lines, "kernel "), note->page_table_bytes);
    note->socket_bytes = pg_number_after(lines, "sock ");
    note->swap_cache_bytes = unmapped_swap_cache_bytes(lines);
    figures->mapped_file_bytes = pg_number_after(lines, "file_mapped ");
    return TRUE;
}

gboolean probe_figures_equal(const ProbeFigures *a, const ProbeFigures *b)
{
    return a->note.current_bytes == b->note.current_bytes &&
           a->note.anonymous_bytes == b->note.anonymous_bytes &&
           a->note.file_bytes == b->note.file_bytes &&
           a->note.shared_bytes == b->note.shared_bytes &&
           a->note.page_table_bytes == b->note.page_table_bytes &&
           a->note.kernel_bytes == b->note.kernel_bytes &&
           a->note.socket_bytes == b->note.socket_bytes &&
           a->note.swap_cache_bytes == b->note.swap_cache_bytes &&
           a->mapped_file_bytes == b->mapped_file_bytes;
}
