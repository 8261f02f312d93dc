/* Loads the jobs that share a machine, and gives each its GPUs. */
#include "study/share/share.h"

#include "base/text/file.h"
#include "base/units.h"
#include "workload/operations.h"
#include "workload/training/layout.h"

#include <string.h>

typedef struct {
    const nv_topology *topology;
    const nv_replay_request *request;
    const nv_job_options *options;
    nv_share *share;
    uint32_t *users;                          /* by device: the last job that was given it, from 1; or 0 */
    uint32_t unplaced;                        /* jobs */
    nv_strings settings[NV_MAX_SHARING_JOBS]; /* by job, each as job.PATH=VALUE */
} loader;

typedef enum {
    SOURCE_TRACE,
    SOURCE_MODEL,
    SOURCE_PLACED_MODEL, /* it lists its GPUs */
    SOURCE_OPERATIONS,
} source_kind;

/* Any JSON object that is not a profile is a job, so that a mistake in a job is reported as one. A pipe can
 * be read only once, so it is taken for a trace. */
static source_kind kind_of(const char *path)
{
    bool is_inline = nv_is_inline_json(path);
    nv_json *root = is_inline || nv_is_regular_file(path) ? nv_json_read(path, &(nv_error){0}) : NULL;
    bool is_job = is_inline || (root && root->type == NV_JSON_OBJECT && !nv_json_get(root, "traceEvents") &&
                                !nv_json_get(root, "nodes"));
    source_kind kind = nv_json_get(root, "operations")                       ? SOURCE_OPERATIONS
                       : nv_json_get(nv_json_get(root, "placement"), "gpus") ? SOURCE_PLACED_MODEL
                       : is_job                                              ? SOURCE_MODEL
                                                                             : SOURCE_TRACE;
    nv_json_free(root);
    return kind;
}

static bool has_model(source_kind kind)
{
    return kind == SOURCE_MODEL || kind == SOURCE_PLACED_MODEL;
}

/* Gives a job.PATH or job.N.PATH setting to the jobs that it is for, and passes over any other. */
static bool assign_setting(loader *self, const source_kind *kinds, const char *setting, nv_error *error)
{
    const char *path = nv_after(setting, NV_JOB_SETTING_PREFIX);
    if (!path)
        return true;
    size_t digits = strspn(path, "0123456789");
    bool is_numbered = digits > 0 && path[digits] == '.', found = false;
    for (uint32_t i = 0; i < self->share->tenants.count; i++) {
        if (!has_model(kinds[i]) || (is_numbered && strtoul(path, NULL, 10) != i + 1))
            continue;
        NV_PUSH(self->settings[i],
                nv_format(NV_JOB_SETTING_PREFIX "%s", is_numbered ? path + digits + 1 : path));
        found = true;
    }
    return found || nv_fail(error, NV_BAD_INPUT, "--set %.100s: %s a job file with a \"model\" to change",
                            setting, is_numbered ? "that is not the number of" : "none of the jobs is");
}

static const nv_strings *settings_of(const loader *self, const nv_tenant *tenant)
{
    return &self->settings[tenant - self->share->tenants.items];
}

static bool lists_gpus(const nv_strings *settings)
{
    bool found = false;
    for (uint32_t i = 0; i < settings->count; i++)
        found |= nv_after(settings->items[i], NV_JOB_SETTING_PREFIX "placement.gpus=") != NULL;
    return found;
}

static void find_gpus_of_file(nv_tenant *tenant)
{
    const nv_job *job = &tenant->file;
    nv_layout layout = job->layout;
    if (!nv_job_lists_operations(job) && nv_layout_resolve(job, &layout, &(nv_error){0}))
        for (uint32_t i = 0; i < nv_layout_gpus(layout); i++)
            NV_PUSH(tenant->gpus, job->gpus.items[i]);
    for (uint32_t i = 0; i < job->cache_gpus.count; i++)
        NV_PUSH(tenant->gpus, job->cache_gpus.items[i]);
    for (uint32_t i = 0; i < job->graph.waves.count; i++) {
        const nv_wave *wave = &job->graph.waves.items[i];
        for (uint32_t k = 0; k < wave->group_count * wave->collective.rank_count; k++)
            NV_PUSH(tenant->gpus, wave->collective.devices[k]);
    }
    nv_indices_sort_unique(&tenant->gpus);
}

