/* Turns the tables of nccl-tests logs into curves that the machine can repeat. */
#include "study/measured/measured.h"

#include "base/limits.h"
#include "base/text/suggest.h"
#include "base/units.h"
#include "collective/options.h"
#include "study/measured/nccl_log.h"
#include "study/run/options.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

enum {
    LINES_NAMED = 8
};

typedef struct {
    nv_measured *measured;
    nv_nccl_run asked;
    const nv_nccl_log *log;
    const char *log_name; /* outlives `log` */
} loader;

static void warn(const loader *in, char *warning)
{
    nv_strings_format_once(&in->measured->warnings, "%s: %s", in->log_name, warning);
    free(warning);
}

/* The GPU in that place of that node, or NV_NONE. */
static uint32_t gpu_in_node(const nv_topology *topology, const uint32_t *first_gpus, uint32_t node,
                            uint32_t place)
{
    uint32_t gpu = first_gpus[node] + place;
    return gpu < first_gpus[node + 1] && topology->devices[topology->gpus[gpu]].node == node ? gpu : NV_NONE;
}

/* A host is a node. Within it a rank takes its device's number or, without `by_device`, the next GPU. */
static bool place_on_nodes(const nv_topology *topology, const nv_nccl_rank *ranks, uint32_t count,
                           bool by_device, nv_indices *gpus)
{
    uint32_t *first_gpus = NV_NEW(uint32_t, topology->node_count + 1);
    for (uint32_t gpu = 0; gpu < topology->gpu_count; gpu++)
        if (topology->devices[topology->gpus[gpu]].node < topology->node_count)
            first_gpus[topology->devices[topology->gpus[gpu]].node + 1]++;
    for (uint32_t node = 0; node < topology->node_count; node++)
        first_gpus[node + 1] += first_gpus[node];

    uint32_t *placed = NV_NEW(uint32_t, topology->node_count);
    bool *taken = NV_NEW(bool, topology->gpu_count);
    gpus->count = 0;
    for (const nv_nccl_rank *rank = ranks; rank < ranks + count && rank->host < topology->node_count;
         rank++) {
        uint32_t gpu =
            gpu_in_node(topology, first_gpus, rank->host, by_device ? rank->device : placed[rank->host]++);
        if (gpu == NV_NONE || taken[gpu])
            break;
        taken[gpu] = true;
        NV_PUSH(*gpus, gpu);
    }
    free(first_gpus);
    free(placed);
    free(taken);
    return gpus->count == count;
}

static bool place_ranks(const loader *in, const nv_nccl_table *table, uint32_t count, nv_indices *gpus,
                        nv_error *error)
{
    const nv_topology *topology = in->measured->study.topology;
    const nv_indices *given = &in->measured->gpus;
    if (count > topology->gpu_count)
        return nv_fail(
            error, NV_BAD_INPUT,
            "these rows ran on %u GPUs, and %s has %u; name a machine that is large enough, or resize "
            "a cluster with --set nodes=N",
            count, topology->name, topology->gpu_count);
    if (given->count == 0 && table->listed_ranks == count) {
        /* Where each process sees only its own GPU, every rank says device 0. */
        const nv_nccl_rank *ranks = in->log->ranks.items + table->first_rank;
        if (place_on_nodes(topology, ranks, count, true, gpus) ||
            place_on_nodes(topology, ranks, count, false, gpus))
            return true;
        warn(in,
             nv_format("its %u ranks ran on %u host%s, which do not match the %u node%s of %s; simulating "
                       "the first %u GPUs, which is not the same run",
                       count, table->host_count, table->host_count == 1 ? "" : "s", topology->node_count,
                       topology->node_count == 1 ? "" : "s", topology->name, count));
    }
    gpus->count = 0;
    for (uint32_t rank = 0; rank < count; rank++)
        NV_PUSH(*gpus, given->count > 0 ? given->items[rank] : rank);
    return true;
}

