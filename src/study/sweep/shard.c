/* Finds this process's share of a sweep, from --shard or from its launcher's environment. */
#include "study/sweep/shard.h"

#include "base/units.h"

#include <string.h>

enum {
    MAX_RANKS = 1 << 24
};

/* Leaves `value` alone if the variable is not set. */
static bool read_variable(const char *name, uint32_t min, uint32_t max, uint32_t *value, nv_error *error)
{
    const char *text = getenv(name);
    uint64_t number = *value;
    if (text && !nv_parse_count(text, min, max, &number, error))
        return nv_fail_in(error, "the environment variable %s", name);
    *value = (uint32_t)number;
    return true;
}

/* A batch script also sees SLURM_PROCID=0 and SLURM_NTASKS, though it is the only process there is. */
static bool is_batch_script(void)
{
    const char *rank = getenv("SLURM_PROCID");
    return getenv("SLURM_JOB_ID") && !getenv("SLURM_STEP_NUM_TASKS") && rank && strcmp(rank, "0") == 0;
}

static bool read_launcher(nv_shard *shard, nv_error *error)
{
    /* mpirun comes first: inside a Slurm job its ranks inherit Slurm's variables too. */
    static const char *const variables[][2] = {
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
        {"PMI_RANK", "PMI_SIZE"},
        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
        {"SLURM_PROCID", "SLURM_NTASKS"},
    };
    *shard = (nv_shard){.count = 1};
    for (size_t i = 0; i < NV_COUNT(variables) - is_batch_script(); i++)
        if (getenv(variables[i][0]) && getenv(variables[i][1]))
            return read_variable(variables[i][1], 1, MAX_RANKS, &shard->count, error) &&
                   read_variable(variables[i][0], 0, shard->count - 1, &shard->rank, error);
    return true;
}

static bool read_job_array(nv_shard *shard, nv_error *error)
{
    *shard = (nv_shard){.count = 1};
    if (!getenv("SLURM_ARRAY_TASK_ID") || !getenv("SLURM_ARRAY_TASK_COUNT"))
        return true;
    uint32_t id = 0;
    uint32_t first = 0;
    uint32_t step = 1;
    if (!read_variable("SLURM_ARRAY_TASK_COUNT", 1, MAX_RANKS, &shard->count, error) ||
        !read_variable("SLURM_ARRAY_TASK_MIN", 0, MAX_RANKS, &first, error) ||
        !read_variable("SLURM_ARRAY_TASK_STEP", 1, MAX_RANKS, &step, error) ||
        !read_variable("SLURM_ARRAY_TASK_ID", first, MAX_RANKS, &id, error))
        return false;
    uint64_t even_last = first + (uint64_t)step * (shard->count - 1);
    uint32_t last = (uint32_t)even_last;
    if (!read_variable("SLURM_ARRAY_TASK_MAX", 0, MAX_RANKS, &last, error))
        return false;
    shard->rank = (id - first) / step;
    if (last != even_last || shard->rank >= shard->count)
        return nv_fail(
            error, NV_BAD_INPUT,
            "the job array's indices are not evenly spaced, so its tasks cannot share out the points; "
            "use a range such as --array=0-%u, or give --shard RANK/COUNT",
            shard->count - 1);
    return true;
}

bool nv_shard_from_environment(nv_shard *shard, nv_error *error)
{
    nv_shard launcher;
    nv_shard array;
    if (!read_launcher(&launcher, error) || !read_job_array(&array, error))
        return false;
    if ((uint64_t)launcher.count * array.count > MAX_RANKS)
        return nv_fail(error, NV_BAD_INPUT, "the job has more than the limit of %d ranks", MAX_RANKS);
    *shard = (nv_shard){.rank = array.rank * launcher.count + launcher.rank,
                        .count = array.count * launcher.count,
                        .shares_host = launcher.count > 1};
    return true;
}

bool nv_shard_parse(const char *text, nv_shard *shard, nv_error *error)
{
    char *rank_text = nv_strdup(text);
    char *count_text = rank_text;
    strsep(&count_text, "/");
    uint64_t rank = 0;
    uint64_t count = 1;
    bool ok = count_text && nv_parse_count(count_text, 1, MAX_RANKS, &count, error) &&
              nv_parse_count(rank_text, 0, count - 1, &rank, error);
    free(rank_text);
    *shard = (nv_shard){.rank = (uint32_t)rank, .count = (uint32_t)count};
    return ok ||
           nv_fail(error, NV_BAD_INPUT, "'%s' is not RANK/COUNT with ranks from 0, such as 0/4 to 3/4", text);
}
