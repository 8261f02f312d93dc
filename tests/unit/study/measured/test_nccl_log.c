/* The logs here are written for these tests, in the forms of real ones. */
#include "study/measured/nccl_log.h"
#include "support/suite.h"

#include <string.h>
#include <unistd.h>

/* 1 GiB in 4000 us is an algbw of 268.44, and on 8 ranks 7/4 or 7/8 of that is the busbw. */
#define ALL_REDUCE_HEAD "  1073741824     268435456     float     sum      -1"
#define ALL_REDUCE_HALF "   4000.0  268.44  469.76      0"
#define ALL_REDUCE_ROW ALL_REDUCE_HEAD ALL_REDUCE_HALF ALL_REDUCE_HALF "\n"
#define SPLIT "1073741824 33554432 float "
#define WHOLE "1073741824 268435456 float "
#define SPLIT_HALF " 4000.0 268.44 234.88 "
#define WHOLE_HALF " 4000.0 268.44 268.44 "
#define MESSAGE                                                                                              \
    ":77:78 [0] NCCL INFO AllReduce: 1073741824 Bytes -> Algo NVLS proto SIMPLE channel{Lo..Hi}={0..15}\n"
#define RANKS                                                                                                \
    "#  Rank  0 Group  0 Pid 7 on a device  0 [0x07] NVIDIA A100-SXM4-80GB\n"                                \
    "#  Rank  1 Group  0 Pid 7 on a device  2 [0x0f] NVIDIA A100-SXM4-80GB\n"                                \
    "#  Rank  2 Group  0 Pid 9 on b device  1 [0x07] NVIDIA A100-SXM4-80GB\n"

static nv_nccl_log *parse_as(const char *text, const char *name)
{
    nv_error error;
    nv_nccl_log *log = nv_nccl_log_parse(text, strlen(text), name, &error);
    ck_assert_msg(log, "%s", error.message);
    return log;
}

static bool identify(const nv_nccl_log *log, nv_nccl_run *run, nv_error *error)
{
    nv_strings notes = {0};
    bool ok = nv_nccl_identify(log, &log->tables.items[0], 512, run, &notes, error);
    nv_strings_free(&notes);
    return ok;
}

static const struct {
    const char *text;
    nv_collective_kind collective;
    uint32_t ranks;
} readable[] = {
    {ALL_REDUCE_ROW, NV_ALL_REDUCE, 8},
    {"\xef\xbb\xbf    \033[32m" ALL_REDUCE_HEAD "\033[0m\t" ALL_REDUCE_HALF "\r\n", NV_ALL_REDUCE, 8},
    {"[1,0]<stdout>:" ALL_REDUCE_HEAD "[1,0]<stdout>:" ALL_REDUCE_HALF ALL_REDUCE_HALF, NV_ALL_REDUCE, 8},
    {"03:04:05 [job] " ALL_REDUCE_ROW, NV_ALL_REDUCE, 8},
    {"2031-01-02T03:04:05Z  0: " ALL_REDUCE_ROW, NV_ALL_REDUCE, 8},
    /* Cut by messages from a host whose name begins with digits, seen before or not. */
    {"07c1" MESSAGE ALL_REDUCE_HEAD "07c1" MESSAGE "07c1" MESSAGE ALL_REDUCE_HALF
     "07c1" MESSAGE ALL_REDUCE_HALF,
     NV_ALL_REDUCE, 8},
    {"0: " ALL_REDUCE_HEAD "10-0-0-7" MESSAGE "3: x" MESSAGE "0: " ALL_REDUCE_HALF "10-0-0-7" MESSAGE
     "0: " ALL_REDUCE_HALF,
     NV_ALL_REDUCE, 8},
    {WHOLE "sum 4000.0 268.44 469.76 2e-07 4000.0 268.44 469.76 2e-07", NV_ALL_REDUCE, 8},
    {WHOLE "sum -1" WHOLE_HALF "N/A" WHOLE_HALF "N/A", NV_ALL_REDUCE, 2},
    /* 2 (n - 1) / n fits several n near 512, and the machine's size settles it. */
    {WHOLE "sum -1 4000.0 268.44 535.82 0", NV_ALL_REDUCE, 512},
    {SPLIT "sum -1" SPLIT_HALF "0" SPLIT_HALF "0", NV_REDUCE_SCATTER, 8},
    {SPLIT "none -1" SPLIT_HALF "0" SPLIT_HALF "0", NV_ALL_GATHER, 8},
    {SPLIT "none -1" SPLIT_HALF "0" SPLIT_HALF "N/A", NV_ALLTOALL, 8},
    {"$ ./build/alltoall_perf -c 0\n" SPLIT "none -1" SPLIT_HALF "N/A" SPLIT_HALF "N/A", NV_ALLTOALL, 8},
    {"# size count type time algbw\n" SPLIT SPLIT_HALF "N/A" SPLIT_HALF "N/A", NV_ALL_GATHER, 8},
    {"# size count type redop time algbw\n" SPLIT SPLIT_HALF "N/A" SPLIT_HALF "N/A", NV_ALLTOALL, 8},
    {SPLIT "-1 4000.0 234.88 234.88 0 4000.0 234.88 234.88 0", NV_HYPERCUBE, 8},
    /* In 2019 algbw left out the rank's own part. */
    {SPLIT "4000.0 234.88 234.88 0e+00 4000.0 234.88 234.88 0e+00", NV_ALL_GATHER, 8},
    {RANKS WHOLE "none 0" WHOLE_HALF "0", NV_BROADCAST, 3},
    {RANKS WHOLE "0 4000 268.44 268.44 0e+00", NV_BROADCAST, 3},
    {RANKS WHOLE "sum 2" WHOLE_HALF "0", NV_REDUCE, 3},
    {RANKS WHOLE "sum -1" WHOLE_HALF "N/A" WHOLE_HALF "N/A", NV_SENDRECV, 3},
    /* The rows' arithmetic outweighs a command for another run, and a device list cut short. */
    {"broadcast_perf -g 3\n" RANKS "...\n" ALL_REDUCE_ROW, NV_ALL_REDUCE, 8},
};

