/* The reading side of naming: symbols as people read them, and the binaries on this machine. */
#pragma once

#include "lib/model/makers.h"
#include "lib/recording/bounds.h"
#include "lib/symbols/binary.h"
#include "lib/symbols/stack_frame.h"

/*
 * A PgNames serves one model, which must outlive it. It owns whatever its functions return, and
 * that stays valid until it is freed.
 */
typedef struct PgNames PgNames;

PgNames *pg_names_new(const PgModel *model);
void pg_names_free(PgNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgNames, pg_names_free)

/*
 * From now on, what the run leaves nameless is looked up in this machine's binaries and debug files
 * (lib/symbols/search.h). This is on from the start if the run has no names, or if the user has
 * said where to search.
 */
void pg_names_use_debug_files(PgNames *names);

/*
 * From now on, pg_names_site_source() gives only what the run says. A reader that shows no lines
 * thus opens no binary for them, and has no complaint about one that has been rebuilt since.
 */
void pg_names_forgo_lines(PgNames *names);

/*
 * Returns a sentence for each file that was found to be the wrong build, and so left something
 * unnamed.
 */
const GPtrArray *pg_names_refusals(const PgNames *names);

/*
 * Returns the binary from which to read the source lines of a recorded file. That is the recorded
 * build on this machine, or its debug file if debug files are in use and the build has no DWARF.
 * Returns NULL if neither is found, or if `file` is NULL.
 */
PgBinary *pg_names_lines(PgNames *names, const PgFile *file);

/*
 * Turns `*address` into the address as it was linked, and returns its ELF file. Returns NULL, and
 * leaves the address alone, if it lies in no ELF file.
 */
const PgFile *pg_names_link(PgNames *names, const PgMapping *mapping, uint64_t *address);

/*
 * Returns the symbol at an address of `mapping`, or NULL if there is none. `mapping` may be NULL.
 */
const PgSymbol *pg_names_find(PgNames *names, const PgMapping *mapping, PgSymbolKind kind,
                              uint64_t address);

/*
 * Returns the frame of a code address in `mapping`, which may be NULL. Its function is demangled.
 * Equal frames are the same pointer.
 */
const PgStackFrame *pg_names_frame(PgNames *names, const PgMapping *mapping, uint64_t ip);

/* Returns the innermost frame of the address in the source, with its line, from debug files. */
const PgStackFrame *pg_names_source_frame(PgNames *names, const PgMapping *mapping, uint64_t ip);

/* One place in a call stack. An interpreter's frame has the address of the interpreter's loop. */
typedef struct {
    uint64_t ip;
    /* This is NULL if the address lies in no mapping, or if the frame is not native. */
    const PgMapping *mapping;
    const PgStackFrame *frame;
} PgSite;

#define PG_MAX_STACK_SITES (2 * PG_MAX_STACK_DEPTH + 1)

/* Returns the site of a code address in a process. `process` may be NULL. */
PgSite pg_names_site(PgNames *names, const PgProcess *process, uint64_t ip);

/* Returns a site's innermost frame in the source, with its line where that can be found. */
const PgStackFrame *pg_names_site_source(PgNames *names, const PgSite *site);

/*
 * Fills `sites` with the call stack of an access, innermost first, and returns its depth. An
 * interpreter's frames follow the loop that runs them. A stack that is known not to be whole ends
 * with a PG_STACK_FRAME_GAP. If the run has no stack for the access, the stack is the one site of
 * the access itself.
 */
size_t pg_names_stack(PgNames *names, const PgProcess *process, PgTrigger trigger,
                      PgSite sites[PG_MAX_STACK_SITES]);

/* Does the same for the code of a maker, with the mappings that its process had at the time. */
size_t pg_names_maker_stack(PgNames *names, const PgMaker *maker, PgSite sites[PG_MAX_STACK_SITES]);

/*
 * Returns a symbol's demangled name, or NULL if the symbol is NULL or nameless. Equal names are the
 * same pointer.
 */
const char *pg_names_readable(PgNames *names, const PgSymbol *symbol);

/*
 * Returns the name that pg_mapping_name() gives. Returns NULL if `mapping` is NULL, or if the run
 * does not say what is mapped.
 */
const char *pg_names_mapping(const PgNames *names, const PgMapping *mapping);

/*
 * Returns the interned name of the file that holds a symbol of `mapping`, or NULL if it is not
 * known. `symbol` may be NULL, and then so may `mapping`.
 */
const char *pg_names_symbol_file(PgNames *names, const PgMapping *mapping, const PgSymbol *symbol);

/* Tells whether code whose file has this name was generated at run time. `file` may be NULL. */
gboolean pg_names_is_generated(const char *file);

/* Returns a copy of `text`, or NULL if `text` is NULL. Equal texts are the same pointer. */
const char *pg_names_intern(PgNames *names, const char *text);

/*
 * A text file describes code as "main (t.c:3)" or "main (in /bin/t)", and so do the symbols of a
 * run that was read from one. Returns the bracket that opens the place, or NULL if there is none.
 */
const char *pg_names_find_place(const char *description);
