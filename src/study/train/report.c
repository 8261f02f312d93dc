/* Writes a training step's figures as JSON, and from that its table. */
#include "study/train/report.h"

#include "report/escape.h"
#include "report/fields.h"
#include "report/table.h"

#include <math.h>
#include <string.h>

static void add_gb(cJSON *object, const char *key, double size_bytes)
{
    nv_report_add_rounded(object, key, size_bytes / 1e9, 3);
}

static void add_layout(cJSON *object, nv_layout layout)
{
    cJSON_AddNumberToObject(object, "tensor", layout.tensor);
    cJSON_AddNumberToObject(object, "pipeline", layout.pipeline);
    cJSON_AddNumberToObject(object, "data", layout.data);
    cJSON_AddNumberToObject(object, "expert", layout.expert);
    cJSON_AddNumberToObject(object, "context", layout.context);
    cJSON_AddNumberToObject(object, "virtual_stages", layout.virtual_stages);
}

static void add_serving(cJSON *document, const nv_model *model, const nv_training_step *step)
{
    cJSON_AddStringToObject(document, "phase", nv_serving_phase_names[model->phase]);
    nv_report_add_figure(document, "time_per_token_ms",
                         (double)step->timing.step_ps / NV_MS / nv_model_new_tokens(model));
    nv_report_add_rounded(document, "fabric_share",
                          (double)nv_step_exposed_ps(step) / fmax((double)step->timing.step_ps, 1), 6);
}

static void add_model(cJSON *document, const nv_topology *topology, const nv_job *job,
                      const nv_training_step *step)
{
    const nv_model *model = &job->model;
    double step_s = fmax((double)step->timing.step_ps, 1) / NV_SECOND;
    double busy_ps = fmax((double)(step->compute_ps + step->bubble_ps), 1);
    nv_report_add_ms(document, "bubble_ms", (double)step->bubble_ps);
    nv_report_add_rounded(document, "bubble_fraction", (double)step->bubble_ps / busy_ps, 6);
    nv_report_add_rounded(document, "mfu", step->mfu, 6);
    nv_report_add_rounded(document, "tokens_per_s",
                          (double)model->batch * nv_model_new_tokens(model) / step_s, 1);
    nv_report_add_rounded(document, "tflops_per_gpu", step->tflops_per_gpu, 3);
    if (model->phase != NV_PHASE_TRAINING)
        add_serving(document, model, step);
    cJSON_AddStringToObject(document, "pace_from", job->sustained_tflops > 0 ? "job" : "gpu");
    cJSON *costs = cJSON_AddObjectToObject(document, "compute_parts_ms");
    for (nv_cost cost = 0; cost < NV_COST_COUNT; cost++)
        nv_report_add_ms(costs, nv_cost_names[cost], (double)nv_round_ps(step->cost_ps[cost]));
    if (job->checkpoint.target != NV_CHECKPOINT_NONE)
        nv_report_add_ms(document, "checkpoint_ms", (double)step->checkpoint_ps);
    cJSON_AddNumberToObject(document, "parameters", nv_model_parameter_count(model));
    cJSON_AddNumberToObject(document, "active_parameters", nv_model_active_parameter_count(model));
    cJSON_AddNumberToObject(document, "gpus", nv_layout_gpus(step->layout));
    add_layout(document, step->layout);
    cJSON_AddNumberToObject(document, "micro_batches", nv_layout_micro_batches(step->layout, model));

    cJSON *memory = cJSON_AddObjectToObject(document, "memory");
    add_gb(memory, "weights_gb", step->memory.weights_bytes);
    add_gb(memory, "gradients_gb", step->memory.gradients_bytes);
    add_gb(memory, "optimizer_gb", step->memory.optimizer_bytes);
    add_gb(memory, "activations_gb", step->memory.activations_bytes);
    add_gb(memory, "kv_cache_gb", step->memory.cache_bytes);
    add_gb(memory, "total_gb", step->memory.total_bytes);
    add_gb(memory, "capacity_gb", nv_job_gpu_memory_bytes(topology, job));
}

