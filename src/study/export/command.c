#include "cli/common.h"
#include "study/export/export.h"
#include "topology/parameters.h"

static void export_json(nv_text *out, const nv_topology *topology)
{
    nv_topology_write_flat(topology, out);
}

static const char *const format_names[] = {"simgrid", "dot", "json", NULL};
static void (*const writers[])(nv_text *, const nv_topology *) = {nv_export_simgrid, nv_export_dot,
                                                                  export_json};

static const nv_option_group export_options = {
    "Output",
    (const nv_option[]){
        {.name = "to", .value = "FORMAT", .help = "what to write (required)", .choices = format_names},
        {.name = "output", .value = "FILE", .help = "write to this file, not to standard output"},
        {.name = "format",
         .value = "FORMAT",
         .refusal = "choose what to export with --to simgrid, dot or json"},
        {0},
    },
};

static bool run_export(const nv_args *args, nv_error *error)
{
    uint32_t format = NV_NONE;
    if (!nv_config_choice(&args->options, "to", format_names, &format, error))
        return false;
    if (format == NV_NONE)
        return nv_fail(error, NV_BAD_INPUT, "export needs a format; add --to simgrid, --to dot or --to json");
    if (!nv_cli_check_outputs(args, (const char *[]){"output", NULL}, error))
        return false;
    nv_topology *topology = nv_cli_topology(args, error);
    if (!topology)
        return false;
    nv_text text = {0};
    writers[format](&text, topology);
    bool ok = nv_cli_write(args, "output", &text, error);
    nv_text_free(&text);
    nv_topology_free(topology);
    return ok;
}

const nv_command nv_command_export = {
    .name = "export",
    .operands = "TOPOLOGY",
    .summary = "write a machine as a SimGrid platform, a Graphviz graph or expanded JSON",
    .description =
        "Writes a machine for another tool, with its included files, repetitions and --set expanded.",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {&export_options, &nv_topology_options},
    .examples =
        {
            {"nvsim export dgx_h100 --to simgrid --output dgx_h100.xml", "a platform for SimGrid"},
            {"nvsim export dgx1_v100 --to dot | dot -Tsvg > dgx1.svg", "a drawing"},
            {"nvsim export dgx2 --to json", "every device and link, as a topology file"},
        },
    .run = run_export,
};
