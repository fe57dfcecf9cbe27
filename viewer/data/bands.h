/* What a map is made of: runs of pages, frames or slots, each with a name. */
#pragma once

#include "lib/analysis/filter.h"
#include "viewer/data/session.h"

typedef enum {
    BAND_CELLS,
    BAND_FOLD,    /* a long stretch in which nothing has happened */
    BAND_HEADING, /* a process */
} BandKind;

typedef struct {
    BandKind kind;
    Place first;
    uint64_t count;
    char *title;  /* NULL where it goes on from the band before */
    char *detail; /* or NULL */
    gboolean is_file;
    gboolean is_valgrinds;

    /* The layout fills these in. */
    double y;
    double height;
} Band;

/*
 * The bands of a map at the session's moment, in rising order of owner and index; empty if the run
 * has nothing for it. The virtual map shows `spaces`, with a band for each file, or if `detailed`
 * for each of its regions and sections. Needs the lock, and a model.
 */
GArray *bands_new(const Session *session, PlaceKind kind, const PgFilter *spaces,
                  gboolean detailed);
