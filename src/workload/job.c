/* Reads and checks a job file, with the settings that override it. */
#include "workload/job.h"

#include "base/text/file.h"
#include "base/text/suggest.h"
#include "base/units.h"
#include "workload/operations.h"
#include "workload/training/complete.h"
#include "workload/training/config.h"

#include <string.h>

static const char *const dtype_names[] = {"fp8", "fp16", "bf16", "fp32", NULL};
static const char *const axis_names[] = {"tensor", "context", "expert", "data", "pipeline", NULL};
static const char *const checkpoint_target_names[] = {"nvme", "storage", "none", NULL};
static const char *const sharding_names[] = {"none", "optimizer", "full", NULL};
static const char *const recompute_names[] = {"none", "full", "selective", NULL};
static const char *const dispatch_names[] = {"expert", "node", NULL};
const char *const nv_serving_phase_names[] = {"prefill", "decode", NULL};

#define FIELD(name, type, field, min, max, choices)                                                          \
    {                                                                                                        \
        name, type, offsetof(nv_job, field), min, max, NULL, choices                                         \
    }
#define COUNT(name, field, min, max) FIELD(name, NV_PARAM_COUNT, field, min, max, NULL)
#define NUMBER(name, field, min, max) FIELD(name, NV_PARAM_NUMBER, field, min, max, NULL)
#define BYTES(name, field, min, max) FIELD(name, NV_PARAM_BYTES, field, min, max, NULL)
#define FLAG(name, field) FIELD(name, NV_PARAM_FLAG, field, 0, 1, NULL)
#define CHOICE(name, field, names) FIELD(name, NV_PARAM_CHOICE, field, 0, 0, names)

/* Every field of a model job but those of `other_paths`. */
static const nv_param fields[] = {
    COUNT("model.layers", model.layers, 1, NV_MAX_MODEL_LAYERS),
    COUNT("model.hidden", model.hidden, 1, NV_MAX_MODEL_WIDTH),
    COUNT("model.ffn_hidden", model.ffn_hidden, 1, 4 * NV_MAX_MODEL_WIDTH),
    FLAG("model.gated_ffn", model.gated_ffn),
    COUNT("model.heads", model.heads, 1, NV_MAX_MODEL_WIDTH),
    COUNT("model.kv_heads", model.kv_heads, 1, NV_MAX_MODEL_WIDTH),
    COUNT("model.head_size", model.head_size, 1, NV_MAX_MODEL_WIDTH),
    COUNT("model.value_head_size", model.value_head_size, 1, NV_MAX_MODEL_WIDTH),
    COUNT("model.query_rank", model.query_rank, 0, NV_MAX_MODEL_WIDTH),
    COUNT("model.kv_rank", model.kv_rank, 0, NV_MAX_MODEL_WIDTH),
    COUNT("model.rope_size", model.rope_size, 0, NV_MAX_MODEL_WIDTH),
    COUNT("model.vocabulary", model.vocabulary, 0, NV_MAX_MODEL_TOKENS),
    FLAG("model.tied_embeddings", model.tied_embeddings),
    COUNT("model.sequence", model.sequence, 1, NV_MAX_MODEL_TOKENS),
    COUNT("model.batch", model.batch, 1, 1 << 24),
    COUNT("model.micro_batch", layout.micro_batch, 1, 1 << 16),
    COUNT("model.experts", model.experts, 1, NV_MAX_MODEL_EXPERTS),
    COUNT("model.experts_per_token", model.experts_per_token, 1, NV_MAX_MODEL_EXPERTS),
    COUNT("model.shared_experts", model.shared_experts, 0, NV_MAX_MODEL_EXPERTS),
    COUNT("model.expert_groups", model.expert_groups, 1, NV_MAX_MODEL_EXPERTS),
    COUNT("model.groups_per_token", model.groups_per_token, 1, NV_MAX_MODEL_EXPERTS),
    COUNT("model.dense_layers", model.dense_layers, 0, NV_MAX_MODEL_LAYERS),
    COUNT("model.dense_ffn_hidden", model.dense_ffn_hidden, 1, 4 * NV_MAX_MODEL_WIDTH),
    NUMBER("model.expert_skew", model.expert_skew, 0, NV_MAX_SKEW),
    CHOICE("model.dtype", model.dtype, dtype_names),
    CHOICE("model.gradient_dtype", model.gradient_dtype, dtype_names),
    COUNT("parallel.tensor", layout.tensor, 1, 1 << 16),
    COUNT("parallel.pipeline", layout.pipeline, 1, 1024),
    COUNT("parallel.data", layout.data, 0, 1 << 20),
    COUNT("parallel.expert", layout.expert, 1, NV_MAX_MODEL_EXPERTS),
    COUNT("parallel.context", layout.context, 1, 1 << 16),
    COUNT("parallel.virtual_stages", layout.virtual_stages, 1, 1024),
    FLAG("parallel.sequence_parallel", sequence_parallel),
    CHOICE("parallel.sharding", sharding, sharding_names),
    CHOICE("parallel.dispatch", dispatch, dispatch_names),
    FLAG("parallel.overlap_tensor", overlap_tensor),
    FLAG("parallel.overlap_expert", overlap_expert),
    FLAG("parallel.overlap_gradients", overlap_gradients),
    FLAG("parallel.overlap_weights", overlap_weights),
    BYTES("parallel.bucket_size", layout.bucket_bytes, 1024, 0x1p40),
    CHOICE("parallel.algo", algo, nv_algo_names),
    CHOICE("parallel.proto", proto, nv_proto_names),
    NUMBER("compute.sustained_tflops", sustained_tflops, 1e-3, 1e9),
    NUMBER("compute.peak_tflops", peak_tflops, 1e-3, 1e9),
    CHOICE("compute.recompute", recompute, recompute_names),
    COUNT("placement.gpus_per_domain", gpus_per_domain, 1, 1 << 20),
    CHOICE("serving.phase", model.phase, nv_serving_phase_names),
    CHOICE("checkpoint.to", checkpoint.target, checkpoint_target_names),
    BYTES("checkpoint.size", checkpoint.size_bytes, 1, 0x1p53),
    FLAG("checkpoint.overlap", checkpoint.overlap),
};