static void add_tiers(cJSON *document, const nv_topology *topology, const nv_training_step *step)
{
    cJSON *tiers = cJSON_AddObjectToObject(document, "tiers");
    for (nv_link_kind kind = 0; kind < NV_LINK_KIND_COUNT; kind++) {
        const nv_tier_load *load = &step->tiers[kind];
        if (load->directions_used == 0)
            continue;
        nv_text name = {0};
        nv_link_name(topology, load->busiest_link, &name);
        cJSON *tier = cJSON_AddObjectToObject(tiers, nv_link_kind_name(kind));
        cJSON_AddNumberToObject(tier, "bytes", load->bytes);
        cJSON_AddNumberToObject(tier, "hop_bytes", load->hop_bytes);
        nv_report_add_rounded(tier, "utilisation", load->mean_utilisation, 6);
        nv_report_add_rounded(tier, "peak_utilisation", load->peak_utilisation, 6);
        cJSON_AddStringToObject(tier, "busiest_link", nv_text_get(&name));
        nv_text_free(&name);
    }
}

/* A pipeline's send is an All-to-All of two ranks with one part, which is twice their mean size. */
static bool is_send(const nv_training_step *step, const nv_operation *operation)
{
    return step->built && step->graph->waves.items[operation->wave].collective.shares;
}

const char *nv_step_collective_name(const nv_training_step *step, const nv_operation *operation)
{
    return is_send(step, operation)
               ? "send"
               : nv_collective_names[step->graph->waves.items[operation->wave].collective.kind];
}

static void add_wave(cJSON *row, const nv_training_step *step, const nv_operation *operation)
{
    const nv_collective *collective = &step->graph->waves.items[operation->wave].collective;
    const nv_outcome *choice = &step->timing.choices[operation->wave];
    cJSON_AddStringToObject(row, "collective", nv_step_collective_name(step, operation));
    cJSON_AddNumberToObject(row, "gpus", collective->rank_count);
    cJSON_AddNumberToObject(row, "size_bytes",
                            (double)collective->size_bytes * (is_send(step, operation) ? 2 : 1));
    if (collective->kind != NV_P2P) {
        cJSON_AddStringToObject(row, "algo", nv_algo_names[choice->algo]);
        cJSON_AddStringToObject(row, "proto", nv_proto_names[choice->proto]);
    }
}

static void add_operations(cJSON *document, const nv_job *job, const nv_training_step *step)
{
    cJSON *rows = cJSON_AddArrayToObject(document, "operations");
    for (uint32_t i = 0; i < step->graph->operations.count; i++) {
        const nv_operation *operation = &step->graph->operations.items[i];
        cJSON *row = nv_add_row(rows);
        cJSON_AddStringToObject(row, "name", job->operation_names.items[i]);
        cJSON_AddStringToObject(row, "kind", nv_work_names[operation->work]);
        nv_report_add_ms(row, "start_ms", (double)(step->timing.ends_ps[i] - step->timing.durations_ps[i]));
        nv_report_add_ms(row, "end_ms", (double)step->timing.ends_ps[i]);
        nv_report_add_ms(row, "time_ms", (double)step->timing.durations_ps[i]);
        if (operation->wave != NV_NONE) {
            nv_report_add_ms(row, "alone_ms", (double)step->timing.alone_ps[operation->wave]);
            add_wave(row, step, operation);
        }
    }
}

/* The operations of one kind, collective, group size and message size, on whichever stage. */
typedef struct {
    const nv_operation *first;
    uint32_t count;
    double alone_ps, total_ps;
} operation_class;

static bool same_class(const nv_job_graph *graph, const nv_operation *first, const nv_operation *second)
{
    const nv_collective *a = &graph->waves.items[first->wave].collective;
    const nv_collective *b = &graph->waves.items[second->wave].collective;
    return first->work == second->work && a->kind == b->kind && a->rank_count == b->rank_count &&
           a->size_bytes == b->size_bytes;
}

