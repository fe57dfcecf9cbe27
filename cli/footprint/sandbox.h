/*
 * The sandbox in which a server is checked. Bubblewrap, which serves the check of a plain command,
 * can neither start a command as another user nor pass a signal on to it.
 *
 * The sandbox has two layers. The outer one has a network and processes of its own, and the host's
 * files; the client runs there. The server runs in the inner one, which has only the bundle's
 * files. For a user other than root, both lie in a user namespace that holds that one user.
 */
#pragma once

#include "lib/bundle/settings.h"

/* `pagein footprint` takes this hidden option as its first, and then calls cli_sandbox_enter(). */
#define CLI_SANDBOX_OPTION "--enter-sandbox"

/*
 * Calls `work` in a child that is the first process of the outer layer. When this function returns,
 * every process in the sandbox has ended; they also end if this process is killed. `work` returns
 * FALSE after it has printed why it failed.
 *
 * Returns 0, or 1 if the sandbox or the work failed, or minus the signal that interrupted it.
 */
int cli_sandbox_run(gboolean (*work)(const void *data), const void *data);

/*
 * Gives a child in the outer layer the ids of the user who started pagein, whose they are unless
 * that user is root. It must be called just before the exec.
 */
void cli_sandbox_restore_user(uid_t uid, gid_t gid);

/*
 * Returns a new command line that runs `words` in the inner layer, with the folder `root` as its
 * root, and as an engine runs an image that has these settings. The process first writes its id to
 * the file `pid_path`. `is_root` tells whether root started pagein. The details are
 * written to a file beside `pid_path`, and NULL is returned if that fails.
 */
GStrv cli_sandbox_command(const char *root, const char *pid_path, const PgImageSettings *settings,
                          const char *home, char *const *words, gboolean is_root, GError **error);

/* Does what such a command line asks for. It returns only on failure, with an exit status. */
int cli_sandbox_enter(const char *request_path);
