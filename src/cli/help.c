#include "cli/command.h"

#include <string.h>

enum {
    LINE_WIDTH = 100,
    HELP_COLUMN = 28
};

/* Continues a line that is `indent` characters long, and indents further lines as much. */
static void add_wrapped(nv_text *text, const char *words, int indent)
{
    int column = indent;
    while (*words) {
        int length = (int)strcspn(words, " ");
        if (column > indent && column + 1 + length > LINE_WIDTH) {
            nv_text_add(text, "\n%*s", indent, "");
            column = indent;
        }
        int gap = column > indent;
        nv_text_add(text, "%*s%.*s", gap, "", length, words);
        column += gap + length;
        words += length;
        words += strspn(words, " ");
    }
    nv_text_add(text, "\n");
}

static void add_entry(nv_text *text, const char *term, const char *meaning)
{
    nv_text_add(text, "  %-*s", HELP_COLUMN - 2, term);
    if (strlen(term) + 4 > HELP_COLUMN)
        nv_text_add(text, "\n%*s", HELP_COLUMN, "");
    add_wrapped(text, meaning, HELP_COLUMN);
}

static void add_option(nv_text *text, const nv_option *option)
{
    nv_text term = {0};
    if (option->letter)
        nv_text_add(&term, "-%c, --%s", option->letter, option->name);
    else
        nv_text_add(&term, "    --%s", option->name);
    if (option->value)
        nv_text_add(&term, " %s", option->value);

    nv_text meaning = {0};
    nv_text_add(&meaning, "%s", option->help);
    for (const char *const *choice = option->choices; choice && *choice; choice++)
        nv_text_add(&meaning, "%s%s", choice == option->choices ? ": " : ", ", *choice);
    if (option->repeats)
        nv_text_add(&meaning, " (repeatable)");

    add_entry(text, term.chars, meaning.chars);
    nv_text_free(&term);
    nv_text_free(&meaning);
}

static void add_examples(nv_text *text, const nv_example *examples, size_t limit)
{
    for (size_t i = 0; i < limit && examples[i].command; i++)
        nv_text_add(text, "%s  # %s\n  %s\n", i == 0 ? "\nExamples:\n" : "", examples[i].purpose,
                    examples[i].command);
}

void nv_help_command(nv_text *text, const nv_command *command)
{
    nv_text_add(text, "Usage: nvsim %s %s [OPTION]...\n\n", command->name, command->operands);
    add_wrapped(text, command->description ? command->description : command->summary, 0);
    for (size_t i = 0; i < NV_MAX_OPTION_GROUPS && command->groups[i]; i++) {
        nv_text_add(text, "\n%s:\n", command->groups[i]->title);
        for (const nv_option *option = command->groups[i]->options; option->name; option++)
            if (option->help)
                add_option(text, option);
    }
    add_examples(text, command->examples, NV_MAX_EXAMPLES);
}

void nv_help_overview(nv_text *text)
{
    static const nv_example examples[] = {
        {"nvsim run dgx_h100", "All-Reduce and All-to-All bandwidth curves of a DGX H100"},
        {"nvsim run dgx_h100 --sizes 1G --fault link_down,on=gpu0/link3 --explain",
         "what a dead link costs, and why"},
        {"nvsim info", "the shipped machines"},
    };
    nv_text_add(text,
                "nvsim simulates GPU interconnects: NVLink, NVSwitch, PCIe, InfiniBand and Ethernet.\n\n"
                "Usage: nvsim COMMAND [ARGUMENT]... [OPTION]...\n"
                "       nvsim COMMAND --help\n"
                "       nvsim --version\n\nCommands:\n");
    for (const nv_command *const *command = nv_commands; *command; command++)
        nv_text_add(text, "  %-14s%s\n", (*command)->name, (*command)->summary);
    add_examples(text, examples, NV_COUNT(examples));
    nv_text_add(text, "\nExit status: 0 done; 1 outside tolerance; 2 bad usage or input;\n"
                      "             3 the simulated job could not finish; 4 could not write, or an internal "
                      "fault.\n");
}
