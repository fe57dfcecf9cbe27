/* Reads what the kernel charges to a cgroup, from its memory.current and memory.stat. */
#pragma once

#include "lib/recording/item.h"

typedef struct {
    Pagein__Bill note; /* No two of its parts overlap. It does not name the cgroup. */
    uint64_t mapped_file_bytes;
} ProbeFigures;

/*
 * Reads the figures of the cgroup whose folder is open as `folder_fd`. Returns FALSE, with every
 * figure 0, if the cgroup has no memory controller or has been removed.
 */
gboolean probe_figures_read(int folder_fd, ProbeFigures *figures);

gboolean probe_figures_equal(const ProbeFigures *a, const ProbeFigures *b);
