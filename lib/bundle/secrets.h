/*
 * Guesses which files a bundle should not carry around. docs/bundles.md lists the kinds. A file is
 * judged by its names (bundle_secret_names.h) and by what it holds (bundle_secret_content.h), and
 * what is a secret under one name is a secret under all.
 */
#pragma once

#include "formats/bundle.h"

/* Gives PG_FATE_SECRET to the entries that may be secrets, unless the user has named them. */
void pg_bundle_withhold_secrets(PgBundle *bundle, uint64_t searched_bytes);
