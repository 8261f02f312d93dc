/* The rows that say what `nvsim run` simulates, with the types and rules of their own. */
#include "study/run/options.h"

#include "base/limits.h"
#include "base/text/suggest.h"
#include "collective/options.h"

#include <strings.h>

#define RUN(kind, member) NV_FIELD(kind, nv_run_study, member)

/* ---- Types ---- */

static bool parse_collective(const nv_option *option, const char *text, void *field, nv_error *error)
{
    nv_indices *kinds = field;
    uint32_t kind = 0;
    if (!nv_parse_choice(text, "value", option->choices, &kind, error))
        return false;
    for (uint32_t i = 0; i < kinds->count; i++)
        if (kinds->items[i] == kind)
            return nv_fail(error, NV_BAD_INPUT, "%s is listed twice", option->choices[kind]);
    NV_PUSH(*kinds, kind);
    return true;
}

static cJSON *save_collectives(const nv_option *option, const void *field)
{
    const nv_indices *kinds = field;
    cJSON *list = cJSON_CreateArray();
    for (uint32_t i = 0; i < kinds->count; i++)
        cJSON_AddItemToArray(list, cJSON_CreateString(option->choices[kinds->items[i]]));
    return list;
}

static bool parse_size(const nv_option *option, const char *text, void *field, nv_error *error)
{
    uint64_t size_bytes = 0;
    if (!nv_parse_size(text, &size_bytes, error))
        return false;
    if (size_bytes > NV_MAX_MESSAGE_BYTES)
        return nv_fail(error, NV_BAD_INPUT, "%s is over the limit of %s on a message",
                       nv_show_rough_size((double)size_bytes).text, nv_show_size(NV_MAX_MESSAGE_BYTES).text);
    if (option->type == &nv_message_option)
        *(uint64_t *)field = size_bytes;
    else
        NV_PUSH(*(nv_sizes *)field, size_bytes);
    return true;
}

static cJSON *save_sizes(const nv_option *option, const void *field)
{
    if (option->type == &nv_message_option)
        return cJSON_CreateNumber((double)*(const uint64_t *)field);
    const nv_sizes *sizes = field;
    cJSON *list = cJSON_CreateArray();
    for (uint32_t i = 0; i < sizes->count; i++)
        cJSON_AddItemToArray(list, cJSON_CreateNumber((double)sizes->items[i]));
    return list;
}

static bool parse_gpus(const nv_option *option, const char *text, void *field, nv_error *error)
{
    (void)option;
    return strcasecmp(text, "all") == 0 || nv_parse_indices(text, NV_MAX_GPU_NUMBER, field, error);
}

static cJSON *save_gpus(const nv_option *option, const void *field)
{
    (void)option;
    const nv_indices *gpus = field;
    return nv_owned_string_json(gpus->count > 0 ? nv_format_indices(gpus->items, gpus->count)
                                                : nv_strdup("all"));
}

/* nccl-tests takes a count of checks; ours are exact, so one is as good as many. */
static bool parse_data_check(const nv_option *option, const char *text, void *field, nv_error *error)
{
    (void)option;
    uint64_t count = 0;
    bool on = false;
    if (strcasecmp(text, "auto") == 0)
        return true;
    if (!nv_parse_count(text, 0, UINT32_MAX, &count, &(nv_error){0}) && !nv_parse_flag(text, &on, error))
        return nv_fail(error, NV_BAD_INPUT, "expected 0 (off), 1 (on) or auto");
    *(nv_data_check *)field = on || count > 0 ? NV_CHECK_ON : NV_CHECK_OFF;
    return true;
}

static cJSON *save_data_check(const nv_option *option, const void *field)
{
    (void)option;
    nv_data_check check = *(const nv_data_check *)field;
    return check == NV_CHECK_AUTO ? cJSON_CreateString("auto") : cJSON_CreateBool(check == NV_CHECK_ON);
}

static void release_indices(void *field)
{
    free(((nv_indices *)field)->items);
}

static void release_sizes(void *field)
{
    free(((nv_sizes *)field)->items);
}

const nv_option_type nv_collectives_option = {"list",           sizeof(nv_indices), NV_TAKES_EACH_ITEM,
                                              parse_collective, save_collectives,   release_indices};
const nv_option_type nv_gpus_option = {"list",     sizeof(nv_indices), NV_TAKES_LIST,
                                       parse_gpus, save_gpus,          release_indices};
const nv_option_type nv_message_option = {"size",     sizeof(uint64_t), NV_TAKES_ONE,
                                          parse_size, save_sizes,       NULL};
static const nv_option_type nv_messages_option = {"list",     sizeof(nv_sizes), NV_TAKES_EACH_ITEM,
                                                  parse_size, save_sizes,       release_sizes};
