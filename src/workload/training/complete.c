/* Fills in the defaults that depend on other fields, and refuses fields that contradict each other. */
#include "workload/training/complete.h"

#include "workload/training/pace.h"

#include <string.h>

static bool was_given(const nv_interner *given, const char *path)
{
    return nv_intern_find(given, path, strlen(path)) != NV_NONE;
}

static bool require(const char *path, bool has_value, nv_error *error)
{
    return has_value || nv_fail(error, NV_BAD_INPUT, "%s is missing; add it", path);
}

static bool at_most(const char *path, uint32_t value, const char *bound, uint32_t most, nv_error *error)
{
    return value <= most ||
           nv_fail(error, NV_BAD_INPUT, "%s %u is more than %s %u; lower it", path, value, bound, most);
}

static bool is_factor(const char *path, uint32_t value, const char *whole, uint32_t total, nv_error *error)
{
    return value == 0 || total % value == 0 ||
           nv_fail(error, NV_BAD_INPUT, "%s %u does not divide %s %u; change one of them", path, value, whole,
                   total);
}

static bool complete_model(nv_model *model, nv_error *error)
{
    if (model->ffn_hidden == 0)
        model->ffn_hidden = 4 * model->hidden;
    if (model->dense_ffn_hidden == 0)
        model->dense_ffn_hidden = 4 * model->hidden;
    if (model->groups_per_token == 0)
        model->groups_per_token = model->expert_groups;
    bool needs_heads = model->kv_heads || model->head_size || model->value_head_size || model->kv_rank;
    uint32_t head_size = model->head_size > 0 ? model->head_size : model->hidden / NV_MAX(model->heads, 1);
    return require("model.layers", model->layers > 0, error) &&
           require("model.hidden", model->hidden > 0, error) &&
           require("model.sequence", model->sequence > 0, error) &&
           require("model.batch", model->batch > 0, error) &&
           require("model.heads", model->heads > 0 || !needs_heads, error) &&
           require("model.kv_rank", model->kv_rank > 0 || model->rope_size == 0, error) &&
           is_factor("model.kv_heads", model->kv_heads, "model.heads", model->heads, error) &&
           at_most("model.rope_size", model->rope_size, "model.head_size", head_size, error) &&
           at_most("model.dense_layers", model->dense_layers, "model.layers", model->layers, error) &&
           at_most("model.experts_per_token", model->experts_per_token, "model.experts", model->experts,
                   error) &&
           is_factor("model.expert_groups", model->expert_groups, "model.experts", model->experts, error) &&
           at_most("model.groups_per_token", model->groups_per_token, "model.expert_groups",
                   model->expert_groups, error) &&
           at_most("model.experts_per_token", model->experts_per_token, "the experts in a token's groups,",
                   model->experts / model->expert_groups * model->groups_per_token, error);
}

static bool keep_first_of_each_domain(nv_job *job, const nv_topology *topology, nv_error *error)
{
    nv_paths *paths = nv_paths_create(topology);
    nv_map counts = {0};
    uint32_t kept = 0, largest = 0;
    for (uint32_t i = 0; i < job->gpus.count; i++) {
        uint32_t domain = nv_nvlink_domain(paths, job->gpus.items[i]);
        uint32_t count = nv_map_get(&counts, domain) == NV_NONE ? 1 : nv_map_get(&counts, domain) + 1;
        nv_map_put(&counts, domain, count);
        largest = NV_MAX(largest, count);
        if (count <= job->gpus_per_domain)
            job->gpus.items[kept++] = job->gpus.items[i];
    }
    job->gpus.count = kept;
    nv_map_free(&counts);
    nv_paths_free(paths);
    return at_most("placement.gpus_per_domain", job->gpus_per_domain, "the GPUs of an NVLink domain,",
                   largest, error);
}

