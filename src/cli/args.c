/* Turns the words of a command line into a configuration, by the command's option table. */
#include "cli/args.h"

#include "base/text/suggest.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    const nv_command *command;
    nv_accepted_options options;
    char *const *words;
    int words_left;
    cJSON *values;
} parser;

nv_operand_form nv_operands_of(const nv_command *command)
{
    nv_operand_form form = {""};
    NV_EACH_OPTION (option, command->groups) {
        size_t used = strlen(form.text);
        if (option->operand)
            snprintf(form.text + used, sizeof form.text - used, option->missing ? "%s%s%s" : "%s[%s%s]",
                     used > 0 ? " " : "", option->value, option->repeats ? "..." : "");
    }
    return form;
}

bool nv_takes_topology(const nv_command *command)
{
    return nv_option_find(command->groups, "topology") != NULL;
}

bool nv_is_shown(nv_option_table table, const nv_option *option)
{
    return option->help && nv_option_find(table, option->key) == option;
}

static const char *next_word(parser *state)
{
    state->words_left--;
    return *state->words++;
}

static bool unknown_option(const parser *state, const char *typed, nv_error *error)
{
    nv_strings names = {0};
    NV_EACH_OPTION (option, state->options.groups)
        if (option->help)
            nv_strings_add(&names, nv_flag_name(option->key).text);
    NV_PUSH(names, NULL);
    const char *name = typed + strspn(typed, "-");
    const char *nearest = strlen(name) > 1 ? nv_nearest(name, (const char *const *)names.items) : NULL;
    if (nearest)
        nv_fail(error, NV_BAD_INPUT, "unknown option '%s'; did you mean '--%s'?", typed, nearest);
    else
        nv_fail(error, NV_BAD_INPUT, "unknown option '%s'; see 'nvsim %s --help'", typed,
                state->command->name);
    nv_strings_free(&names);
    return false;
}

static void store(parser *state, const nv_option *option, cJSON *value)
{
    (option->repeats ? nv_config_append : nv_config_put)(state->values, option->key, value);
}

/* `attached` is the value that came in the same word as the option, or NULL. */
static bool take_option(parser *state, const nv_option *option, const char *typed, const char *attached,
                        nv_error *error)
{
    if (option->refusal)
        return nv_fail(error, NV_BAD_INPUT, "%s: %s", typed, option->refusal);
    if (!option->value) {
        if (attached)
            return nv_fail(error, NV_BAD_INPUT, "%s takes no value, but was given '%s'", typed, attached);
        store(state, option, cJSON_CreateTrue());
        return true;
    }

    const char *value = attached;
    if (!value && state->words_left > 0 && strncmp(*state->words, "--", 2) != 0)
        value = next_word(state);
    if (!value || !*value)
        return nv_fail(error, NV_BAD_INPUT, "%s needs a value: %s %s", typed, typed, option->value);
    /* A choice is stored in its own spelling, so that a sweep is the same study however it is typed. */
    if (option->type == &nv_choice_option && !option->hint) {
        uint32_t choice = 0;
        if (!nv_parse_choice(value, "value", option->choices, &choice, error))
            return nv_fail_in(error, "%s", typed);
        value = option->choices[choice];
    }
    store(state, option, cJSON_CreateString(value));
    return true;
}

static const nv_option *find_long(const parser *state, const char *name)
{
    const nv_option *option = nv_option_find(state->options.groups, name);
    return option && (option->help || option->refusal) ? option : NULL;
}

static const nv_option *find_letter(const parser *state, char letter)
{
    NV_EACH_OPTION (option, state->options.groups)
        if (option->letter == letter)
            return option;
    return NULL;
}

static bool take_word(parser *state, const char *word, nv_error *error)
{
    size_t name_end = strcspn(word, "=");
    const char *attached = word[name_end] ? word + name_end + 1 : NULL;
    char *typed = nv_format("%.*s", (int)name_end, word);
    const nv_option *option = NULL;
    if (word[1] == '-') {
        option = find_long(state, typed + 2);
    } else if (!find_long(state, typed + 1)) { /* "-explain" is a mistyped --explain, not "-e xplain" */
        option = find_letter(state, word[1]);
        if (option && name_end > 2) {
            attached = word + 2;
            typed[2] = '\0';
        }
    }
    bool ok =
        option ? take_option(state, option, typed, attached, error) : unknown_option(state, typed, error);
    free(typed);
    return ok;
}

static bool take_operands(parser *state, const nv_strings *operands, nv_error *error)
{
    const nv_command *command = state->command;
    uint32_t taken = 0;
    NV_EACH_OPTION (option, command->groups) {
        if (!option->operand)
            continue;
        if (option->missing && taken == operands->count)
            return nv_fail(error, NV_BAD_INPUT, "'nvsim %s' needs %s%s; see 'nvsim %s --help'", command->name,
                           nv_operands_of(command).text,
                           taken == 0 && nv_takes_topology(command)
                               ? ", where TOPOLOGY is a file or a machine that 'nvsim info' lists"
                               : "",
                           command->name);
        uint32_t most = !option->repeats ? 1 : option->max > 0 ? (uint32_t)option->max : UINT32_MAX;
        for (uint32_t i = 0; i < most && taken < operands->count; i++)
            store(state, option, cJSON_CreateString(operands->items[taken++]));
    }
    return taken == operands->count ||
           nv_fail(error, NV_BAD_INPUT, "unexpected argument '%s'; the form is 'nvsim %s %s [OPTION]...'",
                   operands->items[taken], command->name, nv_operands_of(command).text);
}

bool nv_args_parse(const nv_command *command, int count, char *const *words, cJSON *values, nv_error *error)
{
    parser state = {command, nv_command_options(command), words, count, values};
    nv_strings operands = {0};
    bool ok = true;
    bool options_ended = false;
    while (ok && state.words_left > 0) {
        const char *word = next_word(&state);
        if (options_ended || word[0] != '-' || !word[1])
            nv_strings_add(&operands, word);
        else if (strcmp(word, "--") == 0)
            options_ended = true;
        else
            ok = take_word(&state, word, error);
    }
    ok = ok && take_operands(&state, &operands, error);
    nv_strings_free(&operands);
    return ok;
}