START_TEST(every_layout_gives_the_same_row)
{
    nv_nccl_log *log = parse_as(readable[_i].text, "log");
    ck_assert_uint_eq(log->rows.count, 1);
    ck_assert_uint_eq(log->unread_lines.count, 0);
    ck_assert_uint_eq(log->rows.items[0].size_bytes, 1 << 30);
    ck_assert_double_eq(log->rows.items[0].time_us, 4000);
    nv_nccl_run run = {NV_COLLECTIVE_COUNT, 0};
    nv_error error;
    ck_assert_msg(identify(log, &run, &error), "%s", error.message);
    ck_assert_int_eq(run.collective, readable[_i].collective);
    ck_assert_uint_eq(run.rank_count, readable[_i].ranks);
    nv_nccl_log_free(log);
}

static const struct {
    const char *text;
    nv_nccl_run asked;
    const char *message;
} unsettled[] = {
    {SPLIT "none -1" SPLIT_HALF "N/A",
     {NV_COLLECTIVE_COUNT, 0},
     "log:1: these rows are those of alltoall or all_gather, and nothing says which; add --collective"},
    {WHOLE "none 0" WHOLE_HALF "0", {NV_COLLECTIVE_COUNT, 0}, "add -g N"},
    {SPLIT "none 0" SPLIT_HALF "0", {NV_COLLECTIVE_COUNT, 0}, "gather or scatter"},
    {"shuffle_perf\n" SPLIT "-1" SPLIT_HALF "0", {NV_COLLECTIVE_COUNT, 0}, "shuffle, which nvsim does not"},
    {WHOLE "sum -1 4000.0 268.44 0.00 0", {NV_COLLECTIVE_COUNT, 0}, "one rank"},
    {ALL_REDUCE_ROW WHOLE "sum -1 4000.0 268.44 402.65 0", {NV_COLLECTIVE_COUNT, 0}, "several runs"},
    {ALL_REDUCE_ROW, {NV_ALLTOALL, 0}, "those of all_reduce, not of the --collective given"},
    {ALL_REDUCE_ROW, {NV_COLLECTIVE_COUNT, 4}, "ran on 8 ranks, not on the 4"},
};

START_TEST(what_cannot_be_settled_is_named)
{
    nv_nccl_log *log = parse_as(unsettled[_i].text, "log");
    nv_nccl_run run = unsettled[_i].asked;
    nv_error error;
    ck_assert(!identify(log, &run, &error));
    ck_assert_msg(strstr(error.message, unsettled[_i].message), "%s", error.message);
    nv_nccl_log_free(log);
}

