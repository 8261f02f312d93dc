/* The program: finds the command, runs it on the terminal, and turns its outcome into the exit status. */
#include "cli/help.h"
#include "cli/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static bool asks_for_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static const nv_command *find_command(const char *name, nv_error *error)
{
    const nv_command *found = nv_command_find(name, error);
    if (!found && name[0] == '-')
        nv_fail(error, NV_BAD_INPUT, "'%s' comes before any command; see 'nvsim --help'", name);
    else if (!found && strpbrk(name, "/._"))
        nv_fail(error, NV_BAD_INPUT, "unknown command '%s'; did you mean 'nvsim run %s'?", name, name);
    return found;
}

/* The overview if `command` is NULL. */
static bool print_help(const nv_command *command, nv_error *error)
{
    nv_text text = {0};
    if (command)
        nv_help_command(&text, command);
    else
        nv_help_overview(&text);
    bool ok = nv_print(&text, error);
    nv_text_free(&text);
    return ok;
}

static bool print_version(nv_error *error)
{
    nv_text text = {0};
    nv_text_add(&text, "nvsim %s\n", NVSIM_VERSION);
    bool ok = nv_print(&text, error);
    nv_text_free(&text);
    return ok;
}

static bool run_command(const nv_command *command, int count, char *const *words, nv_error *error)
{
    for (int i = 0; i < count && strcmp(words[i], "--") != 0; i++) {
        if (asks_for_help(words[i]))
            return print_help(command, error);
        if (strcmp(words[i], "--version") == 0)
            return print_version(error);
    }
    cJSON *values = cJSON_CreateObject();
    const nv_config config = {.values = values};
    nv_terminal terminal = {0};
    const nv_console console = nv_terminal_console(&terminal);
    nv_study *study = nv_args_parse(command, count, words, values, error)
                          ? nv_study_create(command, &config, &console, error)
                          : NULL;
    bool ok = study && nv_study_execute(study, error);
    nv_terminal_clear(&terminal);
    if (ok && study->outcome.status != NV_OK) {
        *error = study->outcome;
        ok = false;
    }
    nv_study_free(study);
    cJSON_Delete(values);
    return ok;
}

static bool dispatch(int count, char *const *words, nv_error *error)
{
    if (count == 0)
        return nv_fail(error, NV_BAD_INPUT, "no command given; try 'nvsim run dgx_h100', or 'nvsim --help'");
    if (strcmp(words[0], "--version") == 0)
        return print_version(error);

    bool help = asks_for_help(words[0]) || strcmp(words[0], "help") == 0;
    if (help && count == 1)
        return print_help(NULL, error);
    const nv_command *command = find_command(words[help ? 1 : 0], error);
    if (!command)
        return false;
    return help ? print_help(command, error) : run_command(command, count - 1, words + 1, error);
}

/* If we were started with stdout closed, the next file opened would take its place and receive the results.
 */
static void hold_standard_descriptors(void)
{
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            (void)open("/dev/null", O_RDONLY);
}

int main(int argc, char **argv)
{
    /* A closed pipe or a file size limit then shows as a failed write, and we can tidy up after it. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    hold_standard_descriptors();

    nv_error error = {0};
    if (dispatch(argc - 1, argv + 1, &error))
        return NV_OK;
    if (error.status == NV_OK)
        nv_fail(&error, NV_SYSTEM_ERROR, "internal fault: a command failed without saying why");
    nv_print_error(&error);
    return (int)error.status;
}
