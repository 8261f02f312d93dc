#include "study/run/run.h"

#include "base/units.h"

#include <strings.h>

#define DEFAULT_MIN_BYTES UINT64_C(8)
#define DEFAULT_MAX_BYTES (UINT64_C(8) << 30)
#define MAX_SKEW 16.0

enum {
    MAX_GPU_NUMBER = 1 << 20,
    MAX_ITERATIONS = 1000
};

enum {
    FLOAT,
    DOUBLE,
    HALF,
    BFLOAT16,
    INT32,
    UINT32,
    INT64,
    UINT64,
    INT8,
    UINT8
};

enum {
    SUM,
    MIN,
    MAX
};

const char *const nv_datatype_names[] = {"float", "double", "half", "bfloat16", "int32", "uint32",
                                         "int64", "uint64", "int8", "uint8",    NULL};
const char *const nv_op_names[] = {"sum", "min", "max", "prod", "avg", NULL};

const char *const nv_run_keys[] = {"topology",   "set",       "collective", "sizes", "minbytes", "maxbytes",
                                   "stepfactor", "stepbytes", "ngpus",      "gpus",  "algo",     "proto",
                                   "root",       "datatype",  "op",         "iters", "check",    "from",
                                   "to",         "read",      "matrix",     "skew",  "fidelity", "fault",
                                   "faults",     "seed",      "jobs",       NULL};

uint32_t nv_datatype_bytes(uint32_t datatype)
{
    static const uint32_t bytes[] = {[FLOAT] = 4,  [DOUBLE] = 8, [HALF] = 2,   [BFLOAT16] = 2, [INT32] = 4,
                                     [UINT32] = 4, [INT64] = 8,  [UINT64] = 8, [INT8] = 1,     [UINT8] = 1};
    return bytes[datatype];
}

bool nv_switch_can_reduce(uint32_t datatype, uint32_t op)
{
    if (datatype == FLOAT || datatype == DOUBLE)
        return op == SUM;
    return datatype != INT8 && datatype != UINT8 && (op == SUM || op == MIN || op == MAX);
}

bool nv_collective_reduces(nv_collective_kind kind)
{
    return kind == NV_ALL_REDUCE || kind == NV_REDUCE_SCATTER || kind == NV_REDUCE;
}

bool nv_collective_has_root(nv_collective_kind kind)
{
    return kind == NV_BROADCAST || kind == NV_REDUCE;
}

nv_run_config nv_run_config_default(void)
{
    return (nv_run_config){.iterations = 1, .sim.seed = 1};
}

static bool not_both(const nv_config *config, const char *key, const char *other, nv_error *error)
{
    if (nv_config_find(config, key) && nv_config_find(config, other))
        return nv_config_fail(config, key, error, "cannot be used with --%s; give one or the other", other);
    return true;
}

static bool read_collectives(const nv_config *config, nv_run_config *run, nv_error *error)
{
    nv_indices kinds = {0};
    bool ok = nv_config_choices(config, "collective", nv_collective_names, &kinds, error);
    if (kinds.count == 0) {
        NV_PUSH(kinds, NV_ALL_REDUCE);
        NV_PUSH(kinds, NV_ALLTOALL);
    }
    uint32_t seen = 0;
    for (uint32_t i = 0; ok && i < kinds.count; i++) {
        uint32_t kind = kinds.items[i];
        if (seen & 1U << kind)
            ok = nv_config_fail(config, "collective", error, "%s is listed twice", nv_collective_names[kind]);
        seen |= 1U << kind;
        NV_PUSH(run->collectives, (nv_collective_kind)kind);
    }
    free(kinds.items);
    return ok;
}

static bool check_size(const nv_config *config, const char *key, uint64_t size_bytes, nv_error *error)
{
    if (size_bytes <= NV_RUN_MAX_SIZE_BYTES)
        return true;
    return nv_config_fail(config, key, error, "%s is over the limit of %s on a message",
                          nv_show_rough_size((double)size_bytes).text,
                          nv_show_size(NV_RUN_MAX_SIZE_BYTES).text);
}

static bool add_size(const nv_config *config, const char *key, uint64_t size_bytes, nv_run_config *run,
                     nv_error *error)
{
    NV_PUSH(run->sizes_bytes, size_bytes);
    if (run->sizes_bytes.count * run->collectives.count > NV_RUN_MAX_ROWS)
        return nv_config_fail(config, key, error,
                              "that makes more than the limit of %d rows; take fewer sizes", NV_RUN_MAX_ROWS);
    return check_size(config, key, size_bytes, error);
}

