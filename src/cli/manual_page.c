/* Writes the man page from the table of commands and their options. */
#include "cli/help.h"
#include "cli/manual.h"

#include <ctype.h>
#include <string.h>

/* So that what is shown can be typed: troff would make typographic marks of - ' ` and ^. */
static void add_escaped(nv_text *out, const char *text)
{
    static const char marks[] = "\\-'`^~\"";
    static const char *const escapes[] = {"\\e", "\\-", "\\(aq", "\\(ga", "\\(ha", "\\(ti", "\\(dq"};
    if (*text == '.')
        nv_text_add(out, "\\&");
    for (; *text; text++) {
        const char *mark = strchr(marks, *text);
        if (mark)
            nv_text_add(out, "%s", escapes[mark - marks]);
        else
            nv_text_add_bytes(out, text, 1);
    }
}

static void add_line(nv_text *out, const char *before, const char *text, const char *after)
{
    nv_text_add(out, "%s", before);
    add_escaped(out, text);
    nv_text_add(out, "%s\n", after);
}

static void add_option(nv_text *out, const nv_option *option)
{
    nv_text_add(out, ".TP\n");
    if (option->letter)
        nv_text_add(out, "\\fB\\-%c\\fR, ", option->letter);
    add_line(out, "\\fB\\-\\-", nv_flag_name(option->key).text, option->value ? "\\fR \\c" : "\\fR");
    if (option->value)
        add_line(out, "\\fI", option->value, "\\fR");
    nv_text meaning = {0};
    nv_help_meaning(&meaning, option);
    add_line(out, "", meaning.chars, "");
    nv_text_free(&meaning);
}

static void add_examples(nv_text *out, const nv_example *examples)
{
    for (size_t i = 0; i < NV_MAX_EXAMPLES && examples[i].command; i++) {
        add_line(out, ".PP\n# ", examples[i].purpose, "\n.br");
        add_line(out, "\\fB", examples[i].command, "\\fR");
    }
}

/* The first command that has this group among its own. */
static const nv_command *first_with(const nv_option_group *group)
{
    for (const nv_command *const *command = nv_commands; *command; command++)
        for (nv_option_table own = (*command)->groups; *own; own++)
            if (*own == group)
                return *command;
    return NULL;
}

/* A group that commands share is explained once, and elsewhere only listed. */
static void add_group(nv_text *out, const nv_command *command, nv_option_table table,
                      const nv_option_group *group)
{
    const nv_command *first = first_with(group);
    uint32_t shown = 0;
    for (const nv_option *option = group->rows; option->key; option++) {
        if (!nv_is_shown(table, option))
            continue;
        if (shown++ == 0)
            add_line(out, ".SS \"", group->title, "\"");
        if (first == command)
            add_option(out, option);
        else
            add_line(out, "\\fB\\-\\-", nv_flag_name(option->key).text, "\\fR,");
    }
    if (shown > 0 && first && first != command)
        add_line(out, "as for \\fBnvsim ", first->name, "\\fR.");
}

static void add_command(nv_text *out, const nv_command *command)
{
    nv_text_add(out, ".SH NVSIM ");
    for (const char *letter = command->name; *letter; letter++)
        nv_text_add(out, "%c", toupper((unsigned char)*letter));
    add_line(out, "\n\\fBnvsim ", command->name, "\\fR");
    add_line(out, "\\fI", nv_operands_of(command).text, "\\fR [\\fIOPTION\\fR]...");
    add_line(out, ".PP\n", command->description, "");
    nv_accepted_options accepted = nv_command_options(command);
    for (nv_option_table group = accepted.groups; *group; group++)
        add_group(out, command, accepted.groups, *group);
    nv_text_add(out, ".SS Examples\n");
    add_examples(out, command->examples);
}

void nv_write_man_page(nv_text *out)
{
    nv_text_add(out, ".TH NVSIM 1 \"\" \"nvsim %s\" \"User Commands\"\n.nh\n.ad l\n", NVSIM_VERSION);
    add_line(out, ".SH NAME\nnvsim \\- ", nv_help_purpose, "");
    nv_text_add(out, ".SH SYNOPSIS\n"
                     "\\fBnvsim\\fR \\fICOMMAND\\fR [\\fIARGUMENT\\fR]... [\\fIOPTION\\fR]...\n.br\n"
                     "\\fBnvsim\\fR [\\fICOMMAND\\fR] \\fB\\-\\-help\\fR\n.br\n"
                     "\\fBnvsim \\-\\-version\\fR\n"
                     ".SH DESCRIPTION\n"
                     "Results go to standard output; progress, warnings and errors go to standard error.\n");
    add_line(out, "", nv_help_topology, "");
    for (const nv_command *const *command = nv_commands; *command; command++) {
        add_line(out, ".TP 14\n.B ", (*command)->name, "");
        add_line(out, "", (*command)->summary, "");
    }
    nv_text_add(out, ".SH EXAMPLES\n");
    add_examples(out, nv_help_examples);
    for (const nv_command *const *command = nv_commands; *command; command++)
        add_command(out, *command);

    nv_text_add(out, ".SH EXIT STATUS\n");
    for (size_t status = 0; status < NV_COUNT(nv_help_statuses); status++)
        nv_text_add(out, ".TP\n.B %zu\n%s\n", status, nv_help_statuses[status]);
    nv_text_add(out, ".SH FILES\n"
                     "These are under the prefix that nvsim was installed to, such as /usr.\n"
                     ".TP\n.I share/doc/nvsim/\nthe full manual\n"
                     ".TP\n.I share/nvsim/topologies/\n"
                     "copies of the shipped machines to start from, and JSON Schemas for editors\n"
                     ".TP\n.I share/nvsim/examples/\njobs, studies, faults and a C program\n");
}