/* By default a job has every GPU that does not take its cache. */
static bool choose_gpus(nv_job *job, const nv_topology *topology, nv_error *error)
{
    bool *takes_cache = NV_NEW(bool, topology->device_count), listed = job->gpus.count > 0, apart = true;
    for (uint32_t i = 0; i < job->cache_gpus.count; i++)
        takes_cache[job->cache_gpus.items[i]] = true;
    for (uint32_t i = 0; i < job->gpus.count; i++)
        apart &= !takes_cache[job->gpus.items[i]];
    for (uint32_t i = 0; !listed && i < topology->gpu_count; i++)
        if (!takes_cache[topology->gpus[i]])
            NV_PUSH(job->gpus, topology->gpus[i]);
    free(takes_cache);
    if (!apart || job->gpus.count == 0)
        return nv_fail(error, NV_BAD_INPUT,
                       "serving.cache_to names GPUs that the prefill needs; name others");
    return job->gpus_per_domain == 0 || keep_first_of_each_domain(job, topology, error);
}

/* Settings that only training has are dropped with a warning, so that one file can be tried in training and
 * in serving. */
static bool complete_serving(nv_job *job, nv_error *error)
{
    const struct {
        bool is_on;
        const char *path;
    } dropped[] = {
        {job->sharding != NV_SHARD_NONE, "parallel.sharding"},
        {job->layout.virtual_stages > 1, "parallel.virtual_stages"},
        {job->overlap_weights, "parallel.overlap_weights"},
        {job->recompute != NV_RECOMPUTE_NONE, "compute.recompute"},
        {job->checkpoint.target != NV_CHECKPOINT_NONE, "checkpoint.to"},
    };
    for (size_t i = 0; i < NV_COUNT(dropped); i++)
        if (dropped[i].is_on)
            NV_PUSH(job->warnings, nv_format("%s has no effect in serving", dropped[i].path));
    job->sharding = NV_SHARD_NONE;
    job->layout.virtual_stages = 1;
    job->overlap_weights = false;
    job->recompute = NV_RECOMPUTE_NONE;
    job->checkpoint.target = NV_CHECKPOINT_NONE;
    return job->model.phase == NV_PHASE_PREFILL || job->layout.context == 1 ||
           nv_fail(error, NV_BAD_INPUT, "a decode step has no sequence to split; set parallel.context to 1");
}

bool nv_job_complete(nv_job *job, const nv_interner *given, const nv_topology *topology, nv_error *error)
{
    nv_model *model = &job->model;
    if (!was_given(given, "model.gradient_dtype"))
        model->gradient_dtype = model->dtype == NV_DTYPE_FP8 ? NV_DTYPE_BF16 : model->dtype;
    if (!was_given(given, "model.micro_batch") && model->phase == NV_PHASE_TRAINING)
        job->layout.micro_batch = 1;
    if (!was_given(given, "parallel.overlap_weights") && model->phase == NV_PHASE_TRAINING)
        job->overlap_weights = job->sharding == NV_SHARD_FULL;
    if (!was_given(given, "parallel.bucket_size") && job->sustained_tflops > 0)
        job->layout.bucket_bytes = NV_USUAL_BUCKET_BYTES;
    if (was_given(given, "parallel.bucket_size") && job->sharding == NV_SHARD_FULL)
        nv_strings_add(&job->warnings, "parallel.bucket_size has no effect while parallel.sharding is full");

    if (job->cache_gpus.count > 0 && model->phase != NV_PHASE_PREFILL)
        return nv_fail(error, NV_BAD_INPUT,
                       "only a prefill has serving.cache_to; set serving.phase to prefill");
    if (!was_given(given, "checkpoint.to") && (job->checkpoint.size_bytes > 0 || job->checkpoint.overlap))
        return nv_fail(error, NV_BAD_INPUT, "checkpoint.to is missing; set it to nvme or storage");
    if (!complete_model(model, error) || !choose_gpus(job, topology, error) ||
        (model->phase != NV_PHASE_TRAINING && !complete_serving(job, error)))
        return false;
    double peak_tflops = nv_job_pace(topology, job).peak_tflops;
    return job->sustained_tflops <= peak_tflops ||
           nv_fail(error, NV_BAD_INPUT,
                   "compute.sustained_tflops %g is above compute.peak_tflops %g%s; lower it",
                   job->sustained_tflops, peak_tflops, job->peak_tflops > 0 ? "" : ", the GPU's");
}
