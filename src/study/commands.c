/* The table of commands, and look-ups of their options. */
#include "base/text/suggest.h"
#include "study/study.h"

#include <assert.h>
#include <string.h>

/* In the order of help. NAME stands for the nv_NAME_command that study/NAME/command.c defines. */
#define COMMANDS(REPEATABLE, OTHER)                                                                          \
    REPEATABLE(run)                                                                                          \
    OTHER(info)                                                                                              \
    OTHER(check)                                                                                             \
    OTHER(sweep)                                                                                             \
    OTHER(report)                                                                                            \
    OTHER(compare)                                                                                           \
    OTHER(calibrate)                                                                                         \
    OTHER(import)                                                                                            \
    OTHER(export)                                                                                            \
    REPEATABLE(link)                                                                                         \
    REPEATABLE(load)                                                                                         \
    REPEATABLE(train)                                                                                        \
    REPEATABLE(availability)                                                                                 \
    REPEATABLE(replay)                                                                                       \
    REPEATABLE(share)

#define DECLARE(name) extern const nv_command nv_##name##_command;
#define ADDRESS(name) &nv_##name##_command,
#define NAME(name) #name,
#define SKIP(name)

COMMANDS(DECLARE, DECLARE)
const nv_command *const nv_commands[] = {COMMANDS(ADDRESS, ADDRESS) NULL};
const nv_command *const nv_repeatable_commands[] = {COMMANDS(ADDRESS, SKIP) NULL};
const char *const nv_repeatable_names[] = {COMMANDS(NAME, SKIP) NULL};

const nv_command *nv_command_find(const char *name, nv_error *error)
{
    static const char *const names[] = {COMMANDS(NAME, NAME) NULL};
    for (size_t i = 0; names[i]; i++)
        if (strcmp(names[i], name) == 0)
            return nv_commands[i];
    nv_fail_unknown(error, "command", name, names);
    return NULL;
}

static void add_groups(nv_accepted_options *accepted, const nv_command *command, bool with_unsaved)
{
    for (nv_option_table group = command->groups; *group; group++) {
        size_t place = 0;
        while (accepted->groups[place] && accepted->groups[place] != *group)
            place++;
        assert(place + 1 < NV_MAX_OPTION_GROUPS);
        if (with_unsaved || !(*group)->unsaved)
            accepted->groups[place] = *group;
    }
}

nv_accepted_options nv_command_options(const nv_command *command)
{
    nv_accepted_options accepted = {0};
    add_groups(&accepted, command, true);
    for (const nv_command *const *other = nv_repeatable_commands; command->passes_options_on && *other;
         other++)
        add_groups(&accepted, *other, false);
    return accepted;
}

const nv_option *nv_config_option(const nv_command *command, const char *key)
{
    NV_EACH_OPTION (option, command->groups)
        if (option->type && !(*option_group)->unsaved && strcmp(option->key, key) == 0)
            return option;
    return NULL;
}

bool nv_check_config_keys(const nv_command *command, const nv_json *object, const char *const *also,
                          nv_error *error)
{
    NV_ARRAY(const char *) keys = {0};
    for (; also && *also; also++)
        NV_PUSH(keys, *also);
    NV_EACH_OPTION (option, command->groups)
        if (nv_config_option(command, option->key))
            NV_PUSH(keys, option->key);
    NV_PUSH(keys, NULL);
    bool ok = nv_json_check_keys(object, keys.items, error);
    free(keys.items);
    return ok;
}

bool nv_is_path_key(const char *key)
{
    for (const nv_command *const *command = nv_repeatable_commands; *command; command++) {
        const nv_option *option = nv_config_option(*command, key);
        if (option)
            return option->is_input;
    }
    return false;
}

bool nv_key_adds_up(const char *key)
{
    for (const nv_command *const *command = nv_commands; *command; command++) {
        const nv_option *option = nv_option_find((*command)->groups, key);
        if (option && option->type && option->type->form == NV_TAKES_EACH_VALUE)
            return true;
    }
    return false;
}
