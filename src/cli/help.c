/* Writes --help from the table of commands and their options. */
#include "cli/help.h"

#include "report/table.h"

#include <string.h>

enum {
    HELP_COLUMN = 28
};

const char nv_help_purpose[] = "simulates GPU interconnects: NVLink, NVSwitch, PCIe, InfiniBand and Ethernet";

const char nv_help_topology[] =
    "TOPOLOGY is a file, or the name of a shipped machine ('nvsim info' lists them).";

const nv_example nv_help_examples[NV_MAX_EXAMPLES] = {
    {"nvsim run dgx_h100", "All-Reduce and All-to-All bandwidth curves of a DGX H100"},
    {"nvsim run dgx_h100 --sizes 1G --fault link_down,on=gpu0/link3 --explain",
     "what a dead link costs, and why"},
    {"nvsim info", "the shipped machines"},
};

const char *const nv_help_statuses[NV_SYSTEM_ERROR + 1] = {
    [NV_OK] = "done",
    [NV_OUT_OF_TOLERANCE] = "outside tolerance",
    [NV_BAD_INPUT] = "bad usage or input",
    [NV_JOB_FAILED] = "the simulated job could not finish",
    [NV_SYSTEM_ERROR] = "could not write, or an internal fault",
};

void nv_help_meaning(nv_text *text, const nv_option *option)
{
    nv_text_add(text, "%s", option->help);
    bool is_choice = option->type == &nv_choice_option;
    if (option->by_default && !is_choice && !option->render)
        nv_text_add(text, " (default %s)", option->by_default);
    for (const char *const *choice = option->choices; is_choice && *choice; choice++) {
        const char *before = choice == option->choices ? ": " : choice[1] ? ", " : " or ";
        bool is_default = option->by_default && strcmp(*choice, option->by_default) == 0;
        nv_text_add(text, "%s%s%s", before, *choice, is_default ? " (default)" : "");
    }
    if (option->repeats)
        nv_text_add(text, "; repeatable");
}

static void add_entry(nv_text *text, const char *term, const char *meaning)
{
    if (strlen(term) + 4 > HELP_COLUMN)
        nv_text_add(text, "  %s\n%*s", term, HELP_COLUMN, "");
    else
        nv_text_add(text, "  %-*s", HELP_COLUMN - 2, term);
    nv_write_wrapped(text, meaning, HELP_COLUMN);
}

static void add_option(nv_text *text, const nv_option *option)
{
    nv_text term = {0};
    if (option->letter)
        nv_text_add(&term, "-%c, --%s", option->letter, nv_flag_name(option->key).text);
    else
        nv_text_add(&term, "    --%s", nv_flag_name(option->key).text);
    if (option->value)
        nv_text_add(&term, " %s", option->value);

    nv_text meaning = {0};
    nv_help_meaning(&meaning, option);
    add_entry(text, term.chars, meaning.chars);
    nv_text_free(&term);
    nv_text_free(&meaning);
}

static void add_examples(nv_text *text, const nv_example *examples)
{
    for (size_t i = 0; i < NV_MAX_EXAMPLES && examples[i].command; i++)
        nv_text_add(text, "%s  # %s\n  %s\n", i == 0 ? "\nExamples:\n" : "", examples[i].purpose,
                    examples[i].command);
}

void nv_help_command(nv_text *text, const nv_command *command)
{
    nv_text_add(text, "Usage: nvsim %s %s [OPTION]...\n\n", command->name, nv_operands_of(command).text);
    nv_write_wrapped(text, command->description, 0);
    if (nv_takes_topology(command))
        nv_text_add(text, "\n%s\n", nv_help_topology);
    nv_accepted_options accepted = nv_command_options(command);
    const nv_option_group *titled = NULL;
    NV_EACH_OPTION (option, accepted.groups) {
        if (!nv_is_shown(accepted.groups, option))
            continue;
        if (titled != *option_group)
            nv_text_add(text, "\n%s:\n", (*option_group)->title);
        titled = *option_group;
        add_option(text, option);
    }
    add_examples(text, command->examples);
}

void nv_help_overview(nv_text *text)
{
    nv_text_add(text,
                "nvsim %s.\n\n"
                "Usage: nvsim COMMAND [ARGUMENT]... [OPTION]...\n"
                "       nvsim COMMAND --help\n"
                "       nvsim --version\n\nCommands:\n",
                nv_help_purpose);
    for (const nv_command *const *command = nv_commands; *command; command++)
        nv_text_add(text, "  %-14s%s\n", (*command)->name, (*command)->summary);
    add_examples(text, nv_help_examples);
    nv_text_add(text, "\nExit status:\n");
    for (size_t status = 0; status < NV_COUNT(nv_help_statuses); status++)
        nv_text_add(text, "  %zu  %s\n", status, nv_help_statuses[status]);
}