static const char *const other_paths[] = {"model.config", "parallel.shard_optimizer", "placement.order",
                                          "placement.gpus", "serving.cache_to"};

static const char *const model_keys[] = {"format",  "version",    "name",       "description",
                                         "model",   "parallel",   "placement",  "compute",
                                         "serving", "checkpoint", "operations", NULL};
static const char *const list_keys[] = {"format", "version", "name", "description", "operations", NULL};

typedef struct {
    const nv_topology *topology;
    nv_job *job;
    nv_interner given; /* the paths that have a value */
} job_reader;

/* The axes named come first, and the others keep their usual order. */
static bool read_order(const char *text, nv_job *job, nv_error *error)
{
    char *words = nv_strdup(text), *rest = NULL;
    bool named[NV_AXIS_COUNT] = {false}, ok = true;
    uint32_t count = 0, axis = 0;
    for (char *word = strtok_r(words, ", ", &rest); ok && word; word = strtok_r(NULL, ", ", &rest)) {
        ok = nv_parse_choice(word, "axis", axis_names, &axis, error) &&
             (!named[axis] || nv_fail(error, NV_BAD_INPUT, "'%s' appears twice; name each axis once", word));
        if (ok) {
            named[axis] = true;
            job->order[count++] = (nv_job_axis)axis;
        }
    }
    for (axis = 0; axis < NV_AXIS_COUNT; axis++)
        if (!named[axis])
            job->order[count++] = (nv_job_axis)axis;
    free(words);
    return ok;
}

