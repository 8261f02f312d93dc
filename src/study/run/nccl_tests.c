/* Accepts the flags of nccl-tests that cannot change a simulation, and splits a run into groups. */
#include "study/run/nccl_tests.h"

#include "base/limits.h"
#include "base/map.h"
#include "base/units.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

/* ---- Flags ---- */

static bool parse_unused_count(const nv_option *option, const char *text, void *field, nv_error *error)
{
    (void)field;
    uint64_t count = 0;
    return nv_parse_count(text, 0, (uint64_t)option->max, &count, error);
}

static const nv_option_type unused_count = {.name = "count", .parse = parse_unused_count};
static const nv_option_type unused_text = {.name = "text"};

#define COUNT(key, letter, most, phrase)                                                                     \
    {                                                                                                        \
        key, letter, &unused_count, .max = (most), .saved = NV_SAVED_NEVER, .value = "N", .help = (phrase)   \
    }

const nv_option_group nv_host_flags = {
    "Accepted from nccl-tests, with no effect",
    (const nv_option[]){
        COUNT("warmup_iters", 'w', UINT32_MAX, "the simulated machine starts warm"),
        COUNT("agg_iters", 'm', UINT32_MAX, "each operation is launched alone"),
        COUNT("run_cycles", 'N', UINT32_MAX, "every cycle would give the same rows"),
        COUNT("average", 'a', 4, "a group's time is that of its last rank to finish"),
        COUNT("blocking", 'z', 3, "the host never waits between operations"),
        COUNT("parallel_init", 'p', 1, "start-up is not timed"),
        COUNT("stream_null", 'y', 1, "there is one stream"),
        COUNT("timeout", 'T', UINT32_MAX, "a stalled collective ends by itself, with exit status 3"),
        COUNT("report_cputime", 'C', 1, "the host's time is not simulated"),
        COUNT("report_timestamps", 'S', 1, "rows have no time of day"),
        COUNT("memory", 'M', 1, "memory use is not simulated"),
        COUNT("unalign", 'u', UINT32_MAX, "buffers are always aligned"),
        COUNT("cta_policy", 'x', 2, "the default policy is simulated"),
        COUNT("device_implementation", 'D', UINT32_MAX, "NCCL's own kernels are simulated"),
        COUNT("device_cta_count", 'V', UINT32_MAX, "it belongs to -D"),
        COUNT("per_iter_timing", 'I', 1, "a row has only the mean time"),
        COUNT("per_iter_skip", 'K', UINT32_MAX, "it belongs to -I"),
        {"output_file", 'J', &unused_text, .saved = NV_SAVED_NEVER, .value = "FILE",
         .help = "no such file is written; --output FILE.json writes nvsim's own JSON"},
        {0},
    },
    .unsaved = true,
};

/* With a value above `neutral`, these flags change a real machine's times or output, so each gets a warning
 * of its own. */
static const struct {
    char letter;
    double neutral;
} may_matter[] = {{'m', 1}, {'z', 0}, {'u', 0}, {'x', 0}, {'D', 0}, {'J', -1}};

static double number_of(const cJSON *value)
{
    return cJSON_IsString(value) ? strtod(value->valuestring, NULL) : cJSON_GetNumberValue(value);
}

static bool could_matter(const nv_option *option, const cJSON *value)
{
    for (size_t i = 0; i < NV_COUNT(may_matter); i++)
        if (may_matter[i].letter == option->letter)
            return may_matter[i].neutral < 0 || number_of(value) > may_matter[i].neutral;
    return false;
}

static void list_flag(nv_text *list, char letter)
{
    nv_text_add(list, "%s-%c", list->length ? ", " : "", letter);
}

static void warn_of_idle_flags(nv_study *study, const nv_run_config *config)
{
    nv_text idle = {0};
    for (const nv_option *option = nv_host_flags.rows; option->key; option++) {
        const cJSON *value = nv_config_find(study->config, option->key);
        if (value && could_matter(option, value))
            nv_study_warn(study, "-%c has no effect here, unlike in nccl-tests: %s", option->letter,
                          option->help);
        else if (value)
            list_flag(&idle, option->letter);
    }
    bool rooted = false, reduces = false;
    for (uint32_t i = 0; i < config->collectives.count; i++) {
        rooted |= nv_collectives[config->collectives.items[i]].rooted;
        reduces |= nv_collectives[config->collectives.items[i]].reduces;
    }
    if (!reduces && nv_config_find(study->config, "op"))
        list_flag(&idle, 'o');
    if (!rooted && nv_config_find(study->config, "root"))
        list_flag(&idle, 'r');
    if (nv_config_find(study->config, "stepbytes") &&
        number_of(nv_config_find(study->config, "stepfactor")) > 1)
        list_flag(&idle, 'i');
    if (idle.length)
        nv_study_warn(study, "accepted, with no effect on this run: %s", idle.chars);
    nv_text_free(&idle);
}

static void replace_all(nv_study *study, char letter, const char *const *names, uint32_t *choice)
{
    if (strcmp(names[*choice], "all") != 0)
        return;
    *choice = 0;
    nv_study_warn(study, "-%c all runs only %s: the others move the same bytes", letter, names[0]);
}

