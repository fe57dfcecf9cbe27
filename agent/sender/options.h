/* The sender's command line, which only the tool writes. */
#pragma once

#include <glib.h>

typedef struct {
    int socket;
    int ring_fd;
    int log_fd;    /* Valgrind's, or -1 */
    int notify_fd; /* from `pagein record`, or -1 */
    char *out;
    char *host;
    char *label;
    char *key_file;
    char *insecure; /* "yes" or "no", as are the others that the tool has checked */
    char *symbols;
    char *clock;
} SenderOptions;

gboolean sender_options_parse(SenderOptions *options, char **argv, GError **error);
void sender_options_clear(SenderOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SenderOptions, sender_options_clear)
