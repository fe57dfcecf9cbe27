/* Each time that a program or a library was loaded: for how long, by whom, and at what cost. */
#pragma once

#include "lib/analysis/pass.h"
#include "lib/base/bits.h"

/*
 * A library is hardly used if its use after the process's start-up stays below both these limits.
 */
#define PG_HARDLY_USED_BYTES 1024
#define PG_HARDLY_USED_PAGES 16

typedef enum {
    PG_LOADED_EARLIER, /* It was loaded before the recording began. */
    PG_LOADED_BY_EXEC, /* It is the program or the program's interpreter. */
    PG_LOADED_BY_FORK,
    PG_LOADED_AT_START, /* The interpreter loaded it before any of the program's own code ran. */
    PG_LOADED_LATER,
} PgLoading;

typedef struct {
    const PgProcess *process;
    const PgFile *file;
    uint64_t start;
    uint64_t end; /* The end includes the .bss, if the run says where that is. */
    gboolean valgrind;

    PgLoading loading;
    const char *caller; /* The function that asked the loader for the module, or NULL if unknown. */
    const PgFile *caller_file; /* The file that holds the calling code, or NULL if unknown. */
    uint64_t load_time_ns;
    gboolean unloaded; /* The module was unloaded before the process ended. */
    uint64_t unload_time_ns;

    PgBits pages;    /* the pages that were touched or faulted on */
    PgBits written;  /* the pages that were written */
    PgBits executed; /* the bytes that ran */
    /* The parts of `pages` and `executed` that came after the process's start-up. */
    uint64_t later_pages;
    uint64_t later_executed_bytes;
} PgModule;

typedef struct PgModules PgModules;

/*
 * The result of this analysis is a PgModules. A filter chooses which modules are listed, and what
 * counts as their use.
 */
extern const PgAnalysis pg_modules_analysis;

/*
 * Returns a new array of PgModule, by process and then in the order of their loading. `modules`
 * owns the elements.
 */
GPtrArray *pg_modules_list(const PgModules *modules);

/* Tells whether a library was hardly used. The answer holds only if the run says which code ran. */
gboolean pg_module_is_hardly_used(const PgModule *module);
