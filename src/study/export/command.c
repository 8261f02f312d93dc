/* `nvsim export`: a machine in another tool's format. */
#include "study/export/export.h"
#include "study/study.h"
#include "topology/parameters.h"

typedef struct {
    nv_study study;
    uint32_t format;
} export_study;

static void export_json(nv_text *out, const nv_topology *topology)
{
    nv_topology_write_flat(topology, out);
}

static const char *const format_names[] = {"simgrid", "dot", "json", NULL};
static void (*const writers[])(nv_text *, const nv_topology *) = {nv_export_simgrid, nv_export_dot,
                                                                  export_json};

static void render(void *study, nv_text *out)
{
    const export_study *self = study;
    nv_study_warn_all(study, &self->study.topology->warnings);
    writers[self->format](out, self->study.topology);
}

static const nv_option_group export_options = {
    .title = "Output",
    .rows =
        (const nv_option[]){
            {"to", NV_FIELD(choice, export_study, format), .choices = format_names,
             .missing = "export needs a format; add --to simgrid, --to dot or --to json", .value = "FORMAT",
             .help = "what to write (required)"},
            NV_FILE_ROW("output", .by_default = "-", .render = render,
                        .help = "write to this file, not to standard output"),
            {"format", .value = "FORMAT", .refusal = "choose what to export with --to simgrid, dot or json"},
            {0},
        },
};

const nv_command nv_export_command = {
    .name = "export",
    .summary = "write a machine as a SimGrid platform, a Graphviz graph or expanded JSON",
    .description =
        "Writes a machine for another tool, with its included files, repetitions and --set expanded.",
    .examples =
        {
            {"nvsim export dgx_h100 --to simgrid --output dgx_h100.xml", "a platform for SimGrid"},
            {"nvsim export dgx1_v100 --to dot | dot -Tsvg > dgx1.svg", "a drawing"},
            {"nvsim export dgx2 --to json", "every device and link, as a topology file"},
        },
    .groups = {&nv_topology_operand, &export_options, &nv_machine_options},
    .study_bytes = sizeof(export_study),
    .prepare = nv_study_load,
};