/* NCCL writes NVLSTree for nvls_tree. The first of `names` is "auto". */
static uint32_t logged_choice(const loader *in, const char *logged, const char *const *names,
                              const char *option)
{
    for (uint32_t i = 0; names[i]; i++)
        if (strcasecmp(strcasecmp(logged, "NVLSTree") == 0 ? "nvls_tree" : logged, names[i]) == 0)
            return i;
    if (*logged)
        warn(in, nv_format("nvsim has no %s '%s', and chooses for itself", option, logged));
    return 0;
}

static void choose_algorithm(const loader *in, const nv_nccl_table *table, nv_measured_curve *curve)
{
    const nv_measured *options = in->measured;
    const nv_config *given = options->study.config;
    nv_collective_kind kind = curve->collective;
    if (!nv_collective_has_algorithms(kind))
        return;
    curve->algo = nv_config_find(given, "algo")
                      ? options->algo
                      : (nv_algo)logged_choice(in, table->algo, nv_algo_names, "--algo");
    curve->proto = nv_config_find(given, "proto")
                       ? options->proto
                       : (nv_proto)logged_choice(in, table->proto, nv_proto_names, "--proto");

    const nv_nccl_row *row = &in->log->rows.items[table->first_row];
    if (!nv_collectives[kind].reduces || (strcmp(row->datatype, "float") == 0 && strcmp(row->op, "sum") == 0))
        return;
    snprintf(curve->reduction, sizeof curve->reduction, "%s %s", row->datatype, row->op);
    uint32_t datatype = 0, op = 0;
    nv_error unknown;
    bool in_switch = nv_parse_choice(row->datatype, "type", nv_datatype_names, &datatype, &unknown) &&
                     nv_parse_choice(row->op, "operation", nv_op_names, &op, &unknown) &&
                     nv_switch_can_reduce(datatype, op);
    const nv_topology *topology = in->measured->study.topology;
    if (!in_switch && curve->algo == NV_ALGO_AUTO && topology->devices[topology->gpus[0]].spec->sharp)
        curve->algo = NV_ALGO_RING;
}

static bool is_same_run(const nv_measured_curve *curve, const nv_measured_curve *other)
{
    return curve->log == other->log && curve->collective == other->collective && curve->algo == other->algo &&
           curve->proto == other->proto && curve->root == other->root &&
           strcmp(curve->reduction, other->reduction) == 0 && curve->gpus.count == other->gpus.count &&
           memcmp(curve->gpus.items, other->gpus.items, curve->gpus.count * sizeof *curve->gpus.items) == 0;
}

static void warn_of_table(const loader *in, const nv_nccl_table *table)
{
    const nv_topology *topology = in->measured->study.topology;
    const char *model = topology->devices[topology->gpus[0]].spec->model;
    char family[16];
    snprintf(family, sizeof family, "%.*s", (int)strcspn(model, "_"), model);
    if (*table->gpu_name && !strcasestr(table->gpu_name, family))
        warn(in, nv_format("it ran on %s, and %s has %s", table->gpu_name, topology->name, model));
    if (table->found_wrong_values)
        warn(in, nv_format("the test whose rows begin on line %u found wrong values",
                           in->log->rows.items[table->first_row].line));
}

/* Takes over the curve. A run that a script printed as a table per size becomes one curve. */
static void add_points(const loader *in, const nv_nccl_table *table, nv_measured_curve *curve)
{
    nv_measured *measured = in->measured;
    bool added = false;
    for (uint32_t i = 0; i < table->row_count; i++) {
        const nv_nccl_row *row = &in->log->rows.items[table->first_row + i];
        if (row->size_bytes < measured->min_bytes || row->size_bytes > measured->max_bytes)
            continue;
        if (!added && (measured->curves.count == 0 ||
                       !is_same_run(curve, &measured->curves.items[measured->curves.count - 1]))) {
            NV_PUSH(measured->curves, *curve);
            added = true;
        }
        NV_PUSH(measured->points,
                (nv_measured_point){measured->curves.count - 1, row->line, row->size_bytes, row->time_us});
    }
    if (!added)
        free(curve->gpus.items);
}

