/* `nvsim info`: a machine, its parameters, or the list of shipped machines. */
#include "report/page/page.h"
#include "study/info/machine.h"
#include "study/study.h"

typedef struct {
    nv_study study;
    bool parameters;
} info_study;

static bool prepare(nv_study *study, nv_error *error)
{
    if (study->source)
        return nv_study_load(study, error);
    return (!((info_study *)study)->parameters && study->settings.count == 0) ||
           nv_fail(error, NV_BAD_INPUT, "--%s needs a machine; try nvsim info dgx_h100 --parameters",
                   study->settings.count > 0 ? "set" : "parameters");
}

static bool describe(nv_study *study, nv_error *error)
{
    if (study->topology)
        nv_study_warn_all(study, &study->topology->warnings);
    if (!study->topology) {
        study->document = nv_shipped_json(error);
        study->rows = "machines";
        study->write_document = nv_shipped_text;
    } else if (((info_study *)study)->parameters) {
        study->document = nv_parameters_json(study->topology);
        study->rows = "parameters";
        study->write_document = nv_parameters_text;
    } else {
        study->csv_rows = study->document = nv_machine_json(study->topology, error);
        study->write_document = nv_machine_text;
    }
    return study->document != NULL;
}

static bool is_table(const cJSON *member)
{
    return cJSON_IsArray(member) && cJSON_IsObject(member->child);
}

/* The document as it stands: its plain values, and then a section for each list of rows. */
static void render_page(void *self, nv_text *html)
{
    const nv_study *study = self;
    cJSON *plain = cJSON_CreateObject();
    for (const cJSON *member = study->document->child; member; member = member->next)
        if (!is_table(member))
            cJSON_AddItemToObject(plain, member->string, cJSON_Duplicate(member, true));
    cJSON_DeleteItemFromObjectCaseSensitive(plain, "format");
    cJSON_DeleteItemFromObjectCaseSensitive(plain, "version");
    nv_page_begin(html, study->topology ? study->topology->name : "Shipped machines", NULL);
    nv_page_section(html, "Summary");
    nv_page_settings(html, plain);
    for (const cJSON *member = study->document->child; member; member = member->next) {
        if (!is_table(member))
            continue;
        nv_page_section(html, member->string);
        nv_page_table(html, member, NULL);
    }
    nv_page_end(html);
    cJSON_Delete(plain);
}

static const nv_option_group info_options = {
    .title = "What to show",
    .rows =
        (const nv_option[]){
            NV_TOPOLOGY_ROW(.value = "TOPOLOGY"),
            {"parameters", NV_FIELD(flag, info_study, parameters),
             .help = "list every parameter that --set takes, with its value and origin"},
            NV_PAGE_ROW(render_page),
            {0},
        },
};

const nv_command nv_info_command = {
    .name = "info",
    .summary = "describe a machine, or list the shipped ones",
    .description =
        "Counts a machine's parts and works out its bandwidths, hop counts and memory from its graph. "
        "Bandwidths are line rates in one direction. With no TOPOLOGY, lists the shipped machines.",
    .examples =
        {
            {"nvsim info", "the shipped machines"},
            {"nvsim info dgx_h100", "one of them"},
            {"nvsim info cluster_h100_ib --set nodes=64", "a cluster, resized"},
            {"nvsim info dgx_h100 --parameters", "what --set can change"},
        },
    .groups = {&info_options, &nv_machine_options, &nv_report_options},
    .study_bytes = sizeof(info_study),
    .prepare = prepare,
    .run = describe,
};
