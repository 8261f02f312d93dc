/* Writes the shells' completion from the table of commands and their options. */
#include "cli/args.h"
#include "cli/manual.h"
#include "hardware/shipped.h"

#include <string.h>

typedef enum {
    TAKES_NOTHING,
    TAKES_TEXT,
    TAKES_WORD,
    TAKES_FILE,
    TAKES_FOLDER,
} value_kind;

static value_kind kind_of_value(const nv_option *option)
{
    if (!option->value)
        return TAKES_NOTHING;
    if (option->choices)
        return TAKES_WORD;
    if (option->is_input || option->render)
        return TAKES_FILE;
    return strcmp(option->value, "DIR") == 0 ? TAKES_FOLDER : TAKES_TEXT;
}

static void add_words(nv_text *out, const char *const *words)
{
    for (const char *const *word = words; *word; word++)
        nv_text_add(out, "%s%s", word == words ? "" : " ", *word);
}

static void add_machines(nv_text *out)
{
    nv_strings names = {0};
    nv_shipped_machines(&names);
    NV_PUSH(names, NULL);
    add_words(out, (const char *const *)names.items);
    nv_strings_free(&names);
}

/* A help text's first clause, with a backslash before each of `special`, to stand in double quotes. */
static void add_brief(nv_text *out, const char *help, const char *special)
{
    size_t length = strcspn(help, ";(");
    const char *stop = strstr(help, ". ");
    if (stop)
        length = NV_MIN(length, (size_t)(stop - help));
    while (length > 0 && help[length - 1] == ' ')
        length--;
    for (size_t i = 0; i < length; i++)
        nv_text_add(out, "%s%c", strchr(special, help[i]) ? "\\" : "", help[i]);
}

static void add_each_option(nv_text *out, const nv_command *command,
                            void (*add)(nv_text *, const nv_command *, const nv_option *))
{
    nv_accepted_options accepted = nv_command_options(command);
    NV_EACH_OPTION (option, accepted.groups)
        if (nv_is_shown(accepted.groups, option))
            add(out, command, option);
}

/* ---- bash ---- */

static void add_bash_value(nv_text *out, const nv_option *option)
{
    static const char *const marks[] = {
        [TAKES_NOTHING] = "", [TAKES_TEXT] = ":text", [TAKES_FILE] = ":file", [TAKES_FOLDER] = ":folder"};
    nv_text_add(out, "']='");
    if (kind_of_value(option) == TAKES_WORD)
        add_words(out, option->choices);
    else
        nv_text_add(out, "%s", marks[kind_of_value(option)]);
    nv_text_add(out, "'\n");
}

static void add_bash_option(nv_text *out, const nv_command *command, const nv_option *option)
{
    nv_text_add(out, "    ['%s --%s", command->name, nv_flag_name(option->key).text);
    add_bash_value(out, option);
    if (option->letter) {
        nv_text_add(out, "    ['%s -%c", command->name, option->letter);
        add_bash_value(out, option);
    }
}

void nv_write_bash_tables(nv_text *out)
{
    nv_text_add(out, "\n_nvsim_machines='");
    add_machines(out);
    nv_text_add(out, "'\n_nvsim_operands=(\n");
    for (const nv_command *const *command = nv_commands; *command; command++)
        nv_text_add(out, "    [%s]='%s'\n", (*command)->name, nv_operands_of(*command).text);
    nv_text_add(out, ")\n_nvsim_options=(\n");
    for (const nv_command *const *command = nv_commands; *command; command++)
        add_each_option(out, *command, add_bash_option);
    nv_text_add(out, ")\n");
}

/* ---- zsh ---- */

#define ZSH_SPECIAL "\\\"`$[]"

