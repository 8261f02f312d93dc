/* The build's program write_manual. It takes the path of completion.bash, and writes in the current folder.
 */
#include "cli/manual.h"

#include "base/text/file.h"
#include "cli/terminal.h"
#include "report/output.h"

static bool write_file(const char *name, const char *start, void (*add_rest)(nv_text *), nv_error *error)
{
    nv_text text = {0};
    nv_text_add(&text, "%s", start);
    add_rest(&text);
    bool ok = nv_output_write(name, &text, error);
    nv_text_free(&text);
    return ok;
}

int main(int argc, char **argv)
{
    nv_error error = {NV_BAD_INPUT, "usage: write_manual completion.bash"};
    char *bash = argc == 2 ? nv_read_text(argv[1], &error) : NULL;
    bool ok = bash && write_file("nvsim.1", "", nv_write_man_page, &error) &&
              write_file("nvsim.bash", bash, nv_write_bash_tables, &error) &&
              write_file("nvsim.zsh", "#compdef nvsim\n", nv_write_zsh_completion, &error) &&
              write_file("nvsim.fish", "", nv_write_fish_completion, &error);
    free(bash);
    if (!ok)
        nv_print_error(&error);
    return ok ? NV_OK : (int)error.status;
}
