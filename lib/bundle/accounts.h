/* The users and groups of an image. They are looked up in the bundle's root. */
#pragma once

#include "lib/bundle/bundle.h"

#define PG_MAX_GROUPS 64

/* The user as whom an image runs. */
typedef struct {
    uint32_t uid;
    uint32_t gid;
    /* The group is the one that /etc/passwd gives the user, who then has its other groups too. */
    gboolean has_usual_group;
    uint32_t groups[PG_MAX_GROUPS];
    guint group_count;
} PgAccount;

/*
 * Looks up USER or USER:GROUP, each of which is a name or a number. It fails with a usage error if
 * a name is not known. As in container engines, a number with no account is in root's group.
 */
gboolean pg_account_parse(PgAccount *account, const PgBundle *bundle, const char *text,
                          GError **error);

/* Describes the user who ran with these ids. */
void pg_account_of_ids(PgAccount *account, const PgBundle *bundle, uint32_t uid, uint32_t gid);

/* Returns the user's home folder as a new string, or "/" if it has none. */
char *pg_account_home(const PgAccount *account, const PgBundle *bundle);

/*
 * Adds the lines that the bundle's /etc/passwd and /etc/group lack for the account, and for the
 * owners of its files. Such lines are missing if the run did not read those files, or had its users
 * from a directory service. The lines hold no passwords and no personal names.
 *
 * A bundle that has no /etc/passwd gets the files only if the account is not root's. A file that
 * the user excluded stays out. It fails if something other than a file is in the way.
 */
gboolean pg_bundle_add_accounts(PgBundle *bundle, const PgAccount *account, GError **error);