static bool check_sizes(const loader *in, const nv_nccl_table *table, nv_error *error)
{
    for (uint32_t i = 0; i < table->row_count; i++)
        if (in->log->rows.items[table->first_row + i].size_bytes > NV_MAX_MESSAGE_BYTES)
            return nv_fail(error, NV_BAD_INPUT, "a size is over the limit of %s on a message",
                           nv_show_size(NV_MAX_MESSAGE_BYTES).text);
    return true;
}

static bool add_table(const loader *in, const nv_nccl_table *table, nv_error *error)
{
    nv_measured *measured = in->measured;
    const nv_nccl_row *first = &in->log->rows.items[table->first_row];
    nv_nccl_run run = in->asked;
    if (!nv_nccl_identify(in->log, table, measured->study.topology->gpu_count, &run, &measured->warnings,
                          error))
        return false;
    nv_measured_curve curve = {.log = in->log_name,
                               .collective = run.collective,
                               .gpus_per_thread = table->gpus_per_thread,
                               .root = (uint32_t)NV_MAX(first->root, 0)};
    choose_algorithm(in, table, &curve);
    if (!check_sizes(in, table, error) || !place_ranks(in, table, run.rank_count, &curve.gpus, error) ||
        !nv_curve_check(measured, &curve, error)) {
        free(curve.gpus.items);
        return nv_fail_in(error, "%s:%u", in->log_name, first->line);
    }
    warn_of_table(in, table);
    add_points(in, table, &curve);
    return true;
}

static void report_unread_rows(const loader *in)
{
    const nv_indices *lines = &in->log->unread_lines;
    if (lines->count == 0)
        return;
    in->measured->unread_rows += lines->count;
    char *list = nv_format_indices(lines->items, NV_MIN(lines->count, (uint32_t)LINES_NAMED));
    warn(in, nv_format("could not read %u row%s, on line%s %s%s", lines->count, lines->count == 1 ? "" : "s",
                       lines->count == 1 ? "" : "s", list, lines->count > LINES_NAMED ? " and later" : ""));
    free(list);
}

/* A table that cannot be repeated is a warning while another can be, and otherwise the error. */
static bool add_tables(const loader *in, nv_error *error)
{
    nv_measured *measured = in->measured;
    uint32_t points_before = measured->points.count, usable = 0;
    for (uint32_t i = 0; i < in->log->tables.count; i++) {
        const nv_nccl_table *table = &in->log->tables.items[i];
        nv_error problem;
        if (add_table(in, table, &problem)) {
            usable++;
            continue;
        }
        if (i == 0)
            *error = problem;
        measured->skipped_rows += table->row_count;
        char *warning = nv_format("left out %u row%s: %s", table->row_count, table->row_count == 1 ? "" : "s",
                                  problem.message);
        nv_strings_add(&measured->warnings, warning);
        free(warning);
    }
    report_unread_rows(in);
    if (usable > 0 && measured->points.count == points_before)
        return nv_fail(error, NV_BAD_INPUT, "%s: none of its sizes lies between -b and -e", in->log_name);
    if (measured->points.count > NV_MAX_ROWS)
        return nv_fail(error, NV_BAD_INPUT, "the logs have more than the limit of %d rows", NV_MAX_ROWS);
    return usable > 0;
}

static bool finish_options(void *study, const nv_config *config, nv_error *error)
{
    nv_measured *measured = study;
    for (uint32_t gpu = 0; gpu < measured->gpu_count; gpu++)
        NV_PUSH(measured->gpus, gpu);
    if (!nv_config_find(config, "maxbytes"))
        measured->max_bytes = UINT64_MAX;
    return nv_check_size_order(config, measured->min_bytes, measured->max_bytes, error) &&
           (measured->collectives.count <= 1 ||
            nv_config_fail(config, "collective", error, "give one collective, that of the log"));
}

