/* Reads rates, and fits a pattern to a machine. */
#include "study/load/options.h"

#include "base/limits.h"
#include "study/run/matrix.h"

#include <string.h>

static bool parse_rate(const nv_option *option, const char *text, void *field, nv_error *error)
{
    double rate = 0;
    if (!(strchr(text, '%') ? nv_parse_percent : nv_parse_number)(text, &rate, error))
        return false;
    if (rate < NV_LEAST_RATE || rate > 1)
        return nv_fail(error, NV_BAD_INPUT,
                       "%g is out of range; give a share from %g to 1, such as 0.5 or 50%%", rate,
                       NV_LEAST_RATE);
    if (option->type == &nv_rate_option) {
        *(double *)field = rate;
        return true;
    }
    nv_rates *rates = field;
    NV_PUSH(*rates, rate);
    return rates->count <= option->max || nv_fail(error, NV_BAD_INPUT, "give at most %g values", option->max);
}

static cJSON *save_rate(const nv_option *option, const void *field)
{
    if (option->type == &nv_rate_option)
        return cJSON_CreateNumber(*(const double *)field);
    const nv_rates *rates = field;
    return rates->count > 0 ? cJSON_CreateDoubleArray(rates->items, (int)rates->count) : cJSON_CreateNull();
}

static void release_rates(void *field)
{
    free(((nv_rates *)field)->items);
}

const nv_option_type nv_rate_option = {"number", sizeof(double), .parse = parse_rate, .save = save_rate};
const nv_option_type nv_rates_option = {"list",     sizeof(nv_rates), NV_TAKES_EACH_ITEM,
                                        parse_rate, save_rate,        release_rates};

bool nv_pattern_prepare(nv_pattern_spec spec, const char *matrix, const nv_topology *topology,
                        nv_pattern *pattern, nv_error *error)
{
    if (topology->gpu_count > NV_MAX_LOAD_GPUS)
        return nv_fail(error, NV_BAD_INPUT, "%u GPUs are over the limit of %d for open-loop traffic",
                       topology->gpu_count, NV_MAX_LOAD_GPUS);
    if (spec.kind == NV_PATTERN_MATRIX && !matrix)
        return nv_fail(error, NV_BAD_INPUT, "the pattern 'matrix' needs a file of weights");
    double *weights = matrix ? nv_matrix_read(matrix, topology->gpu_count, error) : NULL;
    spec.weights = weights;
    bool ok = (!matrix || weights) && nv_pattern_create(&spec, topology, pattern, error);
    free(weights);
    return ok;
}

void nv_warn_of_equal_classes(nv_study *study)
{
    for (uint32_t link = 0; link < study->topology->link_count; link++)
        if (nv_link_at(study->topology, link).spec->priority != NV_PRIORITY_NONE)
            return;
    nv_study_warn(study, "the classes have buffers of their own, but no link prefers one; "
                         "--set link.priority=strict or weighted does");
}