/* Suggests among the keys of the same section, if there is such a section. */
static bool fail_unknown_path(const char *path, nv_error *error)
{
    const char *names[NV_COUNT(fields) + NV_COUNT(other_paths) + 1] = {NULL};
    const char *siblings[NV_COUNT(names)] = {NULL};
    size_t prefix = strcspn(path, ".") + 1, count = 0;
    for (size_t i = 0; i + 1 < NV_COUNT(names); i++)
        names[i] = i < NV_COUNT(fields) ? fields[i].name : other_paths[i - NV_COUNT(fields)];
    for (size_t i = 0; names[i]; i++)
        if (strncmp(names[i], path, prefix) == 0)
            siblings[count++] = names[i] + prefix;
    return count > 0 ? nv_fail_unknown(error, "key", path + prefix, siblings)
                     : nv_fail_unknown(error, "job setting", path, names);
}

static bool set_field(job_reader *reader, const char *path, const char *text, nv_error *error)
{
    nv_intern(&reader->given, path, strlen(path));
    if (strcmp(path, "placement.order") == 0)
        return read_order(text, reader->job, error);
    if (strcmp(path, "placement.gpus") == 0)
        return nv_job_parse_gpus(text, reader->topology, &reader->job->gpus, error);
    if (strcmp(path, "serving.cache_to") == 0)
        return nv_job_parse_gpus(text, reader->topology, &reader->job->cache_gpus, error);
    if (strcmp(path, "model.config") == 0) /* read before all the rest, which overrides it */
        return true;
    bool on = false;
    if (strcmp(path, "parallel.shard_optimizer") == 0) {
        bool ok = nv_parse_flag(text, &on, error);
        reader->job->sharding = on ? NV_SHARD_OPTIMIZER : NV_SHARD_NONE;
        return ok;
    }
    if (strcmp(path, "compute.recompute") == 0 && nv_parse_flag(text, &on, &(nv_error){0}))
        text = on ? "full" : "none";
    if (strcmp(path, "parallel.bucket_size") == 0 && strcmp(text, "auto") == 0) {
        reader->job->layout.bucket_bytes = 0;
        return true;
    }
    if (strcmp(path, "parallel.data") == 0 && strcmp(text, "auto") == 0)
        text = "0";
    for (size_t i = 0; i < NV_COUNT(fields); i++)
        if (strcmp(fields[i].name, path) == 0)
            return nv_param_parse(&fields[i], text, reader->job, error);
    return fail_unknown_path(path, error);
}

static bool read_section(job_reader *reader, const nv_json *section, nv_error *error)
{
    if (!nv_json_expect(section, NV_JSON_OBJECT, error))
        return false;
    NV_JSON_EACH (member, section) {
        if (nv_json_is_remark(member))
            continue;
        const char *scalar = NULL;
        nv_text list = {0};
        char *path = nv_format("%s.%s", section->key, member->key);
        bool takes_lists = strcmp(section->key, "placement") == 0 || strcmp(section->key, "serving") == 0;
        bool ok =
            takes_lists ? nv_job_join_list(member, &list, error) : nv_json_scalar(member, &scalar, error);
        ok = ok && (set_field(reader, path, scalar ? scalar : nv_text_get(&list), error) ||
                    nv_json_fail_in(member, error));
        nv_text_free(&list);
        free(path);
        if (!ok)
            return false;
    }
    return true;
}

static bool apply_setting(job_reader *reader, const char *setting, nv_error *error)
{
    char *path = nv_strdup(setting + strlen(NV_JOB_SETTING_PREFIX));
    char *equals = strchr(path, '=');
    if (equals)
        *equals = '\0';
    bool ok = equals ? set_field(reader, path, equals + 1, error)
                     : nv_fail(error, NV_BAD_INPUT, "it has no value; write job.PATH=VALUE");
    free(path);
    return ok || nv_fail_in(error, "--set %.100s", setting);
}

