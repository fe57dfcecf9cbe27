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
    uint64_t size_bytes; /* For a heap, this is the largest size that it has had. */
    uint64_t offset;
    PgMappingKind kind;
    uint32_t protection; /* PROT_READ, PROT_WRITE and PROT_EXEC, as first mapped */
    gboolean shared;
    gboolean valgrind; /* The mapping is there only because of Valgrind. */
    gboolean extends;  /* mremap() added this mapping to the one below it. */
    const PgFile *file;
    const char *name; /* Only a special mapping has a name, which is cut at 255 bytes. */

    /* The address space fills in the rest. */
    uint32_t index; /* The address space numbers its mappings from 0. */
    /* This much was mapped over, as the loader does to its first mapping of a library. */
    uint64_t replaced_bytes;
    /* `image` is the ELF file whose symbols lie here. A .bss has an image, but no `file`. */
    const PgFile *image;
    /* `bias` is an address in this mapping, less its linked address in `image`. */
    uint64_t bias;
} PgMapping;

/* A part of a mapping that is mapped now, with one protection. */
typedef struct {
    uint64_t start;
    uint64_t end;
    uint32_t protection;
    PgMapping *mapping;
} PgRegion;

typedef struct PgAddressSpace PgAddressSpace;

/*
 * Returns a new, empty address space. With `keep_history`, every mapping lasts as long as the
 * space. Without it, a mapping lasts only while some part of it is mapped.
 */
PgAddressSpace *pg_address_space_new(gboolean keep_history);
void pg_address_space_free(PgAddressSpace *space);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgAddressSpace, pg_address_space_free)

/* Returns `space` with one more reference, which takes one more pg_address_space_free(). */
PgAddressSpace *pg_address_space_share(PgAddressSpace *space);

/*
 * These three change the space as mmap, munmap and mprotect do. A range that is empty, or wraps
 * around, changes nothing. A mapping is copied, but its file must outlive the space.
 */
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

/* Returns the region at `address`, or NULL if there is none. It lasts until the next change. */
const PgRegion *pg_address_space_find(const PgAddressSpace *space, uint64_t address);

/* Returns the first region that ends after `address`, or NULL if there is none. */
const PgRegion *pg_address_space_next(const PgAddressSpace *space, uint64_t address);

/*
 * The next three functions serve a walk over all of a space, since they make no inherited mapping
 * the space's own. A mapping that they give may belong to other spaces too, and its `index` may
 * then be 0.
 *
 * pg_address_space_peek() copies out the first region that ends after `address`, and the true index
 * of its mapping. It returns FALSE if there is no such region. The other two list every mapping so
 * far, and need a space that keeps its history.
 */
gboolean pg_address_space_peek(const PgAddressSpace *space, uint64_t address, PgRegion *region,
                               uint32_t *index);
uint32_t pg_address_space_mapping_count(const PgAddressSpace *space);
const PgMapping *pg_address_space_mapping(const PgAddressSpace *space, uint32_t index);

size_t pg_address_space_region_count(const PgAddressSpace *space);

/* Returns an estimate of the memory of a space that keeps its history. */
uint64_t pg_address_space_bytes(const PgAddressSpace *space);

/* Returns how many regions the space's changes have visited, for a caller that bounds its work. */
uint64_t pg_address_space_step_count(const PgAddressSpace *space);

/*
 * These two rebuild a space that keeps its history. pg_address_space_restore() adds a mapping to
 * the history as it is, and maps nothing. pg_address_space_restore_region() maps a part of the
 * mapping with this `index`. It changes nothing if the part does not lie within that mapping.
 */
void pg_address_space_restore(PgAddressSpace *space, const PgMapping *mapping);
void pg_address_space_restore_region(PgAddressSpace *space, uint64_t index, uint64_t offset,
                                     uint64_t size_bytes, uint32_t protection);

/* Tells whether the two could be parts of one mapping, wherever each starts and ends. */
gboolean pg_mapping_continues(const PgMapping *mapping, const PgMapping *other);

/*
 * Returns the path of the mapping's file, or a special mapping's name, or else "[heap]", "[stack]",
 * "[anon]" or "[shared anon]". The caller does not own the string.
 */
const char *pg_mapping_name(const PgMapping *mapping);

static inline gboolean pg_mapping_is_private_anonymous(const PgMapping *mapping)
{
    return !mapping->file && !mapping->shared;
}

/*
 * Tells whether the mapping lies in no ELF file. If such a mapping has an `image` all the same,
 * that image is a perf-PID.map.
 */
static inline gboolean pg_mapping_may_be_generated(const PgMapping *mapping)
{
    return !mapping->image || mapping->image->segments->len == 0;
}

/* Returns the symbol at an address of `mapping`, or NULL if there is none or `mapping` is NULL. */
const PgSymbol *pg_mapping_find_symbol(const PgMapping *mapping, PgSymbolKind kind,
                                       uint64_t address);

/* Returns a protection as /proc spells it, such as "r-x". */
const char *pg_protection_name(uint32_t protection);
