#include "packaging/manual/completion.h"

#include <string.h>

static const struct {
    const char *bash; /* a case in completion.bash */
    const char *zsh;
} ACTIONS[] = {
    [HELP_NOTHING] = {"nothing", " "},
    [HELP_CHOICE] = {"choice", NULL},
    [HELP_FILE] = {"file", "_files"},
    [HELP_FOLDER] = {"folder", "_files -/"},
    [HELP_HOST] = {"host", "_hosts"},
    [HELP_PID] = {"pid", "_pids"},
    [HELP_COMMAND] = {"command", "_command_names -e"},
    [HELP_FILES_THEN_COMMAND] = {"file then-command",
                                 "{local end=$words[(i)--]; if (( end >= CURRENT )); then _files; "
                                 "else shift end words; (( CURRENT -= end )); _normal; fi}"},
};

static void append_bash_value(GString *script, const Help *help, const char *spelling,
                              const HelpOption *option)
{
    g_string_append_printf(script, "_pagein_takes['%s %s']='%s%s%s'\n", help->name, spelling,
                           ACTIONS[option->kind].bash, option->choices ? " " : "",
                           option->choices ? option->choices : "");
}

static void append_bash_tables(GString *script, const Help *help)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < help->options->len; i++) {
        const HelpOption *option = help->options->pdata[i];
        g_autofree char *name = g_strconcat("--", option->name, NULL);
        g_string_append_printf(names, i ? " %s" : "%s", name);
        if (option->value)
            append_bash_value(script, help, name, option);
        if (option->value && option->letter)
            append_bash_value(script, help, (char[]){'-', option->letter, '\0'}, option);
    }
    g_string_append_printf(script, "_pagein_options['%s']='%s'\n", help->name, names->str);

    g_string_append_printf(script, "_pagein_takes['%s']='%s", help->name,
                           ACTIONS[help->children->len ? HELP_CHOICE : help->operands].bash);
    for (guint i = 0; i < help->children->len; i++)
        g_string_append_printf(script, " %s", ((const Help *)help->children->pdata[i])->word);
    g_string_append(script, "'\n\n");
    for (guint i = 0; i < help->children->len; i++)
        append_bash_tables(script, help->children->pdata[i]);
}

char *completion_for_bash(const Help *help, const char *engine)
{
    GString *script = g_string_new(engine);
    g_string_append_c(script, '\n');
    append_bash_tables(script, help);
    g_string_append_printf(script, "complete -F _pagein %s\n", help->name);
    return g_string_free(script, FALSE);
}

/* Returns a copy of `text` that keeps its meaning within a specification of zsh's _arguments. */
static char *zsh_escape(const char *text)
{
    GString *escaped = g_string_new(NULL);
    for (; *text; text++)
        g_string_append_printf(escaped, strchr("\\[]:", *text) ? "\\%c" : "%c", *text);
    return g_string_free(escaped, FALSE);
}

G_GNUC_PRINTF(2, 3) static void append_zsh_word(GString *script, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *word = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *quoted = g_shell_quote(word);
    g_string_append_printf(script, " \\\n        %s", quoted);
}

static void append_zsh_option(GString *script, const HelpOption *option)
{
    g_autofree char *text = zsh_escape(option->text);
    g_autofree char *value = zsh_escape(option->value ? option->value : "");
    g_autofree char *argument = !option->value ? g_strdup("")
                                : option->choices
                                    ? g_strdup_printf(":%s:(%s)", value, option->choices)
                                    : g_strdup_printf(":%s:%s", value, ACTIONS[option->kind].zsh);
    const char *repeats = strstr(option->text, "repeated") ? "*" : "";
    append_zsh_word(script, "%s--%s%s[%s]%s", repeats, option->name, option->value ? "=" : "", text,
                    argument);
    if (option->letter)
        append_zsh_word(script, "%s-%c[%s]%s", repeats, option->letter, text, argument);
}

static char *zsh_function(const Help *help)
{
    g_autofree char *name = g_strdelimit(g_strdup(help->name), " -", '_');
    return g_strconcat("__", name, NULL);
}

static void append_zsh_dispatch(GString *script, const Help *help, const char *function)
{
    append_zsh_word(script, "1: :->word");
    append_zsh_word(script, "*:: :->rest");
    g_string_append(script, " && return\n    local -a choices\n    set -A choices");
    for (guint i = 0; i < help->children->len; i++) {
        const Help *child = help->children->pdata[i];
        if (child->repeats_parent)
            append_zsh_word(script, "%s", child->word);
        else
            append_zsh_word(script, "%s:%s", child->word, child->summary);
    }
    g_string_append_printf(script,
                           "\n    local next=%s_${words[1]//-/_}\n"
                           "    case $state in\n"
                           "        word) _describe command choices ;;\n"
                           "        rest) (( $+functions[$next] )) && $next ;;\n"
                           "    esac",
                           function);
}

static void append_zsh_functions(GString *script, const Help *help)
{
    g_autofree char *function = zsh_function(help);
    g_string_append_printf(script,
                           "%s() {\n    local curcontext=$curcontext state state_descr line\n"
                           "    local -A opt_args\n    _arguments -C -S :",
                           function);
    for (guint i = 0; i < help->options->len; i++)
        append_zsh_option(script, help->options->pdata[i]);
    if (help->children->len) {
        append_zsh_dispatch(script, help, function);
    } else if (help->operands == HELP_COMMAND) {
        append_zsh_word(script, "(-)1:command:%s", ACTIONS[HELP_COMMAND].zsh);
        append_zsh_word(script, "*::argument:{[[ $words[1] != -- ]] || "
                                "{ shift words; (( CURRENT-- )) }; _normal}");
    } else {
        append_zsh_word(script, "*:operand:%s", ACTIONS[help->operands].zsh);
    }
    g_string_append(script, "\n}\n\n");
    for (guint i = 0; i < help->children->len; i++)
        append_zsh_functions(script, help->children->pdata[i]);
}

char *completion_for_zsh(const Help *help)
{
    GString *script = g_string_new(NULL);
    g_string_append_printf(script, "#compdef %s\n\n", help->name);
    append_zsh_functions(script, help);
    g_autofree char *function = zsh_function(help);
    g_string_append_printf(script, "%s \"$@\"\n", function);
    return g_string_free(script, FALSE);
}
