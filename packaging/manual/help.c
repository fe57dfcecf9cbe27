#include "packaging/manual/help.h"

#include <string.h>

#include "agent/tool/usage.h"
#include "lib/base/options.h"

#define MAX_DEPTH 2 /* The longest name is "pagein COMMAND ACTION". */

/* Returns a new array of the first match and then its groups, or NULL if nothing matches. */
static GStrv match(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
    g_autoptr(GMatchInfo) info = NULL;
    return g_regex_match(regex, text, 0, &info) ? g_match_info_fetch_all(info) : NULL;
}

static gboolean has(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, 0, 0);
}

static char *replace(const char *pattern, const char *text, const char *replacement)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
    return g_regex_replace_literal(regex, text, -1, 0, replacement, 0, NULL);
}

static void free_option(void *data)
{
    HelpOption *option = data;
    g_free(option->name);
    g_free(option->value);
    g_free(option->text);
    g_free(option->choices);
    g_free(option);
}

static void free_block(void *data)
{
    HelpBlock *block = data;
    g_free(block->heading);
    g_ptr_array_unref(block->lines);
    g_free(block);
}

void help_free(Help *help)
{
    g_free(help->name);
    g_free(help->word);
    g_free(help->usage);
    g_free(help->summary);
    g_ptr_array_unref(help->options);
    g_ptr_array_unref(help->blocks);
    g_ptr_array_unref(help->children);
    g_free(help);
}

GStrv help_split_entry(const char *line)
{
    GStrv parts = g_regex_split_simple("(?<=\\S) {2,}", line, 0, 0);
    if (g_strv_length(parts) == 2 && line[0] != ' ')
        return parts;
    g_strfreev(parts);
    return NULL;
}

static HelpKind kind_of_value(const char *value)
{
    return has("^(FILE|PATH|SOURCE)\\b", value) ? HELP_FILE
           : has("^DIR\\b", value)              ? HELP_FOLDER
           : has("^HOST\\b", value)             ? HELP_HOST
           : has("^PID\\b", value)              ? HELP_PID
                                                : HELP_NOTHING;
}

static HelpKind kind_of_operands(const char *usage)
{
    gboolean takes_command = has("--\\]? COMMAND", usage);
    if (has("(?<!-o )\\b(SOURCE|FILE|BEFORE|DATA)\\b", usage))
        return takes_command ? HELP_FILES_THEN_COMMAND : HELP_FILE;
    return takes_command ? HELP_COMMAND : has("\\bPID$", usage) ? HELP_PID : HELP_NOTHING;
}

/*
 * Returns the terms that the help lists under a value's name, such as under "Views:" for VIEW. They
 * come in a new string with spaces between them, or as NULL if there are none.
 */
static char *listed_choices(const Help *help, const char *value)
{
    g_autofree char *heading = g_strconcat(value, "s", NULL);
    g_autoptr(GString) terms = g_string_new(NULL);
    for (guint i = 0; i < help->blocks->len; i++) {
        const HelpBlock *block = help->blocks->pdata[i];
        if (!block->heading || g_ascii_strcasecmp(block->heading, heading) != 0)
            continue;
        for (guint j = 0; j < block->lines->len; j++) {
            g_auto(GStrv) entry = help_split_entry(block->lines->pdata[j]);
            if (entry)
                g_string_append_printf(terms, "%s ", entry[0]);
        }
    }
    return terms->len ? g_strchomp(replace(",", terms->str, "")) : NULL;
}

/*
 * Returns an option's choices as a new string, or NULL if it has none. The help may spell them as
 * a|b|c in the value, list them under the value's name, or end the text with "a, b or c".
 */
static char *find_choices(const Help *help, const HelpOption *option)
{
    if (has("^[a-z][a-z0-9|-]*\\|[a-z0-9-]+$", option->value))
        return replace("\\|", option->value, " ");
    char *listed = listed_choices(help, option->value);
    if (listed)
        return listed;
    g_autofree char *text = replace(" \\(.*?\\)", option->text, "");
    g_auto(GStrv) found = match("(?:^| )((?:[a-z-]+, )+[a-z-]+ or [a-z-]+)$", text);
    return found && has("^[A-Z]{4,}$", option->value) ? replace(", | or ", found[1], " ") : NULL;
}

static void add_option(Help *help, char letter, const char *name, const char *value,
                       const char *text)
{
    HelpOption option = {letter,         g_strdup(name),       *value ? g_strdup(value) : NULL,
                         g_strdup(text), kind_of_value(value), NULL};
    if (option.value && !option.kind && (option.choices = find_choices(help, &option)))
        option.kind = HELP_CHOICE;
    g_ptr_array_add(help->options, g_memdup2(&option, sizeof option));
}

static HelpBlock *add_block(Help *help, char *heading, gboolean indented)
{
    HelpBlock *block = g_new(HelpBlock, 1);
    *block = (HelpBlock){heading, indented, g_ptr_array_new_with_free_func(g_free)};
    g_ptr_array_add(help->blocks, block);
    return block;
}

