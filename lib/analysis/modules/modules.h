/* Each time that a program or a library was loaded: for how long, by whom, and at what cost. */
#pragma once

#include "lib/analysis/pass.h"
#include "lib/base/bits.h"

/* A library is hardly used if it stays below both of these once its process has started up. */
#define PG_HARDLY_USED_BYTES 1024
#define PG_HARDLY_USED_PAGES 16

typedef enum {
    PG_LOADED_EARLIER, /* before the recording began */
    PG_LOADED_BY_EXEC, /* the program and its interpreter */
    PG_LOADED_BY_FORK,
    PG_LOADED_AT_START, /* by the interpreter, before any of the program's own code ran */
    PG_LOADED_LATER,
} PgLoading;

typedef struct {
    const PgProcess *process;
    const PgFile *file;
    uint64_t start;
    uint64_t end; /* with its .bss, if the run says where that is */
    gboolean valgrind;

    PgLoading loading;
    const char *caller;        /* the function that asked the loader for it; NULL if unknown */
    const PgFile *caller_file; /* in which that lies; NULL if unknown */
    uint64_t load_time_ns;
    gboolean unloaded; /* before the process ended */
    uint64_t unload_time_ns;

    PgBits pages;    /* touched or faulted on */
    PgBits written;  /* those of them that were written */
    PgBits executed; /* bytes */
    /* The parts of `pages` and `executed` that came after the process's start-up. */
    uint64_t later_pages;
    uint64_t later_executed_bytes;
} PgModule;

typedef struct PgModules PgModules;

/* Its result is a PgModules. A filter chooses among the modules, and what counts as their use. */
extern const PgAnalysis pg_modules_analysis;

/* A new array of borrowed PgModule, by process and then in the order of their loading. */
GPtrArray *pg_modules_list(const PgModules *modules);

/* Means something only in a run that says which code ran. */
gboolean pg_module_is_hardly_used(const PgModule *module);
