/* Validates a sweep's points, and takes the digest of their inputs that ties a folder to its study. */
#include "study/sweep/sweep.h"

#include "base/random.h"
#include "base/text/file.h"
#include "topology/parameters.h"
#include "workload/trace/stream.h"
#include "workload/trace/trace.h"
#include "workload/training/model.h"

#include <string.h>

/* The digest is stored in a sweep's folder, so digest_text and digest_json must give the same values in every
 * release. A JSON object's digest does not depend on the order of its keys. */
static uint64_t digest_text(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = nv_hash_more(hash, (unsigned char)*text);
    return nv_hash_more(hash, 0);
}

static uint64_t digest_json(uint64_t hash, const cJSON *value)
{
    if (cJSON_IsString(value))
        return digest_text(hash, value->valuestring);
    if (cJSON_IsNumber(value))
        return digest_text(hash, nv_show_number(value->valuedouble).text);

    uint64_t content = (uint64_t)cJSON_IsTrue(value);
    for (const cJSON *item = value ? value->child : NULL; item; item = item->next) {
        if (cJSON_IsObject(value))
            content += digest_json(digest_text(0, item->string), item);
        else
            content = digest_json(content, item);
    }
    return nv_hash_more(hash, content);
}

/* The last machine that was loaded, since points in a row mostly share one. */
typedef struct {
    cJSON *request; /* its "topology", "set", "env" and "job" */
    uint64_t hash;
} machine_cache;

/* The machine as loaded, so that a change in an included file counts and a change of layout does not. The
 * size of the job's model stands for its config.json, which no option names. */
static bool hash_machine(const nv_command *kind, const nv_config *config, machine_cache *cache,
                         nv_error *error)
{
    static const char *const keys[] = {"topology", "set", "env", "job"};
    cJSON *request = cJSON_CreateArray();
    for (size_t i = 0; i < NV_COUNT(keys); i++)
        cJSON_AddItemToArray(request, cJSON_Duplicate(nv_config_find(config, keys[i]), true));
    bool is_cached = cJSON_Compare(request, cache->request, true);
    cJSON_Delete(cache->request);
    cache->request = request;
    if (is_cached)
        return true;
    nv_study *study = nv_study_create(kind, config, NULL, error);
    bool ok = study && nv_study_load(study, error);
    if (ok) {
        nv_text flat = {0};
        nv_topology_write_flat(study->topology, &flat);
        if (study->job.model.layers > 0)
            nv_text_add(&flat, "%.0f", nv_model_parameter_count(&study->job.model));
        cache->hash = digest_text(0, nv_text_get(&flat));
        nv_text_free(&flat);
    }
    nv_study_free(study);
    return ok;
}

/* A trace may be a folder, binary, or too long to hold. */
static bool hash_trace(const char *path, uint64_t *hash, nv_error *error)
{
    nv_strings files = {0};
    bool ok = nv_trace_list_files(path, &files, error);
    for (uint32_t i = 0; ok && i < files.count; i++) {
        nv_byte_stream stream;
        ok = nv_stream_open(&stream, files.items[i], error);
        while (ok && (ok = nv_stream_fill(&stream, 1, error)) && stream.count > 0)
            for (; stream.count > 0; nv_stream_take(&stream, 1))
                *hash = nv_hash_more(*hash, *stream.next);
        nv_stream_close(&stream);
    }
    nv_strings_free(&files);
    return ok;
}

static bool hash_files(const nv_config *config, const char *key, uint64_t *hash, nv_error *error)
{
    nv_strings paths = {0};
    bool ok = nv_config_all(config, key, &paths, error);
    for (uint32_t i = 0; ok && i < paths.count; i++) {
        char *text = nv_read_text(paths.items[i], &(nv_error){0});
        ok = text || hash_trace(paths.items[i], hash, error);
        *hash = digest_text(*hash, text ? text : "");
        free(text);
    }
    nv_strings_free(&paths);
    return ok;
}

/* Files count by what they hold, so that a sweep can be resumed from another folder. */
static bool hash_inputs(const nv_command *kind, const nv_config *config, machine_cache *machine,
                        uint64_t *inputs, nv_error *error)
{
    uint64_t options = 0;
    for (const cJSON *member = config->values->child; member; member = member->next) {
        const char *key = member->string;
        uint64_t hash = digest_text(0, key);
        if (strcmp(key, "topology") == 0 || strcmp(key, "jobs") == 0)
            continue;
        if (!nv_is_path_key(key))
            hash = digest_json(hash, member);
        else if (!hash_files(config, key, &hash, error))
            return false;
        options += hash;
    }
    if (!hash_machine(kind, config, machine, error))
        return false;
    *inputs = nv_hash_more(machine->hash, options);
    return true;
}

static bool check_seed(const nv_config *config, nv_error *error)
{
    const nv_option_group seed = {.rows = (const nv_option[]){NV_SEED_ROW, {0}}};
    return nv_options_read((const nv_option_group *[]){&seed, NULL}, config, &(nv_study){0}, error);
}

static bool validate(const nv_command *kind, const nv_config *config, nv_error *error)
{
    nv_study *study = nv_study_create(kind, config, NULL, error);
    bool ok = study && nv_study_validate(study, error);
    nv_study_free(study);
    return ok;
}

static bool validate_point(nv_sweep *sweep, uint32_t point, machine_cache *machine, nv_error *error)
{
    cJSON *values = nv_sweep_point_config(sweep, point);
    nv_config config = {.values = values, .origin = sweep->file};
    /* A point that differs from the last only in its seed needs only that number checked. */
    uint64_t *inputs = &sweep->input_hashes[point / sweep->seed_count];
    bool ok = point % sweep->seed_count == 0 ? validate(sweep->kind, &config, error) &&
                                                   hash_inputs(sweep->kind, &config, machine, inputs, error)
                                             : check_seed(&config, error);
    cJSON_Delete(values);
    sweep->digest = nv_hash_more(sweep->digest, *inputs);
    if (ok)
        return true;
    char *name = nv_sweep_point_name(sweep, point);
    nv_fail_in(error, "%s", name);
    free(name);
    return false;
}

bool nv_sweep_validate(nv_sweep *sweep, nv_progress progress, nv_error *error)
{
    cJSON *study = nv_sweep_json(sweep);
    sweep->digest = digest_json(digest_text(digest_text(0, NVSIM_VERSION), sweep->kind->name),
                                cJSON_GetObjectItemCaseSensitive(study, "vary"));
    cJSON_Delete(study);

    sweep->input_hashes = NV_NEW(uint64_t, sweep->point_count / sweep->seed_count);
    machine_cache machine = {0};
    bool ok = true;
    for (uint32_t point = 0; ok && point < sweep->point_count; point++) {
        ok = validate_point(sweep, point, &machine, error);
        nv_progress_report(progress, (point + 1.0) / sweep->point_count);
    }
    cJSON_Delete(machine.request);
    return ok;
}

bool nv_sweep_check_inputs(const nv_sweep *sweep, uint32_t point, nv_error *error)
{
    cJSON *values = nv_sweep_point_config(sweep, point - point % sweep->seed_count);
    uint64_t inputs = 0;
    machine_cache machine = {0};
    bool same = hash_inputs(sweep->kind, &(nv_config){.values = values}, &machine, &inputs, error) &&
                inputs == sweep->input_hashes[point / sweep->seed_count];
    cJSON_Delete(machine.request);
    cJSON_Delete(values);
    return same || nv_fail(error, NV_BAD_INPUT,
                           "the topology or another input file changed during the sweep; put it back to "
                           "continue, or choose another --output");
}
