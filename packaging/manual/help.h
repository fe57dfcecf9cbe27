/* A program's syntax and option tables, which are the one source of its man pages and completions.
 */
#pragma once

#include <glib.h>

/* What a shell should offer for an option's value, or for an operand. */
typedef enum {
    HELP_NOTHING,
    HELP_CHOICE,
    HELP_FILE,
    HELP_FOLDER,
    HELP_HOST,
    HELP_PID,
    HELP_COMMAND,
    HELP_FILES_THEN_COMMAND, /* which follows -- */
} HelpKind;

typedef struct {
    char letter; /* 0 if it has none */
    char *name;  /* without the dashes */
    char *value; /* as "FILE"; NULL for a flag */
    char *text;
    HelpKind kind;
    char *choices; /* with spaces between them, for HELP_CHOICE */
} HelpOption;

/* A paragraph, or indented lines under an optional heading. */
typedef struct {
    char *heading; /* without its colon */
    gboolean indented;
    GPtrArray *lines; /* without their first two spaces */
} HelpBlock;

typedef struct {
    char *name;  /* as typed: "pagein key add" */
    char *word;  /* the last of those */
    char *usage; /* its line in the help */
    char *summary;
    gboolean repeats_parent; /* an action that has no help of its own */
    HelpKind operands;
    GPtrArray *options;  /* HelpOption */
    GPtrArray *blocks;   /* HelpBlock */
    GPtrArray *children; /* Help: its subcommands or actions */
} Help;

/* Asks a program for its own tables, and for those of each of its commands and their actions. */
Help *help_of_program(const char *program, GError **error);

/* Describes the Valgrind tool, under the name "pagein tool". */
Help *help_of_tool(void);

void help_free(Help *help);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Help, help_free)

/* The term and the text of a line such as "stack  the code that faulted"; NULL for another line. */
GStrv help_split_entry(const char *line);
