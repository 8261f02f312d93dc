/* `nvsim import`: a topology from a real machine's own description of itself. */
#include "base/limits.h"
#include "base/text/file.h"
#include "study/study.h"
#include "topology/import/import.h"

typedef struct {
    nv_study study;
    char *path, *gpu, *name, *nics, *network;
    uint32_t nodes;
    nv_import made;
} import_study;

static bool import(nv_study *study, nv_error *error)
{
    import_study *self = (import_study *)study;
    const nv_import_options choices = {.gpu = self->gpu,
                                       .name = self->name,
                                       .nodes = self->nodes,
                                       .nics = self->nics,
                                       .network = self->network};
    if (self->network && self->nodes == 0)
        return nv_fail(error, NV_BAD_INPUT, "--network joins the hosts of a cluster; add --nodes N");
    if (!nv_import_text(nv_read_text(self->path, error), nv_file_name(self->path), &choices, &self->made,
                        error))
        return false;
    NV_PUSH(study->closing_notes, nv_format("imported %s", nv_text_get(&self->made.summary)));
    for (uint32_t i = 0; i < self->made.assumptions.count; i++)
        NV_PUSH(study->closing_notes, nv_format("assumed: %s", self->made.assumptions.items[i]));
    return true;
}

static void render(void *study, nv_text *out)
{
    nv_text_add(out, "%s", nv_text_get(&((import_study *)study)->made.json));
}

static void release(nv_study *study)
{
    nv_import_free(&((import_study *)study)->made);
}

static const nv_option_group import_options = {
    .title = "Options",
    .rows =
        (const nv_option[]){
            {"file", NV_FIELD(text, import_study, path), .operand = true, .is_input = true,
             .missing = "no \"file\" is given; name the one to import", .value = "FILE"},
            {"gpu", NV_FIELD(text, import_study, gpu), .value = "NAME",
             .help =
                 "the GPU, where the file does not say: v100, a100, a800, h100, h100_pcie, h800, h200, b200, "
                 "l40s and others"},
            {"nodes", NV_FIELD(count, import_study, nodes), .min = 1, .max = NV_MAX_GPUS, .value = "N",
             .help = "make a cluster of this many such hosts"},
            {"nics", NV_FIELD(text, import_study, nics), .value = "LIST",
             .help = "the NICs that the job uses, as NCCL_IB_HCA lists them (default: all; with --nodes, "
                     "those that NCCL would choose)"},
            {"network", NV_FIELD(text, import_study, network), .choices = nv_import_networks, .value = "NAME",
             .help = "the cluster's InfiniBand or Ethernet, such as ndr or 400g (default: by the NICs)"},
            {"name", NV_FIELD(text, import_study, name), .value = "NAME",
             .help = "the machine's name (default: that of FILE)"},
            NV_FILE_ROW("output", .by_default = "-", .render = render,
                        .help = "write to this file, not to standard output"),
            {0},
        },
};

const nv_command nv_import_command = {
    .name = "import",
    .summary = "make a topology from `nvidia-smi topo -m` or NCCL's topology XML",
    .description =
        "FILE is the saved or pasted output of `nvidia-smi topo -m`, or the XML that NCCL writes to "
        "NCCL_TOPO_DUMP_FILE. Whatever had to be assumed is listed on standard error, and at the top "
        "of the topology.",
    .examples = {{"nvsim import topo.txt --gpu h100 --output mine.json", "from a pasted matrix"},
                 {"nvsim import topo.xml --output mine.json", "from NCCL's dump, which identifies the GPU"},
                 {"nvsim import topo.xml --nodes 16 --output cluster.json", "a cluster of 16 such hosts"}},
    .groups = {&import_options},
    .study_bytes = sizeof(import_study),
    .run = import,
    .release = release,
};