static void add_zsh_option(nv_text *out, const nv_command *command, const nv_option *option)
{
    (void)command;
    static const char *const actions[] = {
        [TAKES_TEXT] = " ", [TAKES_FILE] = "_files", [TAKES_FOLDER] = "_files -/"};
    value_kind kind = kind_of_value(option);
    const char *joint = option->value ? "=" : "";
    nv_text_add(out, " \\\n        %s", option->repeats ? "'*'" : "");
    if (option->letter)
        nv_text_add(out, "{-%c,--%s%s}\"[", option->letter, nv_flag_name(option->key).text, joint);
    else
        nv_text_add(out, "--%s%s\"[", nv_flag_name(option->key).text, joint);
    add_brief(out, option->help, ZSH_SPECIAL);
    nv_text_add(out, "]");
    if (kind == TAKES_WORD) {
        nv_text_add(out, ":%s:(", option->value);
        add_words(out, option->choices);
        nv_text_add(out, ")");
    } else if (kind != TAKES_NOTHING) {
        nv_text_add(out, ":%s:%s", option->value, actions[kind]);
    }
    nv_text_add(out, "\"");
}

void nv_write_zsh_completion(nv_text *out)
{
    nv_text_add(out, "\n_nvsim_topology() {\n    _alternative 'machines:shipped machine:(");
    add_machines(out);
    nv_text_add(out, ")' 'files:file:_files'\n}\n\nlocal -a subcommands=(\n");
    for (const nv_command *const *command = nv_commands; *command; command++) {
        nv_text_add(out, "    \"%s:", (*command)->name);
        add_brief(out, (*command)->summary, "\\\"`$");
        nv_text_add(out, "\"\n");
    }
    nv_text_add(out, ")\nif ((CURRENT == 2)); then\n    _describe command subcommands\n    return\nfi\n"
                     "shift words\n((CURRENT--))\ncase $words[1] in\n");
    for (const nv_command *const *command = nv_commands; *command; command++) {
        nv_text_add(out, "%s)\n    _arguments --help%s '*:file:_files'", (*command)->name,
                    nv_takes_topology(*command) ? " '1:topology:_nvsim_topology'" : "");
        add_each_option(out, *command, add_zsh_option);
        nv_text_add(out, "\n    ;;\n");
    }
    nv_text_add(out, "esac\n");
}

/* ---- fish ---- */

#define FISH_SPECIAL "\\\"$"

static void add_fish_option(nv_text *out, const nv_command *command, const nv_option *option)
{
    static const char *const arguments[] = {[TAKES_NOTHING] = "",
                                            [TAKES_TEXT] = " -x",
                                            [TAKES_WORD] = " -x",
                                            [TAKES_FILE] = " -r -F",
                                            [TAKES_FOLDER] = " -x -a '(__fish_complete_directories)'"};
    nv_text_add(out, "complete -c nvsim -n '__nvsim_is %s' -l %s%s", command->name,
                nv_flag_name(option->key).text, arguments[kind_of_value(option)]);
    if (option->letter)
        nv_text_add(out, " -s %c", option->letter);
    if (kind_of_value(option) == TAKES_WORD) {
        nv_text_add(out, " -a '");
        add_words(out, option->choices);
        nv_text_add(out, "'");
    }
    nv_text_add(out, " -d \"");
    add_brief(out, option->help, FISH_SPECIAL);
    nv_text_add(out, "\"\n");
}

void nv_write_fish_completion(nv_text *out)
{
    nv_text_add(out, "function __nvsim_is\n    set -l words (commandline -opc)\n"
                     "    test \"$words[2]\" = \"$argv[1]\"\nend\n\n"
                     "complete -c nvsim -l help -d 'show the options'\n");
    for (const nv_command *const *command = nv_commands; *command; command++) {
        nv_text_add(out, "\ncomplete -c nvsim -n __nvsim_is -f -a %s -d \"", (*command)->name);
        add_brief(out, (*command)->summary, FISH_SPECIAL);
        nv_text_add(out, "\"\n");
        if (nv_takes_topology(*command)) {
            nv_text_add(out, "complete -c nvsim -n '__nvsim_is %s' -a '", (*command)->name);
            add_machines(out);
            nv_text_add(out, "'\n");
        }
        add_each_option(out, *command, add_fish_option);
    }
}
