/*
 * Client requests for `valgrind --tool=pagein`. Outside Valgrind each is a few instructions that
 * do nothing; define NVALGRIND to leave even those out.
 */
#ifndef PAGEIN_H
#define PAGEIN_H

#include <valgrind/valgrind.h>

enum {
    PAGEIN_REQUEST_MARK = VG_USERREQ_TOOL_BASE('P', 'G'),
    PAGEIN_REQUEST_FORGET
};

/* Names this point of the run, for `pagein report --from NAME` and `--until NAME`. */
#define PAGEIN_MARK(name) VALGRIND_DO_CLIENT_REQUEST_STMT(PAGEIN_REQUEST_MARK, (name), 0, 0, 0, 0)

/* Makes every page of this process fresh again, so that its next access is a first touch. */
#define PAGEIN_FORGET() VALGRIND_DO_CLIENT_REQUEST_STMT(PAGEIN_REQUEST_FORGET, 0, 0, 0, 0, 0)

#endif
