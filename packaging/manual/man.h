/* Man pages, in roff. */
#pragma once

#include "packaging/manual/help.h"

/* Returns the page's name, such as "pagein-key", as a new string. */
char *man_name(const Help *help);

/*
 * Returns the man page as a new string. `parent` is the command that this one belongs to, or NULL.
 * `prose` is roff to put after the examples, or NULL.
 */
char *man_page(const Help *help, const Help *parent, const char *prose);
