#include "cli/common.h"
#include "study/info/machine.h"

static const nv_option_group info_options = {
    "What to show",
    (const nv_option[]){
        {.name = "parameters", .help = "list every parameter that --set takes, with its value and origin"},
        {0},
    },
};

/* Takes `document`, which is NULL after a failure. Its rows for CSV are under `rows_key`, or are itself. */
static bool report(const nv_args *args, cJSON *document, const char *rows_key,
                   void (*describe)(nv_text *, const cJSON *), nv_error *error)
{
    if (!document)
        return false;
    nv_text table = {0};
    describe(&table, document);
    const cJSON *rows = rows_key ? cJSON_GetObjectItemCaseSensitive(document, rows_key) : document;
    bool ok = nv_cli_report(args, &table, document, rows, error);
    nv_text_free(&table);
    cJSON_Delete(document);
    return ok;
}

static bool list_shipped(const nv_args *args, nv_error *error)
{
    if (nv_args_has(args, "parameters") || nv_args_has(args, "set"))
        return nv_fail(error, NV_BAD_INPUT, "--%s needs a machine; try nvsim info dgx_h100 --parameters",
                       nv_args_has(args, "set") ? "set" : "parameters");
    return report(args, nv_shipped_json(error), "machines", nv_shipped_text, error);
}

static bool run_info(const nv_args *args, nv_error *error)
{
    if (!nv_cli_check_outputs(args, (const char *[]){"output", NULL}, error))
        return false;
    if (args->operands.count == 0)
        return list_shipped(args, error);
    nv_topology *topology = nv_cli_topology(args, error);
    if (!topology)
        return false;
    bool ok = nv_args_has(args, "parameters")
                  ? report(args, nv_parameters_json(topology), "parameters", nv_parameters_text, error)
                  : report(args, nv_machine_json(topology, error), NULL, nv_machine_text, error);
    nv_topology_free(topology);
    return ok;
}

const nv_command nv_command_info = {
    .name = "info",
    .operands = "[TOPOLOGY]",
    .summary = "describe a machine, or list the shipped ones",
    .description =
        "Counts a machine's parts and works out its bandwidths, hop counts and memory from its graph. "
        "Bandwidths are line rates in one direction. With no TOPOLOGY, lists the shipped machines.",
    .max_operands = 1,
    .groups = {&info_options, &nv_topology_options, &nv_report_options},
    .examples =
        {
            {"nvsim info", "the shipped machines"},
            {"nvsim info dgx_h100", "one of them"},
            {"nvsim info cluster_h100_ib --set nodes=64", "a cluster, resized"},
            {"nvsim info dgx_h100 --parameters", "what --set can change"},
        },
    .run = run_info,
};