static void add_collectives(cJSON *document, const nv_training_step *step)
{
    const nv_job_graph *graph = step->graph;
    NV_ARRAY(operation_class) classes = {0};
    for (uint32_t i = 0; i < graph->operations.count; i++) {
        const nv_operation *operation = &graph->operations.items[i];
        if (operation->wave == NV_NONE)
            continue;
        uint32_t k = 0;
        while (k < classes.count && !same_class(graph, classes.items[k].first, operation))
            k++;
        if (k == classes.count)
            NV_PUSH(classes, (operation_class){.first = operation});
        classes.items[k].count++;
        classes.items[k].alone_ps += (double)step->timing.alone_ps[operation->wave];
        classes.items[k].total_ps += (double)step->timing.durations_ps[i];
    }

    cJSON *rows = cJSON_AddArrayToObject(document, "collectives");
    for (nv_work work = 0; work < NV_WORK_COUNT; work++)
        for (uint32_t k = 0; k < classes.count; k++) {
            const operation_class *operations = &classes.items[k];
            if (operations->first->work != work)
                continue;
            cJSON *row = nv_add_row(rows);
            cJSON_AddStringToObject(row, "kind", nv_work_names[work]);
            add_wave(row, step, operations->first);
            cJSON_AddNumberToObject(row, "count",
                                    (double)operations->count *
                                        graph->waves.items[operations->first->wave].group_count);
            nv_report_add_ms(row, "alone_ms", (double)nv_round_ps(operations->alone_ps / operations->count));
            nv_report_add_ms(row, "time_ms", (double)nv_round_ps(operations->total_ps / operations->count));
        }
    free(classes.items);
}

void nv_step_add_fabric(cJSON *document, const nv_topology *topology, const nv_training_step *step)
{
    add_tiers(document, topology, step);
    cJSON_AddNumberToObject(document, "tasks", step->graph->operations.count);
    cJSON_AddNumberToObject(document, "live_tasks", step->timing.live_count);
    cJSON_AddNumberToObject(document, "estimated_tasks", step->timing.estimated_count);
    cJSON_AddStringToObject(document, "fidelity", nv_fidelity_names[step->timing.fidelity]);
}

void nv_step_add_json(cJSON *document, const nv_topology *topology, const nv_job *job,
                      const nv_training_step *step)
{
    cJSON_AddStringToObject(document, "machine", topology->name);
    cJSON_AddStringToObject(document, "job_name", job->name);
    nv_report_add_ms(document, "step_ms", (double)step->timing.step_ps);
    nv_report_add_ms(document, "compute_ms", (double)step->compute_ps);
    nv_report_add_ms(document, "exposed_comm_ms", (double)nv_step_exposed_ps(step));
    cJSON *exposed = cJSON_AddObjectToObject(document, "exposed_ms");
    for (nv_work work = NV_WORK_TENSOR; work < (step->built ? NV_WORK_CHECKPOINT : NV_WORK_COUNT); work++)
        nv_report_add_ms(exposed, nv_work_names[work], (double)step->exposed_ps[work]);
    if (step->built)
        add_model(document, topology, job, step);
    nv_step_add_fabric(document, topology, step);
    if (step->built)
        add_collectives(document, step);
    else
        add_operations(document, job, step);
}

void nv_ranking_add_json(cJSON *document, const nv_ranking *ranking)
{
    static const char *const statuses[] = {"ok", "failed", "too_big"};
    cJSON *rows = cJSON_AddArrayToObject(document, "layouts");
    for (uint32_t i = 0; i < ranking->count; i++) {
        const nv_ranked_layout *entry = &ranking->items[i];
        cJSON *row = nv_add_row(rows);
        add_layout(row, entry->layout);
        cJSON_AddStringToObject(row, "status", statuses[entry->status]);
        add_gb(row, "memory_gb", entry->memory_bytes);
        if (entry->status != NV_LAYOUT_OK)
            continue;
        cJSON_AddNumberToObject(row, "rank", i + 1);
        nv_report_add_ms(row, "step_ms", (double)entry->step_ps);
        nv_report_add_ms(row, "bubble_ms", (double)entry->bubble_ps);
        nv_report_add_ms(row, "exposed_comm_ms", (double)entry->exposed_ps);
        nv_report_add_rounded(row, "mfu", entry->mfu, 6);
    }
}

