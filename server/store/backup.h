/* --backup and --restore. In both, the path "-" stands for the standard stream. */
#pragma once

#include <glib.h>

/* Writes a new file with the store as it is at one moment. A collector may be running meanwhile. */
gboolean backup_make(const char *data_folder, const char *key_folder, const char *path,
                     GError **error);

/* Checks a backup, and then installs a copy of it as the store. The earlier store is set aside. */
gboolean backup_restore(const char *data_folder, const char *path, GError **error);
