/* How an image is run: what the user has chosen, completed with what the recordings show. */
#pragma once

#include "lib/bundle/accounts.h"

/* The values of the options, as the user gave them. Each may be NULL. */
typedef struct {
    char *entry_point;
    char *command;
    char *directory;
    char *user;
    char *stop_signal;
    GStrv variables;
    GStrv ports;
    GStrv volumes;
} PgImageChoices;

void pg_image_choices_clear(PgImageChoices *choices);

/* Once the settings are complete, none of their strings and vectors is NULL. */
typedef struct {
    GStrv entry_point;
    GStrv command;
    char *directory;
    GStrv variables; /* Each is NAME=VALUE. */
    GStrv ports;     /* Each is like "80/tcp". */
    GStrv volumes;
    int stop_signal;
    PgAccount user;
    gboolean has_plan; /* The image starts through the program that reads its plan ahead. */
} PgImageSettings;

void pg_image_settings_clear(PgImageSettings *settings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PgImageSettings, pg_image_settings_clear)

/*
 * Fills in zeroed settings from the choices, apart from the user. It fails with a usage error if a
 * value makes no sense.
 */
gboolean pg_image_settings_parse(PgImageSettings *settings, const PgImageChoices *choices,
                                 GError **error);

/*
 * Takes what the user did not choose from the first run's header, and from the bundle's footprint.
 * A recorded command that seems to hold a secret is left out, and the user is told.
 *
 * It adds to the bundle what the settings need: the working directory, the volumes and the
 * accounts. It fails if the chosen user is not known, or if the bundle lacks the chosen program.
 */
gboolean pg_image_settings_complete(PgImageSettings *settings, const PgImageChoices *choices,
                                    PgBundle *bundle, const Pagein__RunHeader *header,
                                    GError **error);

/* Returns the whole entry point followed by `command`, as a new vector. */
GStrv pg_image_settings_words(const PgImageSettings *settings, char *const *command);
