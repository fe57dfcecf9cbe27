/* The functions of libarchive that bundles use, without their prefix. */
#pragma once

#include <archive.h>
#include <archive_entry.h>
#include <glib.h>

// clang-format off
#define PG_LIBARCHIVE_FUNCTIONS(X) \
    X(copy_error) \
    X(entry_acl_add_entry) \
    X(entry_copy_hardlink) \
    X(entry_copy_pathname) \
    X(entry_copy_symlink) \
    X(entry_free) \
    X(entry_new) \
    X(entry_set_gid) \
    X(entry_set_mode) \
    X(entry_set_mtime) \
    X(entry_set_size) \
    X(entry_set_uid) \
    X(entry_sparse_add_entry) \
    X(entry_xattr_add_entry) \
    X(error_string) \
    X(set_error) \
    X(write_add_filter_gzip) \
    X(write_add_filter_xz) \
    X(write_add_filter_zstd) \
    X(write_close) \
    X(write_data) \
    X(write_data_block) \
    X(write_disk_new) \
    X(write_disk_set_options) \
    X(write_finish_entry) \
    X(write_free) \
    X(write_header) \
    X(write_new) \
    X(write_open) \
    X(write_open_FILE) \
    X(write_set_bytes_in_last_block) \
    X(write_set_filter_option) \
    X(write_set_format_option) \
    X(write_set_format_pax) \
    X(write_set_format_pax_restricted) \
    X(write_set_format_raw)
// clang-format on
#define PG_LIBARCHIVE_DECLARE(name) __typeof__(archive_##name) *(name);

typedef struct {
    __typeof__(archive_errno) *error_number; /* It cannot be called errno, which is a macro. */
    PG_LIBARCHIVE_FUNCTIONS(PG_LIBARCHIVE_DECLARE)
} PgLibarchive;

/* pg_libarchive_load() fills this in, and must succeed before any of the functions is called. */
extern PgLibarchive pg_libarchive;

gboolean pg_libarchive_load(GError **error);
