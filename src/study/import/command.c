#include "cli/common.h"
#include "topology/import/import.h"

static const nv_option options[] = {
    {.name = "gpu",
     .value = "NAME",
     .help = "the GPU, where the file does not say: v100, a100, a800, h100, h100_pcie, h800, h200, b200, "
             "l40s and others"},
    {.name = "name", .value = "NAME", .help = "the machine's name (default: that of FILE)"},
    {.name = "output", .value = "FILE", .help = "write to this file, not to standard output"},
    {0},
};

static const nv_option_group group = {"Options", options};

static bool import(const nv_args *args, nv_error *error)
{
    static const char *const outputs[] = {"output", NULL};
    if (!nv_cli_check_outputs(args, outputs, error))
        return false;
    const nv_import_options choices = {.gpu = nv_args_text(args, "gpu"), .name = nv_args_text(args, "name")};
    nv_import result;
    bool ok = nv_import_read(args->operands.items[0], &choices, &result, error) &&
              nv_cli_write(args, "output", &result.json, error);
    if (ok) {
        nv_note("imported %s", nv_text_get(&result.summary));
        for (uint32_t i = 0; i < result.assumptions.count; i++)
            nv_note("assumed: %s", result.assumptions.items[i]);
    }
    nv_import_free(&result);
    return ok;
}

const nv_command nv_command_import = {
    .name = "import",
    .operands = "FILE",
    .summary = "make a topology from `nvidia-smi topo -m` or NCCL's topology XML",
    .description =
        "FILE is the saved or pasted output of `nvidia-smi topo -m`, or the XML that NCCL writes to "
        "NCCL_TOPO_DUMP_FILE. Whatever had to be assumed is listed on standard error, and at the top "
        "of the topology.",
    .min_operands = 1,
    .max_operands = 1,
    .groups = {&group},
    .examples = {{"nvsim import topo.txt --gpu h100 --output mine.json", "from a pasted matrix"},
                 {"nvsim import topo.xml --output mine.json", "from NCCL's dump, which identifies the GPU"}},
    .run = import,
};
