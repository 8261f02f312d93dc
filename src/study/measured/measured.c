/* Turns the tables of nccl-tests logs into curves that the machine can repeat. */
#include "study/measured/measured.h"

#include "base/limits.h"
#include "base/text/file.h"
#include "base/text/suggest.h"
#include "base/units.h"
#include "collective/options.h"
#include "study/measured/link_errors.h"
#include "study/measured/nccl_log_row.h"
#include "study/measured/placement.h"
#include "study/run/options.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

enum {
    LINES_NAMED = 8,
    ALIGNMENT_BYTES = 16, /* of NCCL's widest loads and stores */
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

/* The first of `names` is "auto". */
static uint32_t logged_choice(const loader *in, const char *logged, const char *const *names,
                              const char *option)
{
    static const char *const spellings[][2] = {
        {"NVLSTree", "nvls_tree"}, {"CollnetChain", "collnet_chain"}, {"CollnetDirect", "collnet_direct"}};
    for (size_t i = 0; i < NV_COUNT(spellings); i++)
        logged = strcasecmp(logged, spellings[i][0]) == 0 ? spellings[i][1] : logged;
    for (uint32_t i = 0; names[i]; i++)
        if (strcasecmp(logged, names[i]) == 0)
            return i;
    if (*logged && !strpbrk(logged, "^,;:")) /* a list is among the curve's settings */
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
    /* The reader takes only the types and operations of nccl-tests, and "none" stays a sum. */
    (void)nv_parse_choice(row->datatype, "type", nv_datatype_names, &curve->datatype, &(nv_error){0});
    (void)nv_parse_choice(row->op, "operation", nv_op_names, &curve->op, &(nv_error){0});
}

static void free_curve(nv_measured_curve *curve)
{
    free(curve->gpus.items);
    nv_strings_free(&curve->hosts);
    nv_facts_free(&curve->facts);
}

static bool are_same(const nv_strings *some, const nv_strings *others)
{
    bool same = some->count == others->count;
    for (uint32_t i = 0; same && i < some->count; i++)
        same = strcmp(some->items[i], others->items[i]) == 0;
    return same;
}

bool nv_curves_are_alike(const nv_measured_curve *curve, const nv_measured_curve *other)
{
    return curve->collective == other->collective && curve->algo == other->algo &&
           curve->proto == other->proto && curve->root == other->root &&
           curve->graph_launches == other->graph_launches && curve->registration == other->registration &&
           strcmp(curve->reduction, other->reduction) == 0 &&
           are_same(&curve->facts.settings, &other->facts.settings) &&
           curve->gpus.count == other->gpus.count &&
           memcmp(curve->gpus.items, other->gpus.items, curve->gpus.count * sizeof *curve->gpus.items) == 0;
}

static bool is_same_run(const nv_measured_curve *curve, const nv_measured_curve *other)
{
    return curve->log == other->log && are_same(&curve->hosts, &other->hosts) &&
           nv_curves_are_alike(curve, other);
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
        measured->curves.items[measured->curves.count - 1].has_failed |= table->has_failed;
        NV_PUSH(measured->points,
                (nv_measured_point){measured->curves.count - 1, row->line, row->size_bytes, row->time_us});
    }
    if (!added)
        free_curve(curve);
}

static bool check_sizes(const loader *in, const nv_nccl_table *table, nv_error *error)
{
    for (uint32_t i = 0; i < table->row_count; i++)
        if (in->log->rows.items[table->first_row + i].size_bytes > NV_MAX_MESSAGE_BYTES)
            return nv_fail(error, NV_BAD_INPUT, "a size is over the limit of %s on a message",
                           nv_show_size(NV_MAX_MESSAGE_BYTES).text);
    return true;
}

static bool is_split(const nv_measured *measured, const nv_nccl_facts *facts)
{
    const nv_env *env = &measured->study.topology->nccl.env;
    return nv_facts_get(facts, "NCCL_TESTS_SPLIT=") || nv_facts_get(facts, "NCCL_TESTS_SPLIT_MASK=") ||
           nv_env_text(env, "NCCL_TESTS_SPLIT") || nv_env_text(env, "NCCL_TESTS_SPLIT_MASK");
}

/* The rows of a split run are those of one group, and do not show how many GPUs there are in all. So it is
 * placed first, and the size of its groups is then checked against the rows. */
static bool place_groups(const loader *in, const nv_nccl_table *table, nv_measured_curve *curve,
                         nv_error *error)
{
    uint32_t count = in->asked.rank_count;
    if (count == 0)
        count = table->listed_ranks > 0 ? table->stated_ranks : in->measured->study.topology->gpu_count;
    return nv_place_ranks(in->measured, in->log, table, count, curve, error) &&
           nv_curve_check(in->measured, curve, error);
}

