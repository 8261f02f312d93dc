#include "cli/log_options.h"

#include "cli/terminal.h"

const nv_option_group nv_log_options = {
    "The logged run, where the log does not say",
    (const nv_option[]){
        {.name = "collective",
         .value = "NAME",
         .help = "its collective; tables of others are left out",
         .offers = nv_collective_names},
        {.name = "ngpus", .letter = 'g', .value = "N", .help = "it ran on the first N GPUs"},
        {.name = "gpus", .value = "LIST", .help = "it ran on these GPUs, such as 0-3,8-11"},
        {.name = "algo", .value = "NAME", .help = "the NCCL_ALGO that it ran with", .choices = nv_algo_names},
        {.name = "proto",
         .value = "NAME",
         .help = "the NCCL_PROTO that it ran with",
         .choices = nv_proto_names},
        {.name = "minbytes", .letter = 'b', .value = "SIZE", .help = "use only the rows from this size"},
        {.name = "maxbytes", .letter = 'e', .value = "SIZE", .help = "use only the rows up to this size"},
        {0},
    },
};

bool nv_cli_measured(const nv_args *args, nv_measured *measured, nv_error *error)
{
    const nv_strings logs = {.items = args->operands.items + 1, .count = args->operands.count - 1};
    if (!nv_measured_load(&args->options, &logs, measured, error))
        return false;
    nv_warn_all(&measured->warnings);
    return true;
}
