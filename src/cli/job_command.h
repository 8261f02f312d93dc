/* What the commands `train` and `availability` share, and the options that `sweep` borrows from them. */
#ifndef NV_CLI_JOB_COMMAND_H
#define NV_CLI_JOB_COMMAND_H

#include "cli/common.h"
#include "study/train/inputs.h"

extern const nv_option_group nv_train_options;
extern const nv_option_group nv_availability_options;
extern const nv_option_group nv_page_options; /* --html */

typedef struct {
    cJSON *(*run)(const nv_config *config, const nv_study_extras *extras, nv_error *error);
    void (*write_table)(nv_text *out, const cJSON *result);
    const char *csv_rows; /* the result's list that CSV holds; if NULL, the result is the one row */
} nv_job_command;

bool nv_job_command_run(const nv_job_command *command, const nv_args *args, nv_error *error);

#endif