static bool read_listed_sizes(const nv_config *config, nv_run_config *run, nv_error *error)
{
    nv_strings items = {0};
    bool ok = not_both(config, "sizes", "minbytes", error) && not_both(config, "sizes", "maxbytes", error) &&
              not_both(config, "sizes", "stepfactor", error) &&
              not_both(config, "sizes", "stepbytes", error) && nv_config_list(config, "sizes", &items, error);
    for (uint32_t i = 0; ok && i < items.count; i++) {
        uint64_t size_bytes = 0;
        ok = (nv_parse_size(items.items[i], &size_bytes, error) ||
              nv_config_fail_in(config, "sizes", error)) &&
             add_size(config, "sizes", size_bytes, run, error);
    }
    nv_strings_free(&items);
    return ok;
}

static bool read_size_bounds(const nv_config *config, uint64_t *min_bytes, uint64_t *max_bytes,
                             nv_error *error)
{
    *min_bytes = DEFAULT_MIN_BYTES;
    *max_bytes = DEFAULT_MAX_BYTES;
    if (!nv_config_size(config, "minbytes", min_bytes, error) ||
        !nv_config_size(config, "maxbytes", max_bytes, error) ||
        !check_size(config, "minbytes", *min_bytes, error) ||
        !check_size(config, "maxbytes", *max_bytes, error))
        return false;
    if (!nv_config_find(config, "maxbytes"))
        *max_bytes = NV_MAX(*max_bytes, *min_bytes);
    if (!nv_config_find(config, "minbytes"))
        *min_bytes = NV_MIN(*max_bytes, *min_bytes);
    if (*min_bytes > *max_bytes)
        return nv_config_fail(config, "minbytes", error, "the first size (-b %s) is above the last (-e %s)",
                              nv_show_size(*min_bytes).text, nv_show_size(*max_bytes).text);
    return true;
}

static bool read_size_range(const nv_config *config, nv_run_config *run, nv_error *error)
{
    bool linear = nv_config_find(config, "stepbytes") != NULL;
    const char *step_key = linear ? "stepbytes" : "stepfactor";
    uint64_t min_bytes = 0;
    uint64_t max_bytes = 0;
    uint64_t step_bytes = 0;
    uint32_t factor = linear ? 1 : 2;
    if (!read_size_bounds(config, &min_bytes, &max_bytes, error) ||
        !nv_config_size(config, "stepbytes", &step_bytes, error) ||
        !check_size(config, "stepbytes", step_bytes, error) ||
        !nv_config_count(config, "stepfactor", 1, 1 << 20, &factor, error) ||
        (factor > 1 && !not_both(config, "stepbytes", "stepfactor", error)))
        return false;
    if (factor == 1 && step_bytes == 0 && min_bytes < max_bytes)
        return nv_config_fail(config, step_key, error,
                              "the size would never grow; give -f 2 or more, or -i with a step above 0");

    for (uint64_t size = min_bytes; size <= max_bytes; size = NV_MAX(size * factor + step_bytes, size + 1))
        if (!add_size(config, step_key, size, run, error))
            return false;
    return true;
}

static bool read_gpus(const nv_config *config, nv_run_config *run, nv_error *error)
{
    uint32_t first_count = 0;
    if (!not_both(config, "ngpus", "gpus", error))
        return false;
    if (!nv_config_count(config, "ngpus", 1, MAX_GPU_NUMBER, &first_count, error))
        return nv_fail(error, NV_BAD_INPUT, "%s (-g takes a count, and --gpus a list)", error->message);
    for (uint32_t gpu = 0; gpu < first_count; gpu++)
        NV_PUSH(run->gpus, gpu);

    nv_strings parts = {0};
    nv_text list = {0};
    bool ok = nv_config_list(config, "gpus", &parts, error);
    for (uint32_t i = 0; i < parts.count; i++)
        nv_text_add(&list, "%s%s", i > 0 ? "," : "", parts.items[i]);
    if (ok && list.chars && strcasecmp(list.chars, "all") != 0)
        ok = nv_parse_indices(list.chars, MAX_GPU_NUMBER, &run->gpus, error) ||
             nv_config_fail_in(config, "gpus", error);
    nv_text_free(&list);
    nv_strings_free(&parts);
    return ok;
}

/* nccl-tests takes a count of checks; ours are exact, so one is as good as many. */
static bool read_data_check(const nv_config *config, nv_data_check *check, nv_error *error)
{
    const cJSON *value = nv_config_find(config, "check");
    if (!value || (cJSON_IsString(value) && strcasecmp(value->valuestring, "auto") == 0))
        return true;
    uint32_t count = 0;
    bool on = false;
    if (!nv_config_count(config, "check", 0, UINT32_MAX, &count, error) &&
        !nv_config_flag(config, "check", &on, error))
        return nv_config_fail(config, "check", error, "expected 0 (off), 1 (on) or auto");
    *check = on || count > 0 ? NV_CHECK_ON : NV_CHECK_OFF;
    return true;
}

static bool read_owned_text(const nv_config *config, const char *key, char **copy, nv_error *error)
{
    const char *text = NULL;
    if (!nv_config_text(config, key, &text, error))
        return false;
    *copy = text ? nv_strdup(text) : NULL;
    return true;
}

