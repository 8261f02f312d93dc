#include "base/statistics.h"
#include "study/sweep/shard.h"
#include "study/sweep/sweep.h"
#include "support/suite.h"

#include <string.h>

static const struct {
    const char *key, *list, *expected;
} lists[] = {
    {NULL, "a, b ,c", "a|b|c|"},
    {NULL, "1..3,8", "1|2|3|8|"},
    {"seed", "9-11", "9|10|11|"},
    {NULL, "0..0.3:0.1", "0|0.1|0.2|0.3|"},
    {NULL, "1..10:4", "1|5|9|"},
    {NULL, "1e-9..1e-7:x10", "1e-09|1e-08|1e-07|"},
    {NULL, "1e-9", "1e-9|"},
    {NULL, "100ns..300ns:100ns", "100ns|200ns|300ns|"},
    {NULL, "500ns..2us:x2", "5e-07s|1e-06s|2e-06s|"},
    {"sizes", "512K..2M:x2", "524288|1048576|2097152|"},
    {"job_mtbf", "0..2m:1m", "0s|60s|120s|"},
    {"trunk.length", "1..2m", "1m|2m|"},
    {NULL, "none,rs(544,514)", "none|rs(544,514)|"},
    {"gpus", "0,1;0-3", "0,1|0-3|"},
    {"topology", "../a.json,1..2.json", "../a.json|1..2.json|"},
    {"fault", "none,ber,on=gpu0,rate=1e-4,link_down+gpu_down,on=gpu1",
     "none|ber,on=gpu0,rate=1e-4|link_down+gpu_down,on=gpu1|"},
};

START_TEST(lists_and_ranges_expand)
{
    nv_strings values = {0};
    nv_error error = {0};
    ck_assert_msg(nv_sweep_add_values(lists[_i].key, lists[_i].list, &values, &error), "%s", error.message);
    nv_text joined = {0};
    for (uint32_t i = 0; i < values.count; i++)
        nv_text_add(&joined, "%s|", values.items[i]);
    ck_assert_str_eq(joined.chars, lists[_i].expected);
    nv_text_free(&joined);
    nv_strings_free(&values);
}
END_TEST

static const char *const bad_lists[][2] = {
    {"a,,b", "empty"},          {"5..1", "backwards"},      {"1e-9..1e-5", "needs a step"},
    {"1..9:0", "never reach"},  {"0..9:x2", "never reach"}, {"1..9:x1", "never reach"},
    {"1us..4G:x2", "one kind"}, {"1..1e18", "limit"},       {"1..", "numbers"},
};

START_TEST(bad_ranges_are_refused)
{
    nv_strings values = {0};
    nv_error error;
    ck_assert(!nv_sweep_add_values(NULL, bad_lists[_i][0], &values, &error));
    ck_assert_msg(strstr(error.message, bad_lists[_i][1]), "%s", error.message);
    nv_strings_free(&values);
}
END_TEST

#define ARRAY "SLURM_ARRAY_TASK_"

static const struct {
    const char *variables[8];
    uint32_t rank, count; /* a count of 0: refused */
} launches[] = {
    {{NULL}, 0, 1},
    {{"OMPI_COMM_WORLD_RANK=2", "OMPI_COMM_WORLD_SIZE=3", "SLURM_PROCID=0", "SLURM_NTASKS=9"}, 2, 3},
    {{"PMI_RANK=1", "PMI_SIZE=2"}, 1, 2},
    {{"SLURM_JOB_ID=7", "SLURM_PROCID=0", "SLURM_NTASKS=8", "SLURM_STEP_NUM_TASKS=4"}, 0, 4},
    {{"SLURM_JOB_ID=7", "SLURM_PROCID=0", "SLURM_NTASKS=8"}, 0, 1}, /* a batch script with no srun */
    {{ARRAY "ID=3", ARRAY "COUNT=3", ARRAY "MIN=1", ARRAY "MAX=3"}, 2, 3},
    {{ARRAY "ID=20", ARRAY "COUNT=3", ARRAY "MIN=10", ARRAY "MAX=30", ARRAY "STEP=10"}, 1, 3},
    {{ARRAY "ID=1", ARRAY "COUNT=2", "SLURM_PROCID=2", "SLURM_STEP_NUM_TASKS=4"}, 6, 8},
    {{ARRAY "ID=1", ARRAY "COUNT=3", ARRAY "MIN=1", ARRAY "MAX=7"}, 0, 0},
    {{"PMI_RANK=2", "PMI_SIZE=2"}, 0, 0},
};

START_TEST(launchers_give_the_shard)
{
    clearenv();
    for (const char *const *variable = launches[_i].variables; *variable; variable++)
        putenv((char *)*variable);
    nv_shard shard;
    nv_error error;
    ck_assert_int_eq(nv_shard_from_environment(&shard, &error), launches[_i].count > 0);
    if (launches[_i].count > 0) {
        ck_assert_uint_eq(shard.rank, launches[_i].rank);
        ck_assert_uint_eq(shard.count, launches[_i].count);
    }
}
END_TEST

/* Values alternate between 9 and 11, so an even count n has a standard error of 1 / sqrt(n - 1). */
START_TEST(intervals_follow_students_table)
{
    static const struct {
        int count;
        double t;
    } table[] = {{2, 12.706}, {10, 2.262}, {12, 2.201}, {30, 2.045}, {1000, 1.962}};
    for (size_t i = 0; i < NV_COUNT(table); i++) {
        nv_sample sample = {0};
        for (int n = 0; n < table[i].count; n++)
            nv_sample_add(&sample, n % 2 ? 9 : 11);
        assert_near(sample.mean, 10, 1e-12);
        assert_near(nv_sample_ci95(&sample), table[i].t / sqrt(table[i].count - 1), 3e-4);
    }
    ck_assert_double_nan(nv_sample_ci95(&(nv_sample){.count = 1}));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, lists_and_ranges_expand, 0, (int)NV_COUNT(lists));
    tcase_add_loop_test(tests, bad_ranges_are_refused, 0, (int)NV_COUNT(bad_lists));
    tcase_add_loop_test(tests, launchers_give_the_shard, 0, (int)NV_COUNT(launches));
    tcase_add_test(tests, intervals_follow_students_table);
}
