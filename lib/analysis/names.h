/* The reading side of naming: symbols as people read them, and the binaries on this machine. */
#pragma once

#include "lib/model/model.h"
#include "lib/recording/bounds.h"
#include "lib/symbols/binary.h"
#include "lib/symbols/stack_frame.h"

/* Serves one model, which must outlive it. What it returns lasts as long as it does. */
typedef struct PgNames PgNames;

PgNames *pg_names_new(const PgModel *model);
void pg_names_free(PgNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgNames, pg_names_free)

/*
 * From now on, what the run leaves nameless is looked up in this machine's binaries and debug files
 * (symbols/search.h). That is so from the start for a run without names, and if the user has said
 * where to search.
 */
void pg_names_use_debug_files(PgNames *names);

/* A sentence for each file that was found but was the wrong build, and left something unnamed. */
const GPtrArray *pg_names_refusals(const PgNames *names);

/* Likewise, but its debug file if debug files are in use and the binary has no DWARF. */
PgBinary *pg_names_lines(PgNames *names, const PgFile *file);

/* Turns an address into the linked one, and gives its ELF file; NULL if it lies in none. */
const PgFile *pg_names_link(PgNames *names, const PgMapping *mapping, uint64_t *address);

/* The symbol at an address of `mapping`, which may be NULL; NULL if there is none. */
const PgSymbol *pg_names_find(PgNames *names, const PgMapping *mapping, PgSymbolKind kind,
                              uint64_t address);

/*
 * Returns the frame of a code address in `mapping`, which may be NULL. Its function is demangled.
 * Equal frames are the same pointer.
 */
const PgStackFrame *pg_names_frame(PgNames *names, const PgMapping *mapping, uint64_t ip);

/* Returns the innermost frame of the address in the source, with its line, from debug files. */
const PgStackFrame *pg_names_source_frame(PgNames *names, const PgMapping *mapping, uint64_t ip);

/* One code address of a call stack. */
typedef struct {
    uint64_t ip;
    const PgMapping *mapping; /* It is NULL if the address lies in none. */
    const PgStackFrame *frame;
} PgSite;

/* `process` may be NULL. */
PgSite pg_names_site(PgNames *names, const PgProcess *process, uint64_t ip);

/*
 * Gives the call stack of an access, innermost first, and returns its depth. If the run has no
 * stack for it, that is the one site of the access itself.
 */
size_t pg_names_stack(PgNames *names, const PgProcess *process, PgTrigger trigger,
                      PgSite sites[PG_MAX_STACK_DEPTH]);

/* The demangled name; NULL for a NULL or nameless symbol. Equal names are the same pointer. */
const char *pg_names_readable(PgNames *names, const PgSymbol *symbol);

/* As pg_mapping_name(), but NULL if `mapping` is NULL or the run does not say what it is. */
const char *pg_names_mapping(const PgNames *names, const PgMapping *mapping);

/* Returns the interned name of the file that holds a symbol of `mapping`. Both may be NULL. */
const char *pg_names_symbol_file(PgNames *names, const PgMapping *mapping, const PgSymbol *symbol);

/* A copy of `text`, or NULL for NULL. Equal texts are the same pointer. */
const char *pg_names_intern(PgNames *names, const char *text);

/*
 * A text file describes code as "main (t.c:3)" or "main (in /bin/t)", and so do the symbols of a
 * run that was read from one. Returns the bracket that opens the place, or NULL if there is none.
 */
const char *pg_names_find_place(const char *description);