cJSON *nv_step_tier_rows(const cJSON *document)
{
    cJSON *rows = cJSON_CreateArray();
    for (const cJSON *tier = nv_member(document, "tiers")->child; tier; tier = tier->next) {
        cJSON *row = nv_add_row(rows);
        cJSON_AddStringToObject(row, "tier", tier->string);
        add_gb(row, "sent_gb", nv_number(tier, "bytes"));
        nv_report_add_rounded(row, "mean_busy_pct", 100 * nv_number(tier, "utilisation"), 1);
        nv_report_add_rounded(row, "peak_busy_pct", 100 * nv_number(tier, "peak_utilisation"), 1);
        cJSON_AddStringToObject(row, "busiest_link", nv_string(tier, "busiest_link"));
    }
    return rows;
}

void nv_step_describe_layout(nv_text *out, const cJSON *document)
{
    nv_text_add(out, "%.0f GPUs = tensor %.0f x pipeline %.0f", nv_number(document, "gpus"),
                nv_number(document, "tensor"), nv_number(document, "pipeline"));
    if (nv_number(document, "context") > 1)
        nv_text_add(out, " x context %.0f", nv_number(document, "context"));
    nv_text_add(out, " x data %.0f; expert %.0f", nv_number(document, "data"), nv_number(document, "expert"));
    if (nv_number(document, "virtual_stages") > 1)
        nv_text_add(out, "; %.0f virtual stages", nv_number(document, "virtual_stages"));
    double count = nv_number(document, "micro_batches");
    nv_text_add(out, "; %.0f micro-batch%s", count, count == 1 ? "" : "es");
    if (nv_member(document, "phase"))
        nv_text_add(out, "; %s", nv_string(document, "phase"));
}

void nv_step_describe_overlaps(nv_text *out, const cJSON *document)
{
    if (nv_number(document, "estimated_tasks") > 0)
        nv_text_add(
            out,
            "\nEach collective is simulated alone; what %.0f of them lose by sharing links is estimated.",
            nv_number(document, "estimated_tasks"));
}

void nv_step_describe_method(nv_text *out, const cJSON *document)
{
    if (strcmp(nv_string(document, "pace_from"), "gpu") == 0)
        nv_text_add(out, "Compute time is estimated from the GPU's peak rates%s.",
                    nv_member(document, "phase") ? ", and has not been checked against real serving"
                                                 : "; compute.sustained_tflops gives your own");
    else
        nv_text_add(out, "Compute time is an input.");
    nv_step_describe_overlaps(out, document);
}

static void write_part(nv_text *out, const char *title, double time_ms, double step_ms)
{
    nv_text_add(out, "%-24s %12.3f ms  %5.1f%%\n", title, time_ms, step_ms > 0 ? 100 * time_ms / step_ms : 0);
}

