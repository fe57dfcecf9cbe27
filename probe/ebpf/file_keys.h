/*
 * Makes a file the same file to perf events and to the page cache. On overlayfs, perf events name
 * the overlay's file, while the pages belong to the one below it. On btrfs, they give the files of
 * all subvolumes one device, although each subvolume numbers its inodes from the start.
 */
#pragma once

#include "probe/ebpf/loader.h"

/* Fills in what the eBPF programs need to tell subvolumes apart, if the kernel has btrfs now. */
void probe_file_keys_configure(ProbeSettings *settings, struct btf *kernel);

/*
 * Gives an area the identity by which the page cache knows its file, which is at `opener`. If that
 * cannot be found, the area stays as it is.
 */
void probe_file_keys_identify(const ProbePrograms *programs, const char *opener, PgProcArea *area);

ProbeFileKey probe_file_key_of(ProbeInode inode);

/*
 * Returns the id of the file that a record mentions, or 0 if it mentions none. `page` is a
 * page of the file that the record uses, or 0 if it has none.
 */
uint32_t probe_file_id_of(ProbeFiles *files, ProbeInode file, uint64_t page);

/* Returns a path that the programs have sent, as a new string. */
char *probe_path_join(const ProbePath *path);

/* This remembers for a moment where file systems are mounted. It starts as all zeroes. */
typedef struct {
    GPtrArray *mounts;
    uint64_t mounts_read_ns;
} ProbeFileNames;

/* Returns the id of a file that the programs have described, and announces it if it is new. */
uint32_t probe_file_names_read(ProbeFileNames *names, ProbeFiles *files, const ProbeFileName *name);
void probe_file_names_clear(ProbeFileNames *names);