/* Splits prose into its paragraphs and its indented lists. */
static void read_body(Help *help, GStrv lines)
{
    HelpBlock *block = NULL;

    for (; *lines; lines++) {
        const char *line = *lines;
        gboolean indented = g_str_has_prefix(line, "  ");
        if (!*line) {
            block = NULL;
        } else if (has("^[A-Z][a-z]+( [a-z]+)?:$", line)) {
            block = add_block(help, g_strndup(line, strlen(line) - 1), TRUE);
        } else {
            if (!block || block->indented != indented)
                block = add_block(help, NULL, indented);
            g_ptr_array_add(block->lines, g_strdup(indented ? line + 2 : line));
        }
    }
}

static Help *help_new(const char *name, const char *usage, const char *summary, const char *details)
{
    const char *space = strrchr(name, ' ');
    g_autofree char *prose = g_strconcat(summary, "\n\n", details, NULL);
    g_auto(GStrv) lines = g_strsplit(prose, "\n", 0);
    Help *help = g_new(Help, 1);
    *help = (Help){.name = g_strdup(name),
                   .word = g_strdup(space ? space + 1 : name),
                   .usage = g_strchomp(g_strdup(usage)),
                   .summary = replace("\\.$", lines[0], ""),
                   .operands = kind_of_operands(usage),
                   .options = g_ptr_array_new_with_free_func(free_option),
                   .blocks = g_ptr_array_new_with_free_func(free_block),
                   .children = g_ptr_array_new_with_free_func((GDestroyNotify)help_free)};
    read_body(help, lines + 1);
    return help;
}

/* Asks a program for the option tables of `name`, which is the program or one of its commands. */
static Help *ask(const char *program, const char *name, GError **error)
{
    g_autofree char *quoted = g_shell_quote(program);
    g_autofree char *command = g_strconcat(quoted, strchrnul(name, ' '), " --" PG_DESCRIBE, NULL);
    g_autofree char *answer = NULL;
    g_autoptr(GVariant) description = NULL;
    int status;
    if (!g_spawn_command_line_sync(command, &answer, NULL, &status, error) ||
        !g_spawn_check_wait_status(status, error) ||
        !(description =
              g_variant_parse(G_VARIANT_TYPE(PG_DESCRIPTION_TYPE), answer, NULL, NULL, error))) {
        g_prefix_error(error, "%s: ", command);
        return NULL;
    }
    const char *operands, *summary, *details, *option, *value, *text;
    g_autoptr(GVariantIter) options = NULL;
    g_variant_get(description, "(&s&s&sa(ysss))", &operands, &summary, &details, &options);
    g_autofree char *usage = g_strconcat(name, " [OPTION...] ", operands, NULL);
    Help *help = help_new(name, usage, summary, details);
    for (char letter; g_variant_iter_next(options, "(y&s&s&s)", &letter, &option, &value, &text);)
        add_option(help, letter, option, value, text);
    return help;
}

/*
 * Returns a new array with a line for each subcommand or action, which begins with the word that
 * chooses it. The lines come from under "Commands:", or from a usage such as "list | add NAME".
 */
static GStrv find_children(const Help *help)
{
    g_autoptr(GStrvBuilder) children = g_strv_builder_new();
    for (guint i = 0; i < help->blocks->len; i++) {
        const HelpBlock *block = help->blocks->pdata[i];
        for (guint j = 0; g_strcmp0(block->heading, "Commands") == 0 && j < block->lines->len; j++)
            g_strv_builder_add(children, block->lines->pdata[j]);
    }
    g_auto(GStrv) found = match("\\[OPTION\\.\\.\\.\\] \\(?([a-z].* \\| .*?)\\)?$", help->usage);
    g_auto(GStrv) actions = g_strsplit(found ? found[1] : "", " | ", 0);
    for (GStrv action = actions; *action; action++)
        if (g_ascii_islower(**action))
            g_strv_builder_add(children, *action);
    return g_strv_builder_end(children);
}

static Help *read_tree(const char *program, const char *name, guint depth, GError **error)
{
    g_autoptr(Help) help = ask(program, name, error);
    if (!help || depth == MAX_DEPTH)
        return g_steal_pointer(&help);
    g_auto(GStrv) children = find_children(help);
    for (GStrv line = children; *line; line++) {
        g_autofree char *child_name =
            g_strdup_printf("%s %.*s", name, (int)strcspn(*line, " "), *line);
        Help *child = read_tree(program, child_name, depth + 1, error);
        if (!child)
            return NULL;
        child->repeats_parent = g_str_equal(child->summary, help->summary);
        if (child->repeats_parent)
            child->operands = kind_of_operands(*line);
        g_ptr_array_add(help->children, child);
    }
    return g_steal_pointer(&help);
}

Help *help_of_program(const char *program, GError **error)
{
    g_autofree char *name = g_path_get_basename(program);
    return read_tree(program, name, 0, error);
}

Help *help_of_tool(void)
{
    Help *help = help_new("pagein tool", PG_TOOL_USAGE, PG_TOOL_SUMMARY, PG_TOOL_DETAILS);
    for (size_t i = 0; i < G_N_ELEMENTS(PG_TOOL_OPTIONS); i++)
        add_option(help, 0, PG_TOOL_OPTIONS[i].name, PG_TOOL_OPTIONS[i].value,
                   PG_TOOL_OPTIONS[i].text);
    return help;
}
