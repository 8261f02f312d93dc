#include "cli/job_command.h"
#include "study/train/report.h"
#include "study/train/train.h"

static bool run_command(const nv_args *args, nv_error *error)
{
    nv_job_command command = {nv_train_run, nv_step_write_table,
                              nv_args_has(args, "rank") ? "layouts" : NULL};
    return nv_job_command_run(&command, args, error);
}

const nv_option_group nv_train_options = {
    "Training step",
    (const nv_option[]){
        {.name = "rank", .help = "simulate every valid parallel layout, and report the fastest first"},
        {.name = "exhaustive",
         .help = "simulate each repeat of a collective, even where it has its links to itself"},
        {0},
    },
};

const nv_command nv_command_train = {
    .name = "train",
    .operands = "TOPOLOGY JOB.json",
    .summary = "simulate one training step",
    .description =
        "Simulates one training step, and shows where its time goes. "
        "The job file gives a model, its parallel degrees and a compute rate, or lists operations with "
        "their dependencies. --set job.PATH=VALUE overrides a field of it. A fault's time counts from "
        "the start of the step.",
    .min_operands = 2,
    .max_operands = 2,
    .groups = {&nv_train_options, &nv_topology_options, &nv_simulation_options, &nv_report_options,
               &nv_page_options},
    .examples =
        {
            {"nvsim train cluster_h100_ib examples/jobs/gpt_13b.json", "where the time of a step goes"},
            {"nvsim train cluster_h100_ib examples/jobs/gpt_13b.json --rank", "the fastest way to split it"},
            {"nvsim train cluster_h100_ib examples/jobs/gpt_13b.json --fault switch_down,on=nvswitch0",
             "what a dead switch costs"},
            {"nvsim train gb200_nvl72 examples/jobs/moe_nvl72.json --set job.model.expert_skew=0.5",
             "uneven routing to experts"},
        },
    .run = run_command,
};