START_TEST(the_file_name_only_breaks_a_tie)
{
    const char *const texts[] = {SPLIT "none -1" SPLIT_HALF "N/A", ALL_REDUCE_ROW};
    const nv_collective_kind expected[] = {NV_ALLTOALL, NV_ALL_REDUCE};
    nv_nccl_log *log = parse_as(texts[_i], "all_gather/My-AllToAll.txt");
    nv_nccl_run run = {NV_COLLECTIVE_COUNT, 0};
    nv_error error;
    ck_assert(identify(log, &run, &error));
    ck_assert_int_eq(run.collective, expected[_i]);
    nv_nccl_log_free(log);
}

static const char *const damaged_rows[] = {
    ALL_REDUCE_HEAD,
    ALL_REDUCE_HEAD "   4000.0  268.44  469",
    ALL_REDUCE_HEAD "   400.0  268.44  469.76  0", /* a digit lost */
    ALL_REDUCE_HEAD "   4000,0  268,44  469,76  0",
    ALL_REDUCE_HEAD "   nan  nan  nan  0",
    ALL_REDUCE_HEAD "   0.00  0.00  0.00  0",
    "  1073741824  268435456  flo@t  sum  -1" ALL_REDUCE_HALF,
    "  10737#1824  268435456  float  sum  -1" ALL_REDUCE_HALF,
    "  1073741824  2684",
};

START_TEST(a_damaged_row_is_counted)
{
    char *text = nv_format(ALL_REDUCE_ROW "%s\n" ALL_REDUCE_ROW, damaged_rows[_i]);
    nv_nccl_log *log = parse_as(text, "log");
    ck_assert_uint_eq(log->rows.count, 2);
    ck_assert_uint_eq(log->unread_lines.count, 1);
    ck_assert_uint_eq(log->unread_lines.items[0], 2);
    nv_nccl_log_free(log);
    free(text);
}

START_TEST(each_table_keeps_its_own_context)
{
    nv_nccl_log *log = parse_as(
        "CUDA_VISIBLE_DEVICES=4,5,7 NCCL_ALGO=Tree ./reduce_perf\n" RANKS WHOLE "sum 0" WHOLE_HALF "0\n" WHOLE
        "max 0" WHOLE_HALF "0\n# Out of bounds values : 2 FAILED\n# Avg bus bandwidth : 1\n" ALL_REDUCE_HEAD
        "h" MESSAGE ALL_REDUCE_HALF,
        "log");
    ck_assert_uint_eq(log->tables.count, 3);
    const nv_nccl_table *tables = log->tables.items;
    for (int i = 0; i < 2; i++) {
        ck_assert_str_eq(tables[i].test, "reduce");
        ck_assert_str_eq(tables[i].algo, "Tree");
        ck_assert_str_eq(tables[i].gpu_name, "NVIDIA A100-SXM4-80GB");
        ck_assert_uint_eq(tables[i].host_count, 2);
    }
    const nv_nccl_rank ranks[] = {{0, 4, 0}, {0, 7, 0}, {1, 5, 0}};
    ck_assert(memcmp(log->ranks.items, ranks, sizeof ranks) == 0);
    ck_assert(tables[1].found_wrong_values && !tables[2].found_wrong_values);
    ck_assert_uint_eq(tables[2].listed_ranks, 0);
    ck_assert_str_eq(tables[2].algo, "NVLS");
    ck_assert_str_eq(tables[2].proto, "SIMPLE");
    nv_nccl_log_free(log);
}

START_TEST(a_log_needs_rows_but_not_too_many)
{
    nv_error error;
    ck_assert(!nv_nccl_log_parse(RANKS, strlen(RANKS), "log", &error));
    ck_assert(strstr(error.message, "no row of nccl-tests"));
    nv_text text = {0};
    for (int i = 0; i <= NV_MAX_ROWS; i++)
        nv_text_add(&text, ALL_REDUCE_ROW);
    ck_assert(!nv_nccl_log_parse(text.chars, text.length, "log", &error));
    ck_assert(strstr(error.message, "more than 10000 rows"));
    nv_text_free(&text);
}

#define SAMPLES NVSIM_SOURCE_DIR "/../shared/samples/nccl-tests/"

