#include "help.h"

#include <string.h>

#define TOOL_START "  user options for pagein:\n"
#define TOOL_END "\n  Extra options read from"
#define MAX_DEPTH 2 /* pagein COMMAND ACTION */

/* The groups of the first match, from 1; NULL if there is none. */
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

/* The terms under "Views:", for the value VIEW. */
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

/* They are spelled as a|b|c in the value, listed under its name, or as "a, b or c" in the text. */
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

static gboolean add_option(Help *help, const char *line)
{
    g_auto(GStrv) found = match("^ *(?:-(.), )?--([a-z0-9-]+)(?:=(\\S+))? +(.+)", line);
    if (!found)
        return FALSE;
    HelpOption option = {.letter = found[1][0],
                         .name = g_strdup(found[2]),
                         .value = *found[3] ? g_strdup(found[3]) : NULL,
                         .text = g_strdup(found[4])};
    g_ptr_array_add(help->options, g_memdup2(&option, sizeof option));
    return TRUE;
}

static HelpBlock *add_block(Help *help, char *heading, gboolean indented)
{
    HelpBlock *block = g_new(HelpBlock, 1);
    *block = (HelpBlock){heading, indented, g_ptr_array_new_with_free_func(g_free)};
    g_ptr_array_add(help->blocks, block);
    return block;
}

static void read_body(Help *help, GStrv lines)
{
    HelpBlock *block = NULL;
    gboolean in_options = FALSE;
    for (; *lines; lines++) {
        const char *line = *lines;
        gboolean indented = g_str_has_prefix(line, "  ");
        if (!*line || has("^([A-Z][a-z]+ )?Options:$", line)) {
            block = NULL;
            in_options = *line != '\0';
        } else if (in_options && add_option(help, line)) {
            continue;
        } else if (has("^[A-Z][a-z]+( [a-z]+)?:$", line)) {
            block = add_block(help, g_strndup(line, strlen(line) - 1), TRUE);
        } else {
            if (!block || block->indented != indented)
                block = add_block(help, NULL, indented);
            g_ptr_array_add(block->lines, g_strdup(indented ? line + 2 : line));
        }
    }
}

static Help *parse(const char *name, const char *text, GError **error)
{
    g_auto(GStrv) parts = match("(?s)^Usage:\\s+(.*?)\n\n(.*?)\n\n(.*)", text);
    if (!parts) {
        g_set_error(error, G_MARKUP_ERROR, G_MARKUP_ERROR_PARSE,
                    "`%s --help` does not begin with its usage and a summary", name);
        return NULL;
    }
    const char *space = strrchr(name, ' ');
    Help *help = g_new(Help, 1);
    *help = (Help){.name = g_strdup(name),
                   .word = g_strdup(space ? space + 1 : name),
                   .usage = g_strchomp(replace("…", parts[1], "...")),
                   .summary = replace("\\.$", parts[2], ""),
                   .options = g_ptr_array_new_with_free_func(free_option),
                   .blocks = g_ptr_array_new_with_free_func(free_block),
                   .children = g_ptr_array_new_with_free_func((GDestroyNotify)help_free)};
    help->operands = kind_of_operands(help->usage);
    g_auto(GStrv) lines = g_strsplit(parts[3], "\n", 0);
    read_body(help, lines);
    for (guint i = 0; i < help->options->len; i++) {
        HelpOption *option = help->options->pdata[i];
        if (option->value && !(option->kind = kind_of_value(option->value)) &&
            (option->choices = find_choices(help, option)))
            option->kind = HELP_CHOICE;
    }
    return help;
}

static char *ask(const char *program, const char *arguments, GError **error)
{
    g_autofree char *quoted = g_shell_quote(program);
    g_autofree char *command = g_strdup_printf("%s %s --help", quoted, arguments);
    g_autofree char *text = NULL;
    int status;
    if (g_spawn_command_line_sync(command, &text, NULL, &status, error) &&
        g_spawn_check_wait_status(status, error))
        return g_steal_pointer(&text);
    g_prefix_error(error, "%s: ", command);
    return NULL;
}

/* Each begins with the word that chooses it: the lines of "Commands:", or "list | add NAME". */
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
    const char *arguments = strchr(name, ' ');
    g_autofree char *text = ask(program, arguments ? arguments : "", error);
    g_autoptr(Help) help = text ? parse(name, text, error) : NULL;
    if (!help || depth == MAX_DEPTH)
        return g_steal_pointer(&help);
    g_auto(GStrv) children = find_children(help);
    for (GStrv line = children; *line; line++) {
        g_autofree char *child_name =
            g_strdup_printf("%s %.*s", name, (int)strcspn(*line, " "), *line);
        Help *child = read_tree(program, child_name, depth + 1, error);
        if (!child)
            return NULL;
        child->repeats_parent = g_str_equal(child->usage, help->usage);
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

Help *help_of_tool(const char *valgrind, GError **error)
{
    g_autofree char *all = ask(valgrind, "--command-line-only=yes --tool=pagein", error);
    if (!all)
        return NULL;
    g_auto(GStrv) found = match("(?s)" TOOL_START "(.*?)" TOOL_END, all);
    g_autofree char *text = replace("(?m)^    ", found ? found[1] : "", "");
    return parse("pagein tool", text, error);
}
