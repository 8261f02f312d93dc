/* Simulates some rows of a sweep again, for the details on its page. */
#include "study/sweep/details.h"

#include "base/units.h"
#include "study/run/options.h"

typedef struct {
    nv_sweep_details *details;
    char *point_name;
} collector;

static bool add_row(void *self, const nv_run *run, const nv_run_row *row, nv_error *error)
{
    (void)error;
    const collector *state = self;
    nv_text part = {0};
    nv_page_row_details(&part, run->topology, row);
    NV_PUSH(state->details->parts, part.chars);
    NV_PUSH(state->details->names,
            nv_format("%s: %s, %s", state->point_name, nv_collective_names[row->collective.kind],
                      nv_show_rough_size((double)row->size_bytes).text));
    return true;
}

static void keep_largest_size(nv_run_config *config)
{
    for (uint32_t i = 1; i < config->sizes_bytes.count; i++)
        config->sizes_bytes.items[0] = NV_MAX(config->sizes_bytes.items[0], config->sizes_bytes.items[i]);
    config->sizes_bytes.count = 1;
}

/* A point that fails has its cause in the results already, and adds the rows that it has. */
static void add_point(const nv_sweep *sweep, uint32_t point, nv_sweep_details *details)
{
    cJSON *values = nv_sweep_point_config(sweep, point);
    nv_config options = {.values = values};
    nv_error ignored;
    nv_run_study *self = (nv_run_study *)nv_study_create(&nv_run_command, &options, NULL, &ignored);
    if (self) {
        keep_largest_size(&self->config);
        self->links = true;
    }
    collector state = {details, nv_sweep_point_name(sweep, point)};
    if (self && nv_study_validate(&self->study, &ignored))
        (void)nv_run_execute(self->run, (nv_run_observer){.self = &state, .row_done = add_row}, &ignored);
    free(state.point_name);
    nv_study_free((nv_study *)self);
    cJSON_Delete(values);
}

bool nv_sweep_find_details(const nv_sweep *sweep, nv_progress progress, nv_sweep_details *details,
                           nv_error *error)
{
    *details = (nv_sweep_details){0};
    if (sweep->kind != &nv_run_command)
        return true;
    uint32_t distinct = sweep->point_count / sweep->seed_count;
    uint32_t count = 1;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t point = (i > 0 ? i * (distinct - 1) / (count - 1) : 0) * sweep->seed_count;
        add_point(sweep, point, details);
        if (!nv_sweep_check_inputs(sweep, point, error))
            return false;
        /* The first point shows how many rows one has. */
        if (i == 0)
            count = NV_MIN(distinct, NV_SWEEP_MAX_DETAILS / NV_MAX(details->names.count, 1U));
        nv_progress_report(progress, (i + 1.0) / count);
    }
    return true;
}

void nv_sweep_details_free(nv_sweep_details *details)
{
    nv_strings_free(&details->names);
    nv_strings_free(&details->parts);
}
