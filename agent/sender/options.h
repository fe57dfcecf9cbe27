/* The sender's command line, which only the tool writes. */
#pragma once

#include <glib.h>

typedef struct {
    int socket;
    int ring_fd;
    int log_fd;    /* the descriptor of Valgrind's log, or -1 */
    int notify_fd; /* from `pagein record`, or -1 */
    char *out;
    char *host;
    char *label;
    char *key_file;
    /* The tool has already checked the next three. `insecure` and `symbols` are "yes" or "no". */
    char *insecure;
    char *symbols;
    char *clock;
} SenderOptions;

gboolean sender_options_parse(SenderOptions *options, char **argv, GError **error);
void sender_options_clear(SenderOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SenderOptions, sender_options_clear)