/* Real logs, which are not part of the repository. */
static const struct {
    const char *file;
    uint32_t table, tables, rows; /* one of its tables, and the totals */
    nv_nccl_run run;
    double last_time_us;
} samples[] = {
    {"a100_old_columns_allreduce", 0, 1, 34, {NV_ALL_REDUCE, 8}, 63896},
    {"a100_old_columns_allgather", 0, 1, 34, {NV_ALL_GATHER, 8}, 33646},
    {"a100_old_columns_alltoall", 0, 1, 34, {NV_ALLTOALL, 8}, 33508},
    {"a100_old_columns_broadcast", 0, 1, 34, {NV_BROADCAST, 8}, 36896},
    {"a100_old_columns_reduce", 0, 1, 34, {NV_REDUCE, 8}, 37613},
    {"a100_old_columns_reducescatter", 0, 1, 34, {NV_REDUCE_SCATTER, 8}, 32464},
    {"a100_srun_prefix", 0, 1, 29, {NV_ALL_REDUCE, 16}, 51406},
    {"dgx2_old_five_tables", 0, 5, 155, {NV_ALL_GATHER, 12}, 106773},
    {"dgx2_old_five_tables", 1, 5, 155, {NV_ALL_REDUCE, 12}, 127453},
    {"dgx2_old_five_tables", 2, 5, 155, {NV_BROADCAST, 12}, 70321},
    {"dgx2_old_five_tables", 3, 5, 155, {NV_REDUCE, 12}, 69989},
    {"dgx2_old_five_tables", 4, 5, 155, {NV_REDUCE_SCATTER, 12}, 122722},
    {"gh200_indented", 0, 1, 25, {NV_ALL_REDUCE, 8}, 1916.4},
    {"h100_graph_symmetric", 0, 1, 22, {NV_ALL_REDUCE, 4}, 83.95},
    {"h100_info_splits_rows", 0, 1, 6, {NV_ALL_REDUCE, 6}, 32315.6},
    {"h100_mpirun_prefix", 0, 1, 32, {NV_ALL_REDUCE, 8}, 62239},
    {"h100_rows_without_header", 8, 9, 9, {NV_ALL_REDUCE, 4}, 34221.4},
    {"k80_2019", 0, 1, 11, {NV_ALL_REDUCE, 2}, 1752724},
};

START_TEST(a_real_log_gives_its_rows)
{
    nv_error error;
    char *path = nv_format(SAMPLES "%s.log", samples[_i].file);
    nv_nccl_log *log = nv_nccl_log_read(path, &error);
    free(path);
    ck_assert_msg(log, "%s", error.message);
    log->name[0] = '\0'; /* it must not need the file's name */
    ck_assert_uint_eq(log->tables.count, samples[_i].tables);
    ck_assert_uint_eq(log->rows.count, samples[_i].rows);
    ck_assert_uint_eq(log->unread_lines.count, 0);
    nv_nccl_table table = log->tables.items[0] = log->tables.items[samples[_i].table];
    ck_assert_double_eq(log->rows.items[table.first_row + table.row_count - 1].time_us,
                        samples[_i].last_time_us);
    nv_nccl_run run = {NV_COLLECTIVE_COUNT, 0};
    ck_assert_msg(identify(log, &run, &error), "%s", error.message);
    ck_assert_int_eq(run.collective, samples[_i].run.collective);
    ck_assert_uint_eq(run.rank_count, samples[_i].run.rank_count);
    nv_nccl_log_free(log);
}

void add_tests(TCase *tests)
{
    if (access(SAMPLES, R_OK) == 0)
        tcase_add_loop_test(tests, a_real_log_gives_its_rows, 0, NV_COUNT(samples));
    tcase_add_loop_test(tests, every_layout_gives_the_same_row, 0, NV_COUNT(readable));
    tcase_add_loop_test(tests, what_cannot_be_settled_is_named, 0, NV_COUNT(unsettled));
    tcase_add_loop_test(tests, the_file_name_only_breaks_a_tie, 0, 2);
    tcase_add_loop_test(tests, a_damaged_row_is_counted, 0, NV_COUNT(damaged_rows));
    tcase_add_test(tests, each_table_keeps_its_own_context);
    tcase_add_test(tests, a_log_needs_rows_but_not_too_many);
}