/* A path in the file is beside the file. One in a setting is as the user typed it. */
static bool read_config(const nv_json *model, const nv_strings *settings, nv_job *job, nv_error *error)
{
    static const char prefix[] = NV_JOB_SETTING_PREFIX "model.config=";
    for (uint32_t i = settings ? settings->count : 0; i-- > 0;)
        if (nv_after(settings->items[i], prefix))
            return nv_model_read_config(settings->items[i] + strlen(prefix), &job->model, error) ||
                   nv_fail_in(error, "--set %smodel.config", NV_JOB_SETTING_PREFIX);
    const nv_json *config = nv_json_get(model, "config");
    const char *name = NULL;
    if (!config || !nv_json_string(config, &name, error))
        return !config;
    char *path = nv_path_beside(job->path, name);
    bool ok = nv_model_read_config(path, &job->model, error) || nv_json_fail_in(config, error);
    free(path);
    return ok;
}

static bool read_model_job(const nv_json *root, const nv_strings *settings, job_reader *reader,
                           nv_error *error)
{
    static const char *const sections[] = {"model",   "parallel", "placement",
                                           "compute", "serving",  "checkpoint"};
    if (!nv_json_get(root, "model"))
        return nv_json_fail(root, error, "a job needs a \"model\" or a list of \"operations\"; add one");
    if (!read_config(nv_json_get(root, "model"), settings, reader->job, error))
        return false;
    for (size_t i = 0; i < NV_COUNT(sections); i++)
        if (!read_section(reader, nv_json_get(root, sections[i]), error))
            return false;
    for (uint32_t i = 0; settings && i < settings->count; i++)
        if (!apply_setting(reader, settings->items[i], error))
            return false;
    return nv_job_complete(reader->job, &reader->given, reader->topology, error) ||
           nv_fail_in(error, "%s", reader->job->path);
}

static bool read_job(const nv_json *root, const nv_strings *settings, job_reader *reader, nv_error *error)
{
    const nv_json *operations = nv_json_get(root, "operations");
    const char *slash = strrchr(reader->job->path, '/');
    const char *name = slash ? slash + 1 : reader->job->path, *description = NULL;
    if (operations && nv_json_get(root, "model"))
        return nv_json_fail(operations, error,
                            "a job has a \"model\" or \"operations\", not both; remove one");
    if (!nv_json_check_format(root, "nvsim-job", 1, error) ||
        !nv_json_check_keys(root, operations ? list_keys : model_keys, error) ||
        !nv_json_string(nv_json_get(root, "name"), &name, error) ||
        !nv_json_string(nv_json_get(root, "description"), &description, error))
        return false;
    reader->job->name = nv_strdup(name);

    if (!operations)
        return read_model_job(root, settings, reader, error);
    if (settings && settings->count > 0)
        return nv_fail(error, NV_BAD_INPUT,
                       "--set %.100s: %s lists its operations, and has no settings; edit the file",
                       settings->items[0], reader->job->path);
    return nv_job_read_operations(operations, reader->topology, reader->job, error);
}

bool nv_job_load(const char *path, const nv_strings *settings, const nv_topology *topology, nv_job *job,
                 nv_error *error)
{
    *job = (nv_job){
        .path = nv_strdup(nv_file_name(path)),
        .model = {.experts = 1,
                  .experts_per_token = 1,
                  .expert_groups = 1,
                  .phase = NV_PHASE_TRAINING,
                  .dtype = NV_DTYPE_BF16},
        .layout = {.tensor = 1, .pipeline = 1, .expert = 1, .context = 1, .virtual_stages = 1},
        .overlap_gradients = true,
        .order = {NV_AXIS_TENSOR, NV_AXIS_CONTEXT, NV_AXIS_EXPERT, NV_AXIS_DATA, NV_AXIS_PIPELINE},
        .checkpoint.target = NV_CHECKPOINT_NONE,
    };
    job_reader reader = {.topology = topology, .job = job};
    nv_json *root = nv_json_read(path, error);
    bool ok = root && read_job(root, settings, &reader, error);
    nv_json_free(root);
    nv_interner_free(&reader.given);
    return ok;
}

void nv_job_free(nv_job *job)
{
    free(job->name);
    free(job->path);
    nv_job_graph_free(&job->graph);
    nv_strings_free(&job->operation_names);
    free(job->gpus.items);
    free(job->cache_gpus.items);
    nv_strings_free(&job->warnings);
    *job = (nv_job){0};
}
