/*
 * A program's syntax and option tables, which are the one source of its man pages and completions.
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
    HELP_FILES_THEN_COMMAND, /* files, and then a command after -- */
} HelpKind;

typedef struct {
    char letter; /* the short option; 0 if there is none */
    char *name;  /* the long option, without its dashes */
    char *value; /* the value's name, such as "FILE"; NULL for a flag */
    char *text;
    HelpKind kind;
    char *choices; /* for HELP_CHOICE, the choices with spaces between them */
} HelpOption;

/* A paragraph, or indented lines under an optional heading. */
typedef struct {
    char *heading; /* without its colon; NULL if there is no heading */
    gboolean indented;
    GPtrArray *lines; /* strings; an indented line has lost its first two spaces */
} HelpBlock;

typedef struct {
    char *name;  /* as typed: "pagein key add" */
    char *word;  /* the last word of `name` */
    char *usage; /* the usage line of the help */
    char *summary;
    gboolean repeats_parent; /* This is an action that has no help of its own. */
    HelpKind operands;
    GPtrArray *options;  /* HelpOption */
    GPtrArray *blocks;   /* HelpBlock */
    GPtrArray *children; /* Help: its subcommands or actions */
} Help;

/*
 * Asks a program for its own tables, and for those of each of its commands and their actions.
 * Returns a new Help, or NULL with `error` set if the program fails or its answer is malformed.
 */
Help *help_of_program(const char *program, GError **error);

/* Returns a new Help that describes the Valgrind tool, under the name "pagein tool". */
Help *help_of_tool(void);

void help_free(Help *help);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Help, help_free)

/*
 * Splits a line such as "stack  the code that faulted" into a new array of its term and its text.
 * Returns NULL for a line of any other form.
 */
GStrv help_split_entry(const char *line);