const nv_option_group nv_log_operands = {
    .rows =
        (const nv_option[]){
            {"logs", NV_FIELD(texts, nv_measured, logs), .operand = true, .repeats = true, .is_input = true,
             .missing = "no \"logs\" are given; name the output of nccl-tests", .value = "LOG"},
            {0},
        },
};

const nv_option_group nv_log_options = {
    "The logged run, where the log does not say",
    (const nv_option[]){
        {"collective", NV_FIELD(collectives, nv_measured, collectives), .choices = nv_collective_names,
         .value = "NAME", .help = "its collective; tables of others are left out"},
        NV_NGPUS_ROW(nv_measured, gpu_count, "it ran on the first N GPUs"),
        {"gpus", NV_FIELD(gpus, nv_measured, gpus), .value = "LIST",
         .help = "it ran on these GPUs, such as 0-3,8-11"},
        NV_ALGO_ROW(nv_measured, algo, .value = "NAME", .help = "the NCCL_ALGO that it ran with"),
        NV_PROTO_ROW(nv_measured, proto, .value = "NAME", .help = "the NCCL_PROTO that it ran with"),
        {"minbytes", 'b', NV_FIELD(message, nv_measured, min_bytes), .value = "SIZE",
         .help = "use only the rows from this size"},
        {"maxbytes", 'e', NV_FIELD(message, nv_measured, max_bytes), .value = "SIZE",
         .help = "use only the rows up to this size"},
        {0},
    },
    .unsaved = true,
    .finish = finish_options,
};

bool nv_measured_load(nv_study *study, nv_error *error)
{
    nv_measured *measured = (nv_measured *)study;
    loader in = {.measured = measured};
    in.asked.collective =
        measured->collectives.count > 0 ? measured->collectives.items[0] : NV_COLLECTIVE_COUNT;
    in.asked.rank_count = measured->gpus.count;
    bool ok = nv_study_load(study, error) && nv_simulate_check(study->topology, &study->sim, error);
    for (uint32_t i = 0; ok && i < study->topology->warnings.count; i++)
        nv_strings_add(&measured->warnings, study->topology->warnings.items[i]);
    for (uint32_t i = 0; ok && i < measured->logs.count; i++) {
        in.log_name = measured->logs.items[i];
        nv_nccl_log *log = nv_nccl_log_read(in.log_name, error);
        in.log = log;
        ok = log && add_tables(&in, error);
        nv_nccl_log_free(log);
    }
    if (ok)
        nv_study_warn_all(study, &measured->warnings);
    return ok;
}

void nv_measured_free(nv_study *study)
{
    nv_measured *measured = (nv_measured *)study;
    for (uint32_t i = 0; i < measured->curves.count; i++)
        free(measured->curves.items[i].gpus.items);
    free(measured->curves.items);
    free(measured->points.items);
    nv_strings_free(&measured->warnings);
}

void nv_curve_describe(const nv_measured_curve *curve, nv_text *text)
{
    nv_text_add(text, "%s on %u GPUs", nv_collective_names[curve->collective], curve->gpus.count);
    if (*curve->reduction)
        nv_text_add(text, ", %s", curve->reduction);
    if (curve->root > 0)
        nv_text_add(text, ", root %u", curve->root);
    if (curve->algo != NV_ALGO_AUTO)
        nv_text_add(text, ", %s", nv_algo_names[curve->algo]);
    if (curve->proto != NV_PROTO_AUTO)
        nv_text_add(text, ", %s", nv_proto_names[curve->proto]);
}

void nv_measured_add_sources(const nv_measured *measured, cJSON *report)
{
    cJSON_AddItemToObject(report, "config", nv_study_config(&measured->study));
    cJSON_AddNumberToObject(report, "unread_rows", measured->unread_rows);
    cJSON_AddNumberToObject(report, "skipped_rows", measured->skipped_rows);
    nv_config_put(report, "warnings", nv_strings_json(&measured->warnings));
}