static void write_summary(nv_text *out, const cJSON *document)
{
    bool is_model = nv_member(document, "mfu") != NULL;
    nv_add_printable(out, nv_string(document, "job_name"));
    nv_text_add(out, " on ");
    nv_add_printable(out, nv_string(document, "machine"));
    if (is_model) {
        nv_text_add(out, "\n%.3g billion parameters; ", nv_number(document, "parameters") / 1e9);
        nv_step_describe_layout(out, document);
    }

    double step_ms = nv_number(document, "step_ms");
    nv_text_add(out, "\n\n%-24s %12.3f ms\n", "Step time", step_ms);
    write_part(out, "  compute", nv_number(document, "compute_ms"), step_ms);
    if (is_model)
        write_part(out, "  pipeline bubble", nv_number(document, "bubble_ms"), step_ms);
    write_part(out, "  exposed communication", nv_number(document, "exposed_comm_ms"), step_ms);
    for (const cJSON *kind = nv_member(document, "exposed_ms")->child; kind; kind = kind->next) {
        char *title = nv_format("    %s", kind->string);
        if (kind->valuedouble != 0)
            write_part(out, title, kind->valuedouble, step_ms);
        free(title);
    }
    if (!is_model)
        return;
    const cJSON *memory = nv_member(document, "memory");
    if (nv_member(document, "phase")) {
        nv_text_add(out, "%-24s %12.3f ms\n", "Time per token", nv_number(document, "time_per_token_ms"));
        nv_text_add(out, "%-24s %12.1f %%\n", "Fabric's share", 100 * nv_number(document, "fabric_share"));
    }
    nv_text_add(out, "%-24s %12.1f TFLOP/s\n", "Rate per GPU", nv_number(document, "tflops_per_gpu"));
    nv_text_add(out, "%-24s %12.1f %%\n", "MFU", 100 * nv_number(document, "mfu"));
    nv_text_add(out, "%-24s %12.0f tokens/s\n", "Throughput", nv_number(document, "tokens_per_s"));
    nv_text_add(out, "%-24s %12.1f GB of %g\n", "Memory per GPU", nv_number(memory, "total_gb"),
                nv_number(memory, "capacity_gb"));
    if (nv_member(document, "checkpoint_ms"))
        nv_text_add(out, "%-24s %12.3f ms\n", "Checkpoint write", nv_number(document, "checkpoint_ms"));
    nv_text_add(out, "\n");
    nv_step_describe_method(out, document);
    nv_text_add(out, "\n");
}

static void write_tiers(nv_text *out, const cJSON *document)
{
    static const nv_column tiers[] = {{"tier", "tier", 0},
                                      {"sent_gb", "sent (GB)", 3},
                                      {"mean_busy_pct", "mean busy (%)", 1},
                                      {"peak_busy_pct", "peak busy (%)", 1},
                                      {"busiest_link", "busiest link", 0},
                                      {0}};
    cJSON *rows = nv_step_tier_rows(document);
    nv_write_section(out, rows, tiers);
    cJSON_Delete(rows);
}

void nv_step_write_fabric(nv_text *out, const cJSON *document)
{
    write_tiers(out, document);
    nv_step_describe_overlaps(out, document);
    nv_text_add(out, "%s", nv_number(document, "estimated_tasks") > 0 ? "\n" : "");
}

void nv_step_write_table(nv_text *out, const cJSON *document)
{
    static const nv_column collectives[] = {{"kind", "kind", 0},
                                            {"collective", "collective", 0},
                                            {"gpus", "GPUs", 0},
                                            {"size_bytes", "size (B)", 0},
                                            {"count", "count", 0},
                                            {"algo", "algo", 0},
                                            {"proto", "proto", 0},
                                            {"alone_ms", "alone (ms)", 3},
                                            {"time_ms", "in step (ms)", 3},
                                            {0}};
    static const nv_column operations[] = {
        {"name", "operation", 0},      {"collective", "collective", 0}, {"gpus", "GPUs", 0},
        {"size_bytes", "size (B)", 0}, {"start_ms", "start (ms)", 3},   {"end_ms", "end (ms)", 3},
        {"time_ms", "time (ms)", 3},   {"alone_ms", "alone (ms)", 3},   {0}};
    static const nv_column layouts[] = {{"rank", "rank", 0},
                                        {"tensor", "tensor", 0},
                                        {"pipeline", "pipeline", 0},
                                        {"data", "data", 0},
                                        {"expert", "expert", 0},
                                        {"step_ms", "step (ms)", 1},
                                        {"bubble_ms", "bubble (ms)", 1},
                                        {"exposed_comm_ms", "exposed (ms)", 1},
                                        {"mfu", "MFU", 3},
                                        {"memory_gb", "memory (GB)", 1},
                                        {"status", "status", 0},
                                        {0}};

    write_summary(out, document);
    nv_write_section(out, nv_member(document, "collectives"), collectives);
    nv_write_section(out, nv_member(document, "operations"), operations);
    write_tiers(out, document);
    nv_write_section(out, nv_member(document, "layouts"), layouts);
}
