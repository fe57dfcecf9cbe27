#include "agent/tool/options.h"

#include <pub_tool_options.h>
#include <pub_tool_tooliface.h>

#include "agent/tool/usage.h"

#define PREFIX "--pagein-"
#define HELP_TEXT_COLUMN 31

PgOptions pg_options = {.notify_fd = -1};
RingSettings pg_settings = {.files = True};

/* Returns the value in `argument` if it is the option called `name`, and otherwise NULL. */
static const HChar *value_of(const HChar *argument, const HChar *name)
{
    const HChar *rest = argument + VG_(strlen)(PREFIX);
    SizeT length = VG_(strlen)(name);
    return VG_(strncmp)(rest, name, length) == 0 && rest[length] == '=' ? rest + length + 1 : NULL;
}

__attribute__((noreturn)) static void reject(const HChar *argument, const HChar *expected)
{
    VG_(fmsg)
    ("bad option %s: expected %s; see `valgrind --tool=pagein --help`\n", argument, expected);
    VG_(exit)(2);
}

static Bool take_number(const HChar *argument, const HChar *name, Long largest, int64_t *number)
{
    const HChar *value = value_of(argument, name);
    if (!value)
        return False;
    HChar *end;
    *number = VG_(strtoll10)(value, &end);
    if (!VG_(isdigit)(*value) || *end || VG_(strlen)(value) > 18 || *number > largest) {
        HChar expected[64];
        VG_(sprintf)(expected, "a whole number from 0 to %lld", largest);
        reject(argument, expected);
    }
    return True;
}

static Bool take_text(const HChar *argument, const HChar *name, const HChar **text)
{
    const HChar *value = value_of(argument, name);
    if (value && !*value)
        reject(argument, "a value after the =");
    if (value)
        *text = value;
    return value != NULL;
}

static Bool take_choice(const HChar *argument, const HChar *name, const HChar *one,
                        const HChar *other)
{
    const HChar *value = value_of(argument, name);
    if (value && VG_(strcmp)(value, one) != 0 && VG_(strcmp)(value, other) != 0) {
        HChar expected[64];
        VG_(sprintf)(expected, "%s or %s", one, other);
        reject(argument, expected);
    }
    return value != NULL;
}

static Bool take_option(const HChar *argument)
{
    if (VG_(Clo_Mode)() != cloP || VG_(strncmp)(argument, PREFIX, VG_(strlen)(PREFIX)) != 0)
        return False;
    const HChar *unused;
    if (take_text(argument, "host", &unused) || take_text(argument, "key-file", &unused) ||
        value_of(argument, "label") || take_choice(argument, "clock", "cycles", "instructions") ||
        take_choice(argument, "symbols", "yes", "no") ||
        take_choice(argument, "insecure", "yes", "no"))
        VG_(addToXA)(pg_options.for_sender, &argument);
    else if (take_choice(argument, "data", "yes", "no"))
        pg_settings.data = *value_of(argument, "data") == 'y';
    else if (take_choice(argument, "files", "yes", "no"))
        pg_settings.files = *value_of(argument, "files") == 'y';
    else if (take_choice(argument, "calls", "yes", "no"))
        pg_settings.calls = *value_of(argument, "calls") == 'y';
    else if (take_choice(argument, "call-times", "yes", "no"))
        pg_settings.call_times = *value_of(argument, "call-times") == 'y';
    else if (!take_text(argument, "out", &pg_options.out) &&
             !take_text(argument, "channel", &pg_options.channel) &&
             !take_text(argument, "exec", &unused) &&
             !take_number(argument, "stacks", RING_MAX_STACK_DEPTH, &pg_settings.stack_depth) &&
             !take_number(argument, "interval", 1000000000000000LL,
                          &pg_settings.interval_instructions) &&
             !take_number(argument, "notify-fd", 1 << 30, &pg_options.notify_fd))
        reject(argument, "one of pagein's options, with = and a value");
    VG_(set_Clo_Recognised)();
    return True;
}

static void print_usage(void)
{
    VG_(printf)("    Usage: " PG_TOOL_USAGE "\n\n    " PG_TOOL_SUMMARY "\n\n    Options:\n");
    for (UInt i = 0; i < sizeof PG_TOOL_OPTIONS / sizeof *PG_TOOL_OPTIONS; i++) {
        UInt column =
            VG_(printf)("    --%s=%s ", PG_TOOL_OPTIONS[i].name, PG_TOOL_OPTIONS[i].value);
        while (column++ < HELP_TEXT_COLUMN)
            VG_(printf)(" ");
        VG_(printf)("%s\n", PG_TOOL_OPTIONS[i].text);
    }
    /* Valgrind indents all of a tool's help. */
    for (const HChar *at = "\n" PG_TOOL_DETAILS; *at; at++)
        VG_(printf)(*at == '\n' && at[1] && at[1] != '\n' ? "%c    " : "%c", *at);
}

static void print_debug_usage(void)
{
    VG_(printf)
    ("    --pagein-notify-fd=N       the sender holds N open until the run is stored\n"
     "    --pagein-channel=...       carries the sender's descriptors across exec\n"
     "    --pagein-exec=FD,NAME      carries a program's descriptor and its argv[0] across exec\n");
}

void pg_options_register(void)
{
    pg_options.for_sender = VG_(newXA)(VG_(malloc), "pagein.options", VG_(free), sizeof(HChar *));
    VG_(needs_command_line_options)(take_option, print_usage, print_debug_usage);
}