/* `place` is NULL to leave the job's own placement as it is. */
static bool load_file(const loader *self, const char *path, const char *place, nv_tenant *tenant,
                      nv_error *error)
{
    nv_strings settings = {0};
    nv_strings_add_all(&settings, settings_of(self, tenant));
    if (place)
        NV_PUSH(settings, nv_format(NV_JOB_SETTING_PREFIX "placement.gpus=%s", place));
    bool ok = nv_job_load(path, &settings, self->topology, &tenant->file, error) &&
              nv_job_check(self->topology, &tenant->file, self->options, error);
    nv_strings_free(&settings);
    if (ok)
        find_gpus_of_file(tenant);
    tenant->step_count = 1;
    return ok;
}

static bool load_trace(const loader *self, char *path, const nv_indices *gpus, uint32_t usual_count,
                       nv_tenant *tenant, nv_error *error)
{
    nv_replay_request request = *self->request;
    request.rank_count = usual_count > 0 ? 0 : gpus->count;
    tenant->is_trace = true;
    if (!nv_replay_load(self->topology, &(nv_strings){&path, 1, 1}, &request, gpus, usual_count,
                        &tenant->replay, error))
        return false;
    for (uint32_t rank = 0; rank < tenant->replay.gpus.count; rank++)
        NV_PUSH(tenant->gpus, tenant->replay.gpus.items[rank]);
    tenant->step_count = nv_replay_step_count(&tenant->replay);
    return true;
}

static bool load_placed(const loader *self, char *path, source_kind kind, const char *place,
                        nv_tenant *tenant, nv_error *error)
{
    if (place && kind == SOURCE_OPERATIONS)
        return nv_fail(error, NV_BAD_INPUT,
                       "%s: a list of operations names its own GPUs; give --place auto for it",
                       nv_file_name(path));
    nv_indices gpus = {0};
    bool ok =
        !place || nv_job_parse_gpus(place, self->topology, &gpus, error) || nv_fail_in(error, "--place");
    ok = ok && (kind == SOURCE_TRACE ? load_trace(self, path, &gpus, 0, tenant, error)
                                     : load_file(self, path, place, tenant, error));
    free(gpus.items);
    return ok;
}

/* On the first of the GPUs with these numbers: as many as its degrees fix, or else `usual_count`. */
static bool load_file_on(const loader *self, const char *path, const nv_indices *numbers,
                         uint32_t usual_count, nv_tenant *tenant, nv_error *error)
{
    nv_job unplaced;
    bool loads = nv_job_load(path, settings_of(self, tenant), self->topology, &unplaced, &(nv_error){0});
    bool is_fixed = loads && nv_layout_gpus(unplaced.layout) > 0;
    char *place = nv_format_indices(
        numbers->items, is_fixed ? NV_MIN(nv_layout_gpus(unplaced.layout), numbers->count) : usual_count);
    nv_job_free(&unplaced);
    bool ok = load_file(self, path, place, tenant, error) ||
              (loads && nv_fail_in(error, "on GPUs %.100s (--place gives it others)", place));
    free(place);
    return ok;
}

/* It takes the first free GPUs: as many as it needs, or if it leaves that open, an equal share of them. */
static bool load_unplaced(const loader *self, char *path, source_kind kind, nv_tenant *tenant,
                          nv_error *error)
{
    nv_indices numbers = {0}, gpus = {0};
    for (uint32_t i = 0; i < self->topology->gpu_count; i++) {
        if (self->users[self->topology->gpus[i]] == 0) {
            NV_PUSH(numbers, i);
            NV_PUSH(gpus, self->topology->gpus[i]);
        }
    }
    uint32_t count = gpus.count / self->unplaced;
    bool ok = count > 0 ||
              nv_fail(error, NV_BAD_INPUT,
                      "%s: no GPUs are left for it; choose a larger machine, or give each job a --place",
                      nv_file_name(path));
    if (ok && kind == SOURCE_TRACE)
        ok = load_trace(self, path, &gpus, count, tenant, error);
    else if (ok)
        ok = load_file_on(self, path, &numbers, count, tenant, error);
    free(numbers.items);
    free(gpus.items);
    return ok;
}

