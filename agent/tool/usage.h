/* The Valgrind tool's help. The tool prints it, and the build makes a man page of it. */
#pragma once

#define PG_TOOL_USAGE "valgrind --tool=pagein [OPTION...] PROGRAM [ARGUMENT...]"
#define PG_TOOL_SUMMARY "Record the first touch of every page, under Valgrind."

#define PG_TOOL_DETAILS                                                                            \
    "With no host and no recording, each process writes pagein.PID, as text.\n"                    \
    "This is pagein " PAGEIN_VERSION ".\n\n"                                                       \
    "Examples:\n"                                                                                  \
    "  valgrind --tool=pagein ls -l\n"                                                             \
    "  valgrind --tool=pagein --pagein-host=lab --trace-children=yes make\n"

static const struct {
    const char *name;
    const char *value;
    const char *text;
} PG_TOOL_OPTIONS[] = {
    {"pagein-host", "HOST[:PORT]", "stream to a collector [port 7246]"},
    {"pagein-out", "FILE", "write a recording; %p and %q{VAR} expand"},
    {"pagein-label", "TEXT", "a name for the run"},
    {"pagein-key-file", "FILE", "the collector's key [from $XDG_CONFIG_HOME/pagein]"},
    {"pagein-insecure", "no|yes", "use no key, for a collector started with --insecure [no]"},
    {"pagein-clock", "cycles|instructions", "the text's clock column [cycles]"},
    {"pagein-stacks", "N", "record N frames of each first touch's call stack [0]"},
    {"pagein-interval", "N", "record the working set of every N instructions [0: off]"},
    {"pagein-data", "no|yes", "record the first use of each byte of static data [no]"},
    {"pagein-calls", "no|yes", "count every call, for `pagein calls` [no]"},
    {"pagein-call-times", "no|yes", "also time those calls, as they run under Valgrind [no]"},
    {"pagein-files", "yes|no", "record the files that are used, for `pagein footprint` [yes]"},
    {"pagein-symbols", "yes|no", "read the binaries, to name functions and data [yes]"},
};
