/* The man page and the shells' completion, which the build writes from the commands' tables. */
#ifndef NV_CLI_MANUAL_H
#define NV_CLI_MANUAL_H

#include "base/text/text.h"

void nv_write_man_page(nv_text *out);

/* The tables that completion.bash reads. */
void nv_write_bash_tables(nv_text *out);
void nv_write_zsh_completion(nv_text *out);
void nv_write_fish_completion(nv_text *out);

#endif
