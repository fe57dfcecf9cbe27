/* The owners of resident memory: who they are, and what they are called. */
#pragma once

#include "lib/analysis/names.h"

typedef enum {
    PG_OWNER_ALLOCATION, /* The stack allocated most of what is live on the pages. */
    PG_OWNER_FAULT,      /* The stack first faulted the pages in. */
    PG_OWNER_FREED, /* It did so too, but they are the allocator's, and nothing is live on them. */
    PG_OWNER_FILE,
    PG_OWNER_MAPPING, /* The pages were in this mapping before the run began. */
    PG_OWNER_UNKNOWN, /* They came during the run, and no known code brought them in. */
    PG_OWNER_KIND_COUNT
} PgOwnerKind;

/* The processes of one program share an owner if the same code has the memory in each. */
typedef struct PgMemoryOwner {
    guint index; /* The book numbers its owners from 0. */
    PgOwnerKind kind;
    const char *program; /* It is NULL for a file, which programs share. */
    /*
     * This is a path, or a name such as "[stack]". It is NULL for code that owns plain anonymous
     * memory.
     */
    const char *mapping;
    uint64_t address; /* An anonymous mapping that is the owner begins here. It is otherwise 0. */

    uint32_t depth;      /* It is 0 unless the owner is code. */
    const PgSite *sites; /* These two have the innermost frame first. */
    const PgStackFrame *const *frames;
    /*
     * This is the frame to blame, with its line if that is known: the innermost one of a script, or
     * else the innermost one outside the allocator and the C library. It is NULL if `depth` is 0.
     */
    const PgStackFrame *place;
    uint32_t place_index; /* It stands for this entry of `frames`. */

    const char *label; /* This names the owner in a sentence, as "load (app.py:12)" does. */
    /* Owners of one kind, program and label are a group, and this is the first of them. */
    const struct PgMemoryOwner *group;
} PgMemoryOwner;

/* Returns the name that a kind has in JSON, such as "allocation". */
const char *pg_owner_kind_name(PgOwnerKind kind);

/* Returns the words that go before an owner's label in a sentence, such as "the file ", or "". */
const char *pg_owner_prefix(const PgMemoryOwner *owner);

/*
 * A book owns its owners. It serves the model of `names`, its copies, and any other replay of its
 * run.
 */
typedef struct PgOwnerBook PgOwnerBook;

/* The result borrows `model` and `names`. */
PgOwnerBook *pg_owner_book_new(const PgModel *model, PgNames *names);
void pg_owner_book_free(PgOwnerBook *book);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PgOwnerBook, pg_owner_book_free)

/*
 * Returns the owner of a page that `process` has in `mapping`, which may be NULL. `file` is the
 * file whose page it is, or NULL. `maker` and `heap` are what the model has for the page.
 */
const PgMemoryOwner *pg_owner_book_find(PgOwnerBook *book, const PgProcess *process,
                                        const PgMapping *mapping, const PgFile *file,
                                        uint32_t maker, PgHeapPage heap);

/* Returns the owner that stands for some code of a process, whether or not it owns anything. */
const PgMemoryOwner *pg_owner_book_find_code(PgOwnerBook *book, const PgProcess *process,
                                             PgTrigger trigger);

/* Returns a number that is higher than the index of every owner so far. */
guint pg_owner_book_count(const PgOwnerBook *book);
