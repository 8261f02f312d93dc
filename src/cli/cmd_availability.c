#include "cli/job_command.h"
#include "study/availability/report.h"
#include "study/availability/study.h"

static bool run_command(const nv_args *args, nv_error *error)
{
    return nv_job_command_run(&(nv_job_command){nv_availability_run, nv_availability_write_table, NULL}, args,
                              error);
}

const nv_option_group nv_availability_options = {
    "Availability",
    (const nv_option[]){
        {.name = "days", .value = "N", .help = "how long the job runs (default 30)"},
        {.name = "runs",
         .value = "N",
         .help = "independent histories to average (default: 20, or more if faults are rare)"},
        {.name = "job-mtbf",
         .value = "TIME",
         .help = "one mean time between rollbacks, such as 3h, instead of rates by component"},
        {.name = "checkpoint-cost",
         .value = "TIME",
         .help = "the time to write a checkpoint (default 60s, or the job's own)"},
        {.name = "restart-cost",
         .value = "TIME",
         .help = "the time from a fault to working again (default 10min)"},
        {.name = "checkpoint-interval",
         .value = "TIME|auto",
         .help = "work between checkpoints (default auto, the best)"},
        {.name = "spares", .value = "N", .help = "nodes that stand by to replace failed ones (default 0)"},
        {.name = "shortage",
         .value = "POLICY",
         .help = "when out of spares, whether to run on fewer GPUs or to wait for repairs",
         .choices = nv_shortage_names,
         .by_default = "shrink"},
        {.name = "predictive", .help = "take parts out of service when their errors foretell a failure"},
        {.name = "mfu",
         .value = "SHARE",
         .help = "the model FLOPs utilisation of the undisturbed job (default 40%)"},
        {.name = "nvlink-share",
         .value = "SHARE",
         .help = "the part of a step that waits for NVLink (default 15%)"},
        {.name = "network-share",
         .value = "SHARE",
         .help = "the part of a step that waits for the network (default 5%)"},
        {0},
    },
};

static const nv_option_group own_options = {
    "Job and randomness",
    (const nv_option[]){
        {.name = "job",
         .value = "JOB.json",
         .help = "simulate this job's step for the MFU, the shares and the checkpoint cost"},
        {.name = "seed", .value = "N", .help = "the same input and seed give the same result (default 1)"},
        {0},
    },
};

const nv_command nv_command_availability = {
    .name = "availability",
    .operands = "TOPOLOGY",
    .summary = "simulate weeks of faults, recovery and checkpoints",
    .description =
        "Simulates a long job, and reports its goodput: the share of the time that did useful work. "
        "Faults strike at the rates reliability.*, and climb the layers that recovery.* describes; "
        "--set changes both. One that no layer absorbs rolls the job back to its last checkpoint.",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {&nv_availability_options, &own_options, &nv_topology_options, &nv_report_options,
               &nv_page_options},
    .examples =
        {
            {"nvsim availability cluster_h100_ib --set nodes=2048 --days 54",
             "16,384 GPUs at the default rates"},
            {"nvsim availability dgx_h100 --job-mtbf 3h --checkpoint-cost 60s --restart-cost 10min",
             "the best checkpoint interval for a known MTBF"},
            {"nvsim availability gb200_nvl72 --days 365 --spares 1 --predictive",
             "a spare tray and early warnings"},
        },
    .run = run_command,
};
