/* Man pages, in roff. */
#pragma once

#include "packaging/manual/help.h"

/* The page's name, such as "pagein-key", as a new string. */
char *man_name(const Help *help);

/* `parent` may be NULL. `prose` is roff that follows the examples; it may be NULL too. */
char *man_page(const Help *help, const Help *parent, const char *prose);
