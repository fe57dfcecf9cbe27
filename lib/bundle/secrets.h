/*
 * Guesses which files a bundle should not carry around. docs/guides/bundles.md lists the kinds. A
 * file is judged by its names (lib/bundle/secret_names.h) and by what it holds
 * (lib/bundle/secret_content.h). A file that is a secret under one name is a secret under all.
 */
#pragma once

#include "lib/bundle/bundle.h"

/*
 * Gives PG_FATE_SECRET to the entries that may be secrets, unless the user has named them. Each
 * file is searched for private keys up to `searched_bytes`.
 */
void pg_bundle_withhold_secrets(PgBundle *bundle, uint64_t searched_bytes);