static void record_tenant(loader *self, uint32_t index)
{
    nv_tenant *tenant = &self->share->tenants.items[index];
    tenant->name = nv_format("%u: %s", index + 1, nv_tenant_job(tenant)->name);
    const nv_strings *warnings = tenant->is_trace ? &tenant->replay.trace.warnings : &tenant->file.warnings;
    for (uint32_t i = 0; i < warnings->count; i++)
        NV_PUSH(self->share->warnings, nv_format("job %u: %s", index + 1, warnings->items[i]));
    for (uint32_t i = 0; i < tenant->gpus.count; i++) {
        uint32_t *user = &self->users[tenant->gpus.items[i]];
        if (*user > 0 && nv_device_at(self->topology, tenant->gpus.items[i]).kind == NV_DEVICE_GPU)
            nv_strings_format_once(
                &self->share->warnings,
                "jobs %u and %u are on the same GPUs; they share the links, but each computes as if alone",
                *user, index + 1);
        *user = index + 1;
    }
    self->unplaced--;
}

bool nv_share_load(const nv_topology *topology, const nv_strings *paths, const nv_strings *places,
                   const nv_strings *settings, const nv_replay_request *request,
                   const nv_job_options *options, nv_share *share, nv_error *error)
{
    *share = (nv_share){0};
    if (paths->count < 2 || paths->count > NV_MAX_SHARING_JOBS)
        return nv_fail(error, NV_BAD_INPUT,
                       "%u %s given; it takes from 2 to the limit of %d to share a machine", paths->count,
                       paths->count == 1 ? "job is" : "jobs are", NV_MAX_SHARING_JOBS);
    if (places->count > 0 && places->count != paths->count)
        return nv_fail(error, NV_BAD_INPUT,
                       "--place: %u are given for %u jobs; give one for each, in their order, or 'auto'",
                       places->count, paths->count);
    loader self = {topology,
                   request,
                   options,
                   share,
                   NV_NEW(uint32_t, topology->device_count),
                   .unplaced = paths->count};
    source_kind kinds[NV_MAX_SHARING_JOBS] = {0};
    for (uint32_t i = 0; i < paths->count; i++) {
        NV_PUSH(share->tenants, (nv_tenant){0});
        kinds[i] = kind_of(paths->items[i]);
    }
    bool ok = true;
    for (uint32_t i = 0; ok && i < settings->count; i++)
        ok = assign_setting(&self, kinds, settings->items[i], error);
    for (uint32_t i = 0; ok && i < paths->count; i++) {
        const char *place =
            places->count > 0 && strcmp(places->items[i], "auto") != 0 ? places->items[i] : NULL;
        if (!place && kinds[i] < SOURCE_PLACED_MODEL && !lists_gpus(&self.settings[i]))
            continue;
        ok = load_placed(&self, paths->items[i], kinds[i], place, &share->tenants.items[i], error);
        if (ok)
            record_tenant(&self, i);
    }
    for (uint32_t i = 0; ok && i < paths->count; i++) {
        if (share->tenants.items[i].name)
            continue;
        ok = load_unplaced(&self, paths->items[i], kinds[i], &share->tenants.items[i], error);
        if (ok)
            record_tenant(&self, i);
    }
    for (uint32_t i = 0; i < paths->count; i++)
        nv_strings_free(&self.settings[i]);
    free(self.users);
    return ok;
}

void nv_share_free(nv_share *share)
{
    for (uint32_t i = 0; i < share->tenants.count; i++) {
        nv_tenant *tenant = &share->tenants.items[i];
        nv_step_free(&tenant->alone);
        nv_job_free(&tenant->file);
        nv_replay_free(&tenant->replay);
        free(tenant->name);
        free(tenant->gpus.items);
        free(tenant->repeat_ends.items);
    }
    free(share->tenants.items);
    nv_step_free(&share->together);
    nv_job_free(&share->joint);
    free(share->links.items);
    nv_strings_free(&share->warnings);
    *share = (nv_share){0};
}