void nv_adapt_nccl_tests_flags(nv_study *study, nv_run_config *config)
{
    warn_of_idle_flags(study, config);
    replace_all(study, 'd', nv_datatype_names, &config->datatype);
    replace_all(study, 'o', nv_op_names, &config->op);
    if (config->iterations > NV_MAX_ITERATIONS)
        nv_study_warn(study, "-n %u: the mean is taken over the limit of %d iterations", config->iterations,
                      NV_MAX_ITERATIONS);
    config->iterations = NV_MIN(config->iterations, NV_MAX_ITERATIONS);
    if (config->gpus.count == 1 && nv_config_find(study->config, "ngpus"))
        nv_study_warn(study,
                      "-g counts the GPUs of all processes, so this runs on one; for a command line of "
                      "mpirun -np N, give -g N");
}

/* ---- Variables ---- */

typedef enum {
    SPLIT_AND,
    SPLIT_OR,
    SPLIT_MOD,
    SPLIT_DIV,
    SPLIT_COUNT
} split_operator;

/* In base 16 if `base` says so; otherwise in base 10, or in that of a prefix 0b or 0x. */
static bool parse_operand(const char *text, int base, uint32_t *value)
{
    text += strspn(text, " ");
    if (base != 16 && text[0] == '0' && (tolower(text[1]) == 'b' || tolower(text[1]) == 'x')) {
        base = tolower(text[1]) == 'b' ? 2 : 16;
        text += 2;
    }
    char *end = NULL;
    unsigned long long number = strtoull(text, &end, base);
    *value = (uint32_t)number;
    return isxdigit((unsigned char)*text) && *end == '\0' && number <= INT32_MAX;
}

/* With neither variable set, every rank is in group 0. */
static bool parse_split(const nv_env *env, split_operator *operation, uint32_t *operand, nv_error *error)
{
    static const char *const spellings[][2] = {{"AND", "&"}, {"OR", "|"}, {"MOD", "%"}, {"DIV", "/"}};
    const char *mask = nv_env_text(env, "NCCL_TESTS_SPLIT_MASK"),
               *text = nv_env_text(env, "NCCL_TESTS_SPLIT");
    *operation = SPLIT_AND;
    *operand = 0;
    if (mask || !text)
        return !mask || parse_operand(mask, 16, operand) ||
               nv_fail(error, NV_BAD_INPUT,
                       "NCCL_TESTS_SPLIT_MASK: expected a hexadecimal mask, such as 0x7");
    for (; *operation < SPLIT_COUNT; ++*operation) {
        for (int i = 0; i < 2; i++) {
            size_t length = strlen(spellings[*operation][i]);
            if (strncasecmp(text, spellings[*operation][i], length) == 0 &&
                parse_operand(text + length, 10, operand) && (*operand > 0 || *operation < SPLIT_MOD))
                return true;
        }
    }
    return nv_fail(
        error, NV_BAD_INPUT,
        "NCCL_TESTS_SPLIT: expected AND, OR, MOD or DIV and a number, such as \"MOD 8\"; a divisor is "
        "above 0");
}

static bool split_ranks(nv_run *run, nv_error *error)
{
    split_operator operation;
    uint32_t operand;
    if (!parse_split(&run->topology->nccl.env, &operation, &operand, error))
        return false;
    nv_map numbers = {0}; /* of the groups, as their first ranks come */
    uint32_t *sizes = NV_NEW(uint32_t, run->rank_count);
    run->groups = NV_NEW(uint32_t, run->rank_count);
    for (uint32_t rank = 0; rank < run->rank_count; rank++) {
        uint32_t divisor = NV_MAX(operand, 1);
        uint32_t groups[] = {rank & operand, rank | operand, rank % divisor, rank / divisor};
        run->groups[rank] = groups[operation];
        if (nv_map_get(&numbers, run->groups[rank]) == NV_NONE)
            nv_map_put(&numbers, run->groups[rank], run->group_count++);
        sizes[nv_map_get(&numbers, run->groups[rank])]++;
    }
    bool ok = true;
    for (uint32_t group = 1; ok && group < run->group_count; group++)
        ok = sizes[group] == sizes[0] ||
             nv_fail(
                 error, NV_BAD_INPUT,
                 "NCCL_TESTS_SPLIT makes groups of %u and of %u GPUs; one table describes only equal groups",
                 sizes[0], sizes[group]);

    run->group_devices = NV_NEW(uint32_t, run->rank_count);
    for (uint32_t rank = run->rank_count; ok && rank-- > 0;) {
        uint32_t group = nv_map_get(&numbers, run->groups[rank]);
        run->group_devices[group * (run->rank_count / run->group_count) + --sizes[group]] =
            run->gpu_devices[rank];
    }
    free(sizes);
    nv_map_free(&numbers);
    return ok;
}

bool nv_run_read_variables(nv_run *run, nv_error *error)
{
    const char *text = nv_env_text(&run->topology->nccl.env, "NCCL_TESTS_ALLTOALLV_SPREAD");
    double spread = 1;
    if (text && (!nv_parse_number(text, &spread, error) || spread < 0 || spread > 1))
        return nv_fail(error, NV_BAD_INPUT, "NCCL_TESTS_ALLTOALLV_SPREAD: expected a number from 0 to 1");
    run->even_share = 1 - spread;
    return split_ranks(run, error);
}