static const nv_option_type nv_data_check_option = {"text",           sizeof(nv_data_check), NV_TAKES_ONE,
                                                    parse_data_check, save_data_check,       NULL};

/* ---- Sizes and GPUs, which several options can give ---- */

bool nv_check_size_order(const nv_config *config, uint64_t min_bytes, uint64_t max_bytes, nv_error *error)
{
    return min_bytes <= max_bytes ||
           nv_config_fail(config, "minbytes", error, "the first size (-b %s) is above the last (-e %s)",
                          nv_show_size(min_bytes).text, nv_show_size(max_bytes).text);
}

static bool check_row_count(const nv_run_config *run, const nv_config *config, const char *key,
                            nv_error *error)
{
    return (uint64_t)run->sizes_bytes.count * run->collectives.count <= NV_MAX_ROWS ||
           nv_config_fail(config, key, error, "that makes more than the limit of %d rows; take fewer sizes",
                          NV_MAX_ROWS);
}

static bool expand_size_range(nv_run_study *self, const nv_config *config, nv_error *error)
{
    bool linear = nv_config_find(config, "stepbytes") != NULL;
    const char *step_key = linear ? "stepbytes" : "stepfactor";
    uint32_t factor = linear && !nv_config_find(config, "stepfactor") ? 1 : self->step_factor;
    if (!nv_config_find(config, "maxbytes"))
        self->max_bytes = NV_MAX(self->max_bytes, self->min_bytes);
    if (!nv_config_find(config, "minbytes"))
        self->min_bytes = NV_MIN(self->max_bytes, self->min_bytes);
    if (!nv_check_size_order(config, self->min_bytes, self->max_bytes, error))
        return false;
    if (factor > 1) /* as in nccl-tests */
        self->step_bytes = 0;
    if (factor == 1 && self->step_bytes == 0 && self->min_bytes < self->max_bytes)
        return nv_config_fail(config, step_key, error,
                              "the size would never grow; give -f 2 or more, or -i with a step above 0");

    for (uint64_t size = self->min_bytes; size <= self->max_bytes;
         size = NV_MAX(size * factor + self->step_bytes, size + 1)) {
        NV_PUSH(self->config.sizes_bytes, size);
        if (!check_row_count(&self->config, config, step_key, error))
            return false;
    }
    return true;
}

static bool list_sizes_and_gpus(void *options, const nv_config *config, nv_error *error)
{
    nv_run_study *self = options;
    uint64_t gpu_count = (uint64_t)self->thread_count * NV_MAX(self->gpu_count, self->thread_count > 1);
    if (self->thread_count > 1 && (self->config.gpus.count > 0 || gpu_count > NV_MAX_GPUS))
        return nv_config_fail(config, "nthreads", error,
                              "it multiplies the GPUs of -g, up to %d in all, and cannot be used with --gpus",
                              NV_MAX_GPUS);
    for (uint32_t gpu = 0; gpu < gpu_count; gpu++)
        NV_PUSH(self->config.gpus, gpu);
    return nv_config_find(config, "sizes") ? check_row_count(&self->config, config, "sizes", error)
                                           : expand_size_range(self, config, error);
}

/* ---- Options that only some collectives have ---- */

/* Defines an nv_option.applies that holds if `test` does for the `kind` of any of the run's collectives. */
#define NEEDS(function, test, names)                                                                         \
    static bool function(const void *self, const nv_config *config, const char *key, nv_error *error)        \
    {                                                                                                        \
        (void)config;                                                                                        \
        const nv_indices *kinds = &((const nv_run_study *)self)->config.collectives;                         \
        for (uint32_t i = 0; i < kinds->count; i++) {                                                        \
            uint32_t kind = kinds->items[i];                                                                 \
            if (test)                                                                                        \
                return true;                                                                                 \
        }                                                                                                    \
        return nv_fail(error, NV_BAD_INPUT, "--%s has no effect on these collectives; add --collective %s",  \
                       key, names);                                                                          \
    }
NEEDS(needs_p2p, kind == NV_P2P, "p2p")
NEEDS(needs_alltoall, kind == NV_ALLTOALL, "alltoall")

/* ---- Rows ---- */