static bool read_op(const nv_config *config, uint32_t *op, nv_error *error)
{
    return nv_config_choice(config, "op", nv_op_names, op, error) ||
           nv_fail(error, NV_BAD_INPUT, "%s (-o is the reduction, as in nccl-tests; a file is --output)",
                   error->message);
}

static bool read_operation(const nv_config *config, nv_run_config *run, nv_error *error)
{
    uint32_t algo = NV_ALGO_AUTO;
    uint32_t proto = NV_PROTO_AUTO;
    bool ok =
        nv_config_choice(config, "algo", nv_algo_names, &algo, error) &&
        nv_config_choice(config, "proto", nv_proto_names, &proto, error) &&
        nv_config_choice(config, "datatype", nv_datatype_names, &run->datatype, error) &&
        read_op(config, &run->op, error) &&
        nv_config_count(config, "root", 0, MAX_GPU_NUMBER, &run->root, error) &&
        nv_config_count(config, "iters", 1, MAX_ITERATIONS, &run->iterations, error) &&
        read_owned_text(config, "from", &run->from, error) &&
        read_owned_text(config, "to", &run->to, error) && nv_config_flag(config, "read", &run->read, error) &&
        not_both(config, "skew", "matrix", error) && read_owned_text(config, "matrix", &run->matrix, error) &&
        nv_config_number(config, "skew", 0, MAX_SKEW, &run->skew, error);
    run->algo = (nv_algo)algo;
    run->proto = (nv_proto)proto;
    return ok;
}

bool nv_run_config_read(const nv_config *config, nv_run_config *run, nv_error *error)
{
    *run = nv_run_config_default();
    const char *source = NULL;
    if (!nv_config_source(config, &source, error))
        return false;
    run->topology = nv_strdup(source);
    return nv_config_all(config, "set", &run->settings, error) && read_collectives(config, run, error) &&
           (nv_config_find(config, "sizes") ? read_listed_sizes : read_size_range)(config, run, error) &&
           read_gpus(config, run, error) && read_operation(config, run, error) &&
           nv_sim_options_read(config, &run->sim, error) && read_data_check(config, &run->sim.check, error);
}

/* Options that few runs use are recorded only where they were used. */
static void write_rare_options(const nv_run_config *run, cJSON *config)
{
    if (run->root != 0)
        cJSON_AddNumberToObject(config, "root", run->root);
    if (run->datatype != FLOAT)
        cJSON_AddStringToObject(config, "datatype", nv_datatype_names[run->datatype]);
    if (run->op != SUM)
        cJSON_AddStringToObject(config, "op", nv_op_names[run->op]);
    if (run->iterations != 1)
        cJSON_AddNumberToObject(config, "iters", run->iterations);
    if (run->sim.check != NV_CHECK_AUTO)
        cJSON_AddBoolToObject(config, "check", run->sim.check == NV_CHECK_ON);
    if (run->from)
        cJSON_AddStringToObject(config, "from", run->from);
    if (run->to)
        cJSON_AddStringToObject(config, "to", run->to);
    if (run->read)
        cJSON_AddTrueToObject(config, "read");
    if (run->matrix)
        cJSON_AddStringToObject(config, "matrix", run->matrix);
    if (run->skew != 0)
        cJSON_AddNumberToObject(config, "skew", run->skew);
}

cJSON *nv_run_config_json(const nv_run_config *run)
{
    cJSON *config = cJSON_CreateObject();
    if (run->topology)
        cJSON_AddStringToObject(config, "topology", run->topology);
    nv_config_add_strings(config, "set", &run->settings);

    cJSON *collectives = cJSON_AddArrayToObject(config, "collective");
    for (uint32_t i = 0; i < run->collectives.count; i++)
        cJSON_AddItemToArray(collectives, cJSON_CreateString(nv_collective_names[run->collectives.items[i]]));
    cJSON *sizes = cJSON_AddArrayToObject(config, "sizes");
    for (uint32_t i = 0; i < run->sizes_bytes.count; i++)
        cJSON_AddItemToArray(sizes, cJSON_CreateNumber((double)run->sizes_bytes.items[i]));

    char *gpus = run->gpus.count > 0 ? nv_format_indices(run->gpus.items, run->gpus.count) : nv_strdup("all");
    cJSON_AddStringToObject(config, "gpus", gpus);
    free(gpus);
    cJSON_AddStringToObject(config, "algo", nv_algo_names[run->algo]);
    cJSON_AddStringToObject(config, "proto", nv_proto_names[run->proto]);
    write_rare_options(run, config);
    nv_sim_options_write(&run->sim, config);
    return config;
}

void nv_run_config_free(nv_run_config *run)
{
    free(run->topology);
    nv_strings_free(&run->settings);
    free(run->collectives.items);
    free(run->sizes_bytes.items);
    free(run->gpus.items);
    free(run->from);
    free(run->to);
    free(run->matrix);
    nv_strings_free(&run->sim.faults);
    *run = nv_run_config_default();
}
