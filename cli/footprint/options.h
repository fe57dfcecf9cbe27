/* The command line of `pagein footprint`. */
#pragma once

#include "cli/command.h"
#include "cli/filters.h"
#include "cli/footprint/outputs.h"
#include "cli/footprint/trial.h"

typedef struct {
    GStrv under, excluded, included, data;
    char *why, *plan;
    CliBundleOutputs outputs;
    gboolean all, check, json, allows_gaps, allows_changes;
    char *client, *ready;
    uint64_t timeout_s;
    PgOwners owners;
    PgImageChoices choices;
    PgImageSettings settings; /* These are parsed from the choices, but are not yet complete. */
    CliInput input;
    GStrv sources;
    GStrv command; /* This is borrowed from argv. */
} CliFootprintOptions;

/* Fills in zeroed options. It fails with a usage error if they are wrong or do not go together. */
gboolean cli_footprint_parse(const CliCommand *command, GStrv argv, CliFootprintOptions *options,
                             GError **error);

void cli_footprint_options_clear(CliFootprintOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CliFootprintOptions, cli_footprint_options_clear)

static inline gboolean cli_footprint_writes(const CliFootprintOptions *options)
{
    return options->outputs.tar || options->outputs.folder || options->outputs.image;
}

static inline gboolean cli_footprint_packs(const CliFootprintOptions *options)
{
    return cli_footprint_writes(options) || options->check;
}

/* Tells whether the options need an image's settings, either to write it or to run a server. */
static inline gboolean cli_footprint_needs_image(const CliFootprintOptions *options)
{
    return options->outputs.image || options->client;
}