static bool make_curve(const loader *in, const nv_nccl_table *table, nv_measured_curve *curve,
                       nv_error *error)
{
    nv_measured *measured = in->measured;
    const nv_nccl_row *first = &in->log->rows.items[table->first_row];
    if (!check_sizes(in, table, error) || !nv_find_split(in->log, table, &curve->facts, error) ||
        (is_split(measured, &curve->facts) && !place_groups(in, table, curve, error)))
        return nv_fail_in(error, "%s:%u", in->log_name, first->line);
    nv_nccl_run run = {in->asked.collective,
                       curve->gpus.count > 0 ? curve->rank_count : in->asked.rank_count};
    if (!nv_nccl_identify(in->log, table, measured->study.topology->gpu_count, &run, &measured->warnings,
                          error))
        return false;
    curve->collective = run.collective;
    curve->root = (uint32_t)NV_MAX(first->root, 0);
    const nv_nccl_row *last = first + table->row_count - 1;
    curve->is_unaligned = nv_collectives[run.collective].split && run.collective != NV_ALLTOALLV &&
                          last->count * nv_nccl_datatype_bytes(last->datatype) % ALIGNMENT_BYTES != 0;
    choose_algorithm(in, table, curve);
    return ((curve->gpus.count > 0 ||
             nv_place_ranks(measured, in->log, table, run.rank_count, curve, error)) &&
            nv_curve_check(measured, curve, error)) ||
           nv_fail_in(error, "%s:%u", in->log_name, first->line);
}

static bool add_table(const loader *in, const nv_nccl_table *table, nv_error *error)
{
    nv_measured_curve curve = {.log = in->log_name,
                               .facts = nv_facts_copy(&in->log->facts.items[table->facts]),
                               .graph_launches = table->graph_launches,
                               .registration = table->registration,
                               .gpus_per_thread = table->gpus_per_thread};
    if (!make_curve(in, table, &curve, error)) {
        free_curve(&curve);
        return false;
    }
    if (table->found_wrong_values)
        warn(in, nv_format("the test whose rows begin on line %u found wrong values",
                           in->log->rows.items[table->first_row].line));
    add_points(in, table, &curve);
    return true;
}

static void report_unused_variables(const loader *in)
{
    char *names = nv_strings_join(&in->log->unused_variables, ", ");
    if (*names)
        warn(in, nv_format("not modelled, and so unused: %s", names));
    free(names);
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
    nv_error first_problem = {0};
    for (uint32_t i = 0; i < in->log->tables.count; i++) {
        const nv_nccl_table *table = &in->log->tables.items[i];
        nv_error problem;
        if (add_table(in, table, &problem)) {
            usable++;
            continue;
        }
        if (i == 0)
            first_problem = problem;
        measured->skipped_rows += table->row_count;
        char *warning = nv_format("left out %u row%s: %s", table->row_count, table->row_count == 1 ? "" : "s",
                                  problem.message);
        nv_strings_add(&measured->warnings, warning);
        free(warning);
    }
    if (in->log->failure) {
        nv_strings_add_once(&measured->failures, in->log->failure);
        nv_strings_add_once(&measured->warnings, in->log->failure);
    }
    report_unread_rows(in);
    report_unused_variables(in);
    if (usable > 0 && measured->points.count == points_before)
        return nv_fail(error, NV_BAD_INPUT, "%s: none of its sizes lies between -b and -e", in->log_name);
    if (measured->points.count > NV_MAX_ROWS)
        return nv_fail(error, NV_BAD_INPUT, "the logs have more than the limit of %d rows", NV_MAX_ROWS);
    if (usable > 0 || in->log->tables.count == 0)
        return true;
    *error = first_problem;
    return false;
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
        {"counted_over", NV_FIELD(seconds, nv_measured, counted_over_s), .min = 1e-3, .max = 1e9,
         .by_default = "1h", .value = "TIME",
         .help =
             "the time in which the errors of 'nvidia-smi nvlink -e' were counted, where it gives no bytes"},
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
    nv_link_readings *readings = NV_NEW(nv_link_readings, measured->logs.count);
    double fastest_gbs = 0;
    for (uint32_t i = 0; ok && i < measured->logs.count; i++) {
        in.log_name = nv_file_name(measured->logs.items[i]);
        nv_nccl_log *log = nv_nccl_log_read(measured->logs.items[i], error);
        in.log = log;
        ok = log && add_tables(&in, error);
        if (ok) {
            readings[i] = log->readings;
            fastest_gbs = NV_MAX(fastest_gbs, log->readings.fastest_gbs);
            log->readings = (nv_link_readings){0};
        }
        nv_nccl_log_free(log);
    }
    for (uint32_t i = 0; i < measured->logs.count; i++) {
        nv_add_link_errors(measured, nv_file_name(measured->logs.items[i]), &readings[i], fastest_gbs);
        nv_link_readings_free(&readings[i]);
    }
    free(readings);
    if (ok)
        nv_study_warn_all(study, &measured->warnings);
    return ok;
}

void nv_measured_free(nv_study *study)
{
    nv_measured *measured = (nv_measured *)study;
    for (uint32_t i = 0; i < measured->curves.count; i++)
        free_curve(&measured->curves.items[i]);
    for (uint32_t i = 0; i < measured->link_errors.count; i++) {
        free(measured->link_errors.items[i].link);
        free(measured->link_errors.items[i].gpu_place);
        free(measured->link_errors.items[i].place);
    }
    free(measured->stated_gpus.items);
    free(measured->link_errors.items);
    free(measured->curves.items);
    free(measured->points.items);
    nv_strings_free(&measured->failures);
    nv_strings_free(&measured->warnings);
}

void nv_curve_describe(const nv_measured_curve *curve, nv_text *text)
{
    nv_text_add(text, "%s on ", nv_collective_names[curve->collective]);
    if (curve->rank_count < curve->gpus.count)
        nv_text_add(text, "%u groups of ", curve->gpus.count / curve->rank_count);
    nv_text_add(text, "%u GPUs", curve->rank_count);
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
