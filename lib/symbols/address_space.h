/* The mappings of one address space, as they change. */
#pragma once

#include <sys/mman.h>

#include "lib/symbols/file.h"

typedef enum {
    PG_MAPPING_ANON,
    PG_MAPPING_FILE,
    PG_MAPPING_HEAP,
    PG_MAPPING_STACK,
    PG_MAPPING_SPECIAL,
    PG_MAPPING_KIND_COUNT
} PgMappingKind;

/* One act of mapping. It keeps its extent when parts of it are later unmapped or replaced. */
typedef struct {
    uint64_t start;
    uint64_t size_bytes; /* a heap's largest */
    uint64_t offset;
    PgMappingKind kind;
    uint32_t protection; /* PROT_READ, PROT_WRITE and PROT_EXEC, as first mapped */
    gboolean shared;
    gboolean valgrind; /* there only because of Valgrind */
    gboolean extends;  /* mremap() added it to the mapping below */
    const PgFile *file;
    const char *name; /* of a special mapping; cut at 255 bytes */

    /* The address space fills in the rest. */
    uint32_t index;          /* counts the address space's mappings from 0 */
    uint64_t replaced_bytes; /* mapped over, as the loader does to its first mapping of a library */
    const PgFile *image;     /* the ELF file whose symbols lie here; a .bss has one but no file */
    uint64_t bias;           /* an address here, less its linked address in `image` */
} PgMapping;

/* A part of a mapping that is mapped now, with one protection. */
typedef struct {
    uint64_t start;
    uint64_t end;
    uint32_t protection;
    PgMapping *mapping;
} PgRegion;

typedef struct PgAddressSpace PgAddressSpace;

/* With `keep_history`, every mapping lasts as long as the address space; without, while mapped. */
PgAddressSpace *pg_address_space_new(gboolean keep_history);
void pg_address_space_free(PgAddressSpace *space);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgAddressSpace, pg_address_space_free)

/* The same space, which then takes one more pg_address_space_free(). */
PgAddressSpace *pg_address_space_share(PgAddressSpace *space);

/* A range that is empty, or wraps around, changes nothing. Files must outlive the space. */
void pg_address_space_map(PgAddressSpace *space, const PgMapping *mapping);
void pg_address_space_unmap(PgAddressSpace *space, uint64_t start, uint64_t size_bytes);
void pg_address_space_protect(PgAddressSpace *space, uint64_t start, uint64_t size_bytes,
                              uint32_t protection);

/* From now on, the mapping at `address` takes its names from `image`, which may be NULL. */
void pg_address_space_set_image(PgAddressSpace *space, uint64_t address, const PgFile *image,
                                uint64_t bias);

/*
 * Gives `child` a mapping for each of its parent's regions, as fork does. The child takes memory
 * only for those that are later looked up or changed, so even a look-up writes to it.
 */
void pg_address_space_inherit(PgAddressSpace *child, PgAddressSpace *parent);

/*
 * Maps at `new_start` what `from` has in a range. If `from` is `space` itself, as for mremap,
 * regions that continue one another become one mapping.
 */
void pg_address_space_copy(PgAddressSpace *space, uint64_t new_start, const PgAddressSpace *from,
                           uint64_t start, uint64_t size_bytes);

/* The region at `address`, or NULL. Regions last until the next change. */
const PgRegion *pg_address_space_find(const PgAddressSpace *space, uint64_t address);

/* The first region that ends after `address`, or NULL. */
const PgRegion *pg_address_space_next(const PgAddressSpace *space, uint64_t address);

/*
 * The next three serve a walk over all of a space, since they make no inherited mapping the space's
 * own. A mapping that they give may belong to other spaces too, and its `index` may then be 0.
 *
 * The first is like pg_address_space_next(), and gives the true index of the region's mapping. The
 * other two list every mapping so far, and need `keep_history`.
 */
gboolean pg_address_space_peek(const PgAddressSpace *space, uint64_t address, PgRegion *region,
                               uint32_t *index);
uint32_t pg_address_space_mapping_count(const PgAddressSpace *space);
const PgMapping *pg_address_space_mapping(const PgAddressSpace *space, uint32_t index);

size_t pg_address_space_region_count(const PgAddressSpace *space);

/* An estimate of the memory of a space that keeps its history. */
uint64_t pg_address_space_bytes(const PgAddressSpace *space);

/* How many regions its changes have visited, for a caller that bounds its work. */
uint64_t pg_address_space_step_count(const PgAddressSpace *space);

/*
 * These rebuild a space that keeps its history. The first adds a mapping to the history as it is,
 * and maps nothing. The second maps a part of one; a part that lies outside it changes nothing.
 */
void pg_address_space_restore(PgAddressSpace *space, const PgMapping *mapping);
void pg_address_space_restore_region(PgAddressSpace *space, uint64_t index, uint64_t offset,
                                     uint64_t size_bytes, uint32_t protection);

/* Whether the two could be parts of one mapping, wherever each starts and ends. */
gboolean pg_mapping_continues(const PgMapping *mapping, const PgMapping *other);

/* The path, or "[heap]", "[stack]", "[anon]", "[shared anon]" or a special mapping's name. */
const char *pg_mapping_name(const PgMapping *mapping);

/* Whether it lies in no ELF file. If it has an `image` all the same, that is a perf-PID.map. */
static inline gboolean pg_mapping_may_be_generated(const PgMapping *mapping)
{
    return !mapping->image || mapping->image->segments->len == 0;
}

/* The symbol at an address of this mapping, which may be NULL; NULL if there is none. */
const PgSymbol *pg_mapping_find_symbol(const PgMapping *mapping, PgSymbolKind kind,
                                       uint64_t address);

/* Returns a protection as /proc spells it, such as "r-x". */
const char *pg_protection_name(uint32_t protection);
