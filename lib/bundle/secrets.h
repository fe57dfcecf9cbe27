/*
 * Guesses which files a bundle should not carry around. docs/guides/bundles.md lists the kinds. A
 * file is judged by its names (secret_names.h) and by what it holds (secret_content.h), and what is
 * a secret under one name is a secret under all.
 */
#pragma once

#include "lib/bundle/bundle.h"

/* Gives PG_FATE_SECRET to the entries that may be secrets, unless the user has named them. */
void pg_bundle_withhold_secrets(PgBundle *bundle, uint64_t searched_bytes);
