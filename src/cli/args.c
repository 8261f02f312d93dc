#include "cli/command.h"

#include "base/text/suggest.h"

#include <string.h>

typedef struct {
    const nv_command *command;
    nv_options options;
    char *const *words;
    int words_left;
    cJSON *values;
} parser;

nv_options nv_command_options(const nv_command *command)
{
    nv_options options = {0};
    for (size_t i = 0; i < NV_MAX_OPTION_GROUPS && command->groups[i]; i++)
        for (const nv_option *option = command->groups[i]->options; option->name; option++)
            NV_PUSH(options, option);
    return options;
}

char *nv_option_key(const nv_option *option)
{
    char *key = nv_strdup(option->name);
    for (char *dash; (dash = strchr(key, '-'));)
        *dash = '_';
    return key;
}

static const char *next_word(parser *state)
{
    state->words_left--;
    return *state->words++;
}

static bool unknown_option(const parser *state, const char *typed, nv_error *error)
{
    nv_strings names = {0};
    for (uint32_t i = 0; i < state->options.count; i++)
        if (state->options.items[i]->help)
            nv_strings_add(&names, state->options.items[i]->name);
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
    char *key = nv_option_key(option);
    if (option->repeats)
        nv_config_append(state->values, key, value);
    else
        nv_config_put(state->values, key, value);
    free(key);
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
    if (option->choices) {
        uint32_t choice = 0;
        if (!nv_parse_choice(value, "value", option->choices, &choice, error))
            return nv_fail_in(error, "%s", typed);
        value = option->choices[choice];
    }
    store(state, option, cJSON_CreateString(value));
    return true;
}

/* Underscores count as dashes, so that a key of a saved result can be typed as it stands. */
static const nv_option *find_long(const parser *state, const char *name)
{
    for (uint32_t i = 0; i < state->options.count; i++) {
        const char *known = state->options.items[i]->name;
        size_t same = 0;
        while (name[same] && (name[same] == known[same] || (name[same] == '_' && known[same] == '-')))
            same++;
        if (!name[same] && !known[same])
            return state->options.items[i];
    }
    return NULL;
}

static const nv_option *find_letter(const parser *state, char letter)
{
    for (uint32_t i = 0; i < state->options.count; i++)
        if (state->options.items[i]->letter == letter)
            return state->options.items[i];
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
    } else if (!find_long(state, typed + 1)) { /* "-explain" is a slip, not "-e xplain" */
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

static bool check_operands(const nv_command *command, const nv_strings *operands, nv_error *error)
{
    if (operands->count < command->min_operands)
        return nv_fail(error, NV_BAD_INPUT, "'nvsim %s' needs %s%s; see 'nvsim %s --help'", command->name,
                       command->operands,
                       operands->count == 0 && strstr(command->operands, "TOPOLOGY")
                           ? ", where TOPOLOGY is a file or a machine that 'nvsim info' lists"
                           : "",
                       command->name);
    if (operands->count > command->max_operands)
        return nv_fail(error, NV_BAD_INPUT, "unexpected argument '%s'; the form is 'nvsim %s %s [OPTION]...'",
                       operands->items[command->max_operands], command->name, command->operands);
    return true;
}

static void record_operands(const nv_command *command, const nv_strings *operands, cJSON *values)
{
    const char *form = command->operands;
    for (uint32_t i = 0; i < operands->count && *form; i++) {
        form += strspn(form, " [");
        if (strncmp(form, "TOPOLOGY", strlen("TOPOLOGY")) == 0)
            nv_config_put(values, "topology", cJSON_CreateString(operands->items[i]));
        else if (strncmp(form, "JOB", strlen("JOB")) == 0)
            nv_config_put(values, "job", cJSON_CreateString(operands->items[i]));
        form += strcspn(form, " ");
    }
}

bool nv_args_parse(const nv_command *command, int count, char *const *words, nv_args *args, nv_error *error)
{
    parser state = {.command = command, .words = words, .words_left = count, .values = cJSON_CreateObject()};
    *args = (nv_args){.options.values = state.values};
    state.options = nv_command_options(command);

    bool ok = true;
    bool options_ended = false;
    while (ok && state.words_left > 0) {
        const char *word = next_word(&state);
        if (options_ended || word[0] != '-' || !word[1])
            nv_strings_add(&args->operands, word);
        else if (strcmp(word, "--") == 0)
            options_ended = true;
        else
            ok = take_word(&state, word, error);
    }
    free(state.options.items);
    record_operands(command, &args->operands, state.values);
    return ok && check_operands(command, &args->operands, error);
}

void nv_args_free(nv_args *args)
{
    nv_strings_free(&args->operands);
    cJSON_Delete((cJSON *)args->options.values);
    *args = (nv_args){0};
}

const char *nv_args_text(const nv_args *args, const char *key)
{
    return cJSON_GetStringValue(nv_config_find(&args->options, key));
}

bool nv_args_has(const nv_args *args, const char *key)
{
    return nv_config_find(&args->options, key) != NULL;
}