const nv_option_group nv_traffic_options = {
    .title = "Traffic",
    .rows =
        (const nv_option[]){
            {"collective", RUN(collectives, config.collectives), .choices = nv_collective_names,
             .by_default = "all_reduce,alltoall", .saved = NV_SAVED_ALWAYS, .repeats = true, .value = "LIST",
             .help = "any of all_reduce, alltoall, all_gather, reduce_scatter, broadcast, reduce, sendrecv, "
                     "gather, scatter, hypercube, alltoallv and p2p"},
            {"sizes", RUN(messages, config.sizes_bytes), .repeats = true,
             .excludes = (const char *const[]){"minbytes", "maxbytes", "stepfactor", "stepbytes", NULL},
             .value = "LIST", .help = "these sizes, one row each, such as 1M,64M,1G, in place of -b and -e"},
            {"gpus", RUN(gpus, config.gpus), .by_default = "all", .saved = NV_SAVED_ALWAYS, .value = "LIST",
             .help = "these GPUs, such as 0-3,6, numbered across nodes"},
            NV_ALGO_ROW(nv_run_study, config.algo, .by_default = "auto", .saved = NV_SAVED_ALWAYS,
                        .value = "NAME", .help = "NCCL's algorithm"),
            {"algo_file", RUN(text, config.algo_file), .is_input = true, .value = "FILE",
             .help = "your own algorithm, in MSCCL XML; it sets the collective and the number of GPUs"},
            NV_PROTO_ROW(nv_run_study, config.proto, .by_default = "auto", .saved = NV_SAVED_ALWAYS,
                         .value = "NAME", .help = "NCCL's protocol"),
            {0},
        },
};

const nv_option_group nv_nccl_tests_options = {
    "As in nccl-tests (K, M and G are binary)",
    (const nv_option[]){
        {"minbytes", 'b', RUN(message, min_bytes), .by_default = "8", .saved = NV_SAVED_NEVER,
         .value = "SIZE", .help = "the first size"},
        {"maxbytes", 'e', RUN(message, max_bytes), .by_default = "8G", .saved = NV_SAVED_NEVER,
         .value = "SIZE", .help = "the last size"},
        {"stepfactor", 'f', RUN(count, step_factor), .min = 1, .max = 1 << 20, .by_default = "2",
         .saved = NV_SAVED_NEVER, .value = "N", .help = "multiply the size by this"},
        {"stepbytes", 'i', RUN(message, step_bytes), .saved = NV_SAVED_NEVER, .value = "SIZE",
         .help = "add this to the size instead"},
        NV_NGPUS_ROW(nv_run_study, gpu_count, "the first N GPUs"),
        {"root", 'r', RUN(count, config.root), .max = NV_MAX_GPU_NUMBER, .by_default = "0", .value = "RANK",
         .help = "the root of broadcast, reduce, gather and scatter"},
        {"datatype", 'd', RUN(choice, config.datatype), .choices = nv_datatype_names, .by_default = "float",
         .value = "TYPE", .help = "the type of an element"},
        {"op", 'o', RUN(choice, config.op), .choices = nv_op_names, .by_default = "sum", .value = "OP",
         .help = "the reduction (for a file, use --output)",
         .hint = "-o is the reduction, as in nccl-tests; a file is --output"},
        {"iters", 'n', RUN(count, config.iterations), .min = 1, .max = UINT32_MAX, .by_default = "1",
         .value = "N", .help = "run N in a row and give their mean time"},
        {"check", 'c', RUN(data_check, study.sim.check), .value = "0|1",
         .help = "check the data that each rank ends with (default: where that is cheap)"},
        {"nthreads", 't', RUN(count, thread_count), .min = 1, .max = NV_MAX_GPUS, .by_default = "1",
         .saved = NV_SAVED_NEVER, .value = "N", .help = "N threads, each with the GPUs of -g, or with one"},
        {"cudagraph", 'G', RUN(count, config.graph_launches), .max = UINT32_MAX, .by_default = "0",
         .value = "N", .help = "above 0, launch from a CUDA graph"},
        {"local_register", 'R', RUN(count, config.registration), .max = NV_BUFFERS_SYMMETRIC,
         .by_default = "0", .value = "0|1|2", .help = "plain, registered or symmetric buffers"},
        {0},
    },
    .finish = list_sizes_and_gpus,
};

const nv_option_group nv_exchange_options = {
    .title = "Copies and uneven exchanges",
    .rows =
        (const nv_option[]){
            {"from", RUN(text, config.from), .applies = needs_p2p, .value = "DEVICE",
             .help = "p2p: the GPU, host memory or storage that holds the data"},
            {"to", RUN(text, config.to), .applies = needs_p2p, .value = "DEVICE",
             .help = "p2p: where it goes (default: the first two GPUs listed)"},
            {"read", RUN(flag, config.read), .applies = needs_p2p,
             .help = "p2p: the destination pulls the data, where by default the source pushes it"},
            {"matrix", RUN(text, config.matrix), .is_input = true, .applies = needs_alltoall, .value = "FILE",
             .help = "alltoall: weights, a row per sender and a column per receiver"},
            NV_SKEW_ROW(nv_run_study, config.skew, .excludes = (const char *const[]){"matrix", NULL},
                        .applies = needs_alltoall, .value = "X",
                        .help = "alltoall: rank r receives in proportion to 1 / (r + 1)^X"),
            {0},
        },
};
