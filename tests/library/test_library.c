/* libnvsim through its public header alone. Under ASan, each test also ends with a check for leaks. */
#include "support/suite.h"

#include <nvsim/nvsim.h>

#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define assert_says(text, part) ck_assert_msg(strstr(text, part), "'%s' lacks '%s'", text, part)

static nvsim_setup *copy_on(const char *topology, const char *sizes)
{
    nvsim_setup *setup = nvsim_setup_create(topology);
    nvsim_option(setup, "collective", "p2p");
    nvsim_option(setup, "sizes", sizes);
    return setup;
}

static double figure(nvsim_result *result, const char *field)
{
    ck_assert_msg(nvsim_status_of(result) == NVSIM_OK, "%s", nvsim_error(result));
    double value = nvsim_number(result, 0, field);
    nvsim_result_free(result);
    return value;
}

static void assert_fails(nvsim_result *result, nvsim_status status, const char *cause)
{
    assert_says(nvsim_error(result), cause);
    ck_assert_int_eq(nvsim_status_of(result), status);
    nvsim_result_free(result);
}

/* A P100 pair has one link of 20 GB/s, and a packet of 16 flits has one more for its header. */
#define P100_COPY_GBS (20.0 * 16 / 17)

static void assert_p100_copy_works(void)
{
    nvsim_setup *setup = copy_on("dgx1_p100", "256M");
    assert_near(figure(nvsim_run(setup), "busbw_gbs"), P100_COPY_GBS, 0.02);
    nvsim_setup_free(setup);
}

START_TEST(machines_overrides_and_faults_in_one_process)
{
    nvsim_setup *whole = copy_on("dgx_h100", "1G");
    nvsim_setup *damaged = nvsim_setup_copy(whole);
    nvsim_fault(damaged, "switch_down,on=nvswitch0");
    nvsim_fault(damaged, "switch_down,on=nvswitch1");
    double whole_gbs = figure(nvsim_run(whole), "busbw_gbs");
    assert_p100_copy_works();
    assert_near(figure(nvsim_run(damaged), "busbw_gbs"), whole_gbs * (18 - 5 - 4) / 18, 0.01);

    ck_assert_double_eq(figure(nvsim_info(whole), "gpu_nvlink_gbs"), 18 * 25);
    nvsim_set(whole, "nvlink.generation", "no such");
    nvsim_set_number(whole, "nvlink.generation", 5);
    ck_assert_double_eq(figure(nvsim_info(whole), "gpu_nvlink_gbs"), 18 * 50);
    nvsim_setup_free(whole);
    nvsim_setup_free(damaged);
}
END_TEST

START_TEST(a_result_is_as_whole_as_the_commands)
{
    static const char *const lists[][2] = {{"explain", "\"busiest_links\""},
                                           {"links", "\"links\""},
                                           {"events", "\"events\""},
                                           {"counters", "\"link_counters\""}};
    nvsim_setup *setup = copy_on("dgx_h100", "64K");
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        for (int asked = 1; asked >= 0; asked--) {
            nvsim_option(setup, lists[i][0], asked ? "true" : "false");
            nvsim_result *result = nvsim_run(setup);
            ck_assert_msg(nvsim_status_of(result) == NVSIM_OK, "%s", nvsim_error(result));
            ck_assert_int_eq(strstr(nvsim_json(result), lists[i][1]) != NULL, asked);
            ck_assert(strcmp(nvsim_output(result), nvsim_json(result)) == 0);
            nvsim_result_free(result);
        }
    }
    nvsim_setup_free(setup);
}
END_TEST

START_TEST(any_command_runs_by_its_name)
{
    char baseline[] = "/tmp/nvsim-baseline-XXXXXX";
    close(mkstemp(baseline));
    nvsim_setup *setup = copy_on("dgx1_p100", "16M");
    nvsim_option(setup, "output", baseline);
    double saved_gbs = figure(nvsim_call("run", setup), "busbw_gbs");
    assert_fails(nvsim_call("rnu", setup), NVSIM_BAD_INPUT, "unknown command 'rnu'");
    assert_fails(nvsim_call(NULL, setup), NVSIM_BAD_INPUT, "NULL");
    nvsim_setup_free(setup);

    setup = nvsim_setup_empty();
    assert_fails(nvsim_call("check", setup), NVSIM_BAD_INPUT, "baselines");
    nvsim_option(setup, "baselines", baseline);
    ck_assert_double_eq(figure(nvsim_call("check", setup), "now"), saved_gbs);
    nvsim_set(setup, "nvlink.lane_gbps", "10");
    assert_fails(nvsim_call("check", setup), NVSIM_OUT_OF_TOLERANCE, "1 of 1 baseline failed");
    nvsim_setup_free(setup);
    unlink(baseline);

    setup = nvsim_setup_create("dgx1_p100");
    nvsim_option(setup, "to", "dot");
    nvsim_result *drawing = nvsim_call("export", setup);
    ck_assert_ptr_nonnull(strstr(nvsim_output(drawing), "gpu7"));
    ck_assert_ptr_null(nvsim_json(drawing));
    nvsim_result_free(drawing);
    nvsim_setup_free(setup);
}
END_TEST

static size_t row_named(const nvsim_result *result, const char *name)
{
    size_t row = 0;
    while (row < nvsim_row_count(result) && strcmp(nvsim_text(result, row, "name"), name) != 0)
        row++;
    ck_assert_msg(row < nvsim_row_count(result), "%s is not listed", name);
    return row;
}

START_TEST(commands_and_their_options_are_listed)
{
    nvsim_result *commands = nvsim_options(NULL);
    assert_says(nvsim_text(commands, row_named(commands, "train"), "help"), "training");
    nvsim_result_free(commands);
    nvsim_result *options = nvsim_options("sweep");
    ck_assert_str_eq(nvsim_text(options, row_named(options, "restart_cost"), "default"), "10min");
    ck_assert_str_eq(nvsim_text(options, row_named(options, "shortage"), "choices"), "shrink;wait");
    ck_assert_str_eq(nvsim_text(options, row_named(options, "vary"), "type"), "texts");
    ck_assert_double_eq(nvsim_number(options, row_named(options, "topology"), "operand"), 1);
    nvsim_result_free(options);
    assert_fails(nvsim_options("none"), NVSIM_BAD_INPUT, "unknown command");
}
END_TEST

START_TEST(flows_end_in_the_shared_library)
{
    nvsim_setup *setup = copy_on("dgx1_p100", "256M");
    nvsim_option(setup, "fidelity", "flow");
    assert_near(figure(nvsim_run(setup), "busbw_gbs"), P100_COPY_GBS, 0.02);
    nvsim_setup_free(setup);
}
END_TEST

START_TEST(rows_counters_and_warnings_outlive_the_setup)
{
    nvsim_setup *setup = copy_on("dgx1_p100", "4K,1M");
    nvsim_option(setup, "fidelity", "packet");
    nvsim_fault(setup, "link_down,on=gpu7/link0");
    nvsim_result *result = nvsim_run(setup);
    nvsim_setup_free(setup);

    ck_assert_str_eq(nvsim_error(result), "");
    ck_assert_uint_eq(nvsim_row_count(result), 2);
    ck_assert_str_eq(nvsim_text(result, 1, "size_bytes"), "1048576");
    ck_assert_str_eq(nvsim_text(result, 1, "fidelity"), "packet");
    ck_assert_double_eq(nvsim_number(result, 1, "packet_hops"), 1048576.0 / 256);
    ck_assert_str_eq(nvsim_field(result, 0), "collective");
    assert_says(nvsim_warning(result, 0), "touches nothing in use");
    assert_says(nvsim_json(result), "\"format\": \"nvsim-result\"");

    ck_assert_ptr_null(nvsim_warning(result, 1));
    ck_assert_ptr_null(nvsim_field(result, 1000));
    ck_assert_ptr_null(nvsim_text(result, 2, "algo"));
    ck_assert_ptr_null(nvsim_text(result, 0, NULL));
    ck_assert_double_nan(nvsim_number(result, 0, "algo"));
    ck_assert_double_nan(nvsim_number(result, 0, "busbw"));
    nvsim_result_free(result);
}
END_TEST

START_TEST(a_failed_job_keeps_its_rows)
{
    nvsim_setup *setup = copy_on("dgx1_p100", "4K,256M");
    nvsim_fault(setup, "gpu_down,on=gpu1,at=1ms");
    nvsim_result *result = nvsim_run(setup);
    ck_assert_str_eq(nvsim_text(result, 0, "status"), "ok");
    ck_assert_str_eq(nvsim_text(result, 1, "status"), "failed");
    ck_assert_double_nan(nvsim_number(result, 1, "time_us"));
    assert_fails(result, NVSIM_JOB_FAILED, "gpu1");
    nvsim_setup_free(setup);
}
END_TEST

START_TEST(steps_and_availability)
{
    nvsim_setup *setup = nvsim_setup_create("dgx_h100");
    nvsim_setup *job = nvsim_setup_copy(setup);
    nvsim_option(job, "job", NVSIM_SOURCE_DIR "/examples/jobs/operations.json");
    ck_assert_double_gt(figure(nvsim_train(job), "step_ms"), 0);

    /* With no faults to speak of, 9 minutes in 10 are work. */
    nvsim_option(setup, "job-mtbf", "36500d");
    nvsim_option(setup, "runs", "2");
    nvsim_option(setup, "checkpoint-interval", "9min");
    nvsim_option(setup, "checkpoint_cost", "1min");
    assert_near(figure(nvsim_availability(setup), "goodput"), 0.9, 0.001);
    assert_fails(nvsim_run(setup), NVSIM_BAD_INPUT, "nvsim_run: unknown option 'job-mtbf'");
    nvsim_setup_free(setup);
    nvsim_setup_free(job);
}
END_TEST

static void make_mistakes(void)
{
    static const struct {
        void (*change)(nvsim_setup *, const char *, const char *);
        const char *name, *value, *cause;
    } mistakes[] = {
        {nvsim_option, "topology", "absent.json", "absent.json"},
        {nvsim_option, "sizse", "1M", "did you mean 'sizes'"},
        {nvsim_option, "sizes", "many", "--sizes"},
        {nvsim_option, "fault", "link_dwon", "link_down"},
        {nvsim_option, "sizes", NULL, "nvsim_option: an argument is NULL"},
        {nvsim_set, "nvlink.bre", "0", "did you mean 'ber'"},
        {nvsim_set, NULL, "0", "nvsim_set: an argument is NULL"},
    };
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++) {
        nvsim_setup *setup = copy_on("dgx1_p100", "1K");
        mistakes[i].change(setup, mistakes[i].name, mistakes[i].value);
        nvsim_option(setup, "seed", "2");
        nvsim_result *result = nvsim_run(setup);
        ck_assert_uint_eq(nvsim_row_count(result), 0);
        ck_assert_ptr_null(nvsim_json(result));
        assert_fails(result, NVSIM_BAD_INPUT, mistakes[i].cause);
        nvsim_setup_free(setup);
    }
}

static int count_open_descriptors(void)
{
    int count = 0;
    for (int descriptor = 0; descriptor < 256; descriptor++)
        count += fcntl(descriptor, F_GETFD) != -1;
    return count;
}

START_TEST(nothing_is_printed_flushed_or_left_behind)
{
    int printed = memfd_create("printed", 0);
    int before[] = {dup(STDOUT_FILENO), dup(STDERR_FILENO)};
    FILE *buffered = fdopen(dup(printed), "w");
    fputs("not yet flushed", buffered);
    dup2(printed, STDOUT_FILENO);
    dup2(printed, STDERR_FILENO);
    int open_before = count_open_descriptors();

    make_mistakes();
    assert_p100_copy_works();
    dup2(before[0], STDOUT_FILENO);
    dup2(before[1], STDERR_FILENO);
    ck_assert_int_eq(lseek(printed, 0, SEEK_END), 0);
    ck_assert_int_eq(count_open_descriptors(), open_before);
    ck_assert(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
    fclose(buffered);
}
END_TEST

START_TEST(null_is_taken_everywhere)
{
    nvsim_set(NULL, "nodes", "2");
    nvsim_set_number(NULL, "nodes", 2);
    nvsim_fault(NULL, NULL);
    nvsim_setup_free(nvsim_setup_copy(NULL));
    assert_fails(nvsim_info(NULL), NVSIM_SYSTEM_ERROR, "NULL");
    assert_fails(NULL, NVSIM_SYSTEM_ERROR, "out of memory");
    ck_assert(!nvsim_row_count(NULL) && !nvsim_text(NULL, 0, "algo") && !nvsim_json(NULL));
    ck_assert(!nvsim_field(NULL, 0) && !nvsim_warning(NULL, 0) && isnan(nvsim_number(NULL, 0, "gpus")));

    nvsim_setup *setup = nvsim_setup_create(NULL);
    nvsim_setup *copy = nvsim_setup_copy(setup);
    assert_fails(nvsim_run(copy), NVSIM_BAD_INPUT, "nvsim_setup_create: an argument is NULL");
    nvsim_setup_free(setup);
    nvsim_setup_free(copy);
}
END_TEST

static void reap_all(int number)
{
    (void)number;
    int cause = errno;
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    errno = cause;
}

START_TEST(the_hosts_signals_stay_its_own)
{
    signal(SIGCHLD, SIG_IGN);
    assert_p100_copy_works();

    /* Without SA_RESTART, the timer interrupts every call that waits. */
    const int numbers[] = {SIGCHLD, SIGALRM, SIGINT, SIGSEGV};
    for (size_t i = 0; i < 4; i++)
        sigaction(numbers[i], &(struct sigaction){.sa_handler = reap_all}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    nvsim_setup *setup = copy_on("dgx1_p100", "256M");
    nvsim_result *result = nvsim_run(setup);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    assert_near(figure(result, "busbw_gbs"), P100_COPY_GBS, 0.02);
    nvsim_setup_free(setup);
    for (size_t i = 0; i < 4; i++)
        ck_assert(signal(numbers[i], SIG_DFL) == reap_all);
}
END_TEST

START_TEST(the_hosts_locale_and_rounding_change_nothing)
{
    nvsim_setup *setup = copy_on("dgx1_p100", "1.5M");
    nvsim_set(setup, "nvlink.lane_gbps", "12.5");
    nvsim_result *plain = nvsim_run(setup);
    ck_assert_str_eq(nvsim_error(plain), "");

    setenv("LOCPATH", NVSIM_LOCALE_DIR, 1);
    ck_assert_ptr_nonnull(setlocale(LC_NUMERIC, "comma"));
    ck_assert_str_eq(localeconv()->decimal_point, ",");
    fesetround(FE_UPWARD);
    nvsim_set_number(setup, "nvlink.lane_gbps", 12.5);
    nvsim_result *foreign = nvsim_run(setup);
    ck_assert_int_eq(fegetround(), FE_UPWARD);
    ck_assert_str_eq(localeconv()->decimal_point, ",");
    ck_assert_int_eq(strcmp(nvsim_json(foreign), nvsim_json(plain)), 0);
    nvsim_result_free(plain);
    nvsim_result_free(foreign);
    nvsim_setup_free(setup);
}
END_TEST

START_TEST(a_worker_that_aborts_or_cannot_start_is_an_error)
{
    nvsim_setup *setup = copy_on("dgx1_p100", "1K");
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    pthread_atfork(NULL, NULL, abort); /* as a broken assertion would */
    assert_fails(nvsim_run(setup), NVSIM_SYSTEM_ERROR, "a worker process ended early");

    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, files.rlim_max});
    nvsim_result *result = nvsim_run(setup);
    setrlimit(RLIMIT_NOFILE, &files);
    assert_fails(result, NVSIM_SYSTEM_ERROR, "cannot start a worker process");
    nvsim_setup_free(setup);
}
END_TEST

START_TEST(a_kept_machine_outlives_its_file_and_its_first_setup)
{
    char path[] = "/tmp/nvsim-kept-XXXXXX";
    int file = mkstemp(path);
    dprintf(file, "{\"extends\": \"dgx1_p100\"}");
    close(file);
    nvsim_setup *setup = copy_on(path, "256M");
    nvsim_result *kept = nvsim_keep(setup);
    unlink(path);
    ck_assert_int_eq(nvsim_status_of(kept), NVSIM_OK);
    nvsim_result_free(kept);
    nvsim_setup *copy = nvsim_setup_copy(setup);
    nvsim_setup_free(setup);
    assert_near(figure(nvsim_run(copy), "busbw_gbs"), P100_COPY_GBS, 0.02);
    nvsim_set(copy, "nvlink.lanes", "4");
    assert_fails(nvsim_run(copy), NVSIM_BAD_INPUT, "no such file");
    assert_fails(nvsim_keep(copy), NVSIM_BAD_INPUT, "no such file");
    nvsim_setup_free(copy);
    ck_assert_int_eq(waitpid(-1, NULL, WNOHANG), -1);
}
END_TEST

START_TEST(a_task_reports_its_stage_and_can_be_cancelled)
{
    nvsim_setup *setup = copy_on("dgx_h100", "1T");
    nvsim_option(setup, "fidelity", "packet");
    for (int is_kept = 0; is_kept < 2; is_kept++) {
        if (is_kept)
            nvsim_result_free(nvsim_keep(setup));
        nvsim_task *task = nvsim_start("run", setup);
        while (!*nvsim_stage(task))
            ck_assert(!nvsim_wait(task, -1));
        ck_assert_double_lt(nvsim_progress(task), 1);
        nvsim_cancel(task);
    }
    nvsim_setup_free(setup);
    ck_assert_int_eq(waitpid(-1, NULL, WNOHANG), -1);
}
END_TEST

/* ASan neither survives a limit on address space, nor a fork while another thread allocates. */
#ifndef NVSIM_SANITIZE
static void *run_setup(void *setup)
{
    return nvsim_run(setup);
}

START_TEST(threads_with_small_stacks_share_a_setup)
{
    nvsim_setup *setup = copy_on("dgx1_p100", "256M");
    pthread_t threads[4];
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, 32 << 10);
    for (size_t i = 0; i < 4; i++)
        ck_assert_int_eq(pthread_create(&threads[i], &small_stack, run_setup, setup), 0);
    for (size_t i = 0; i < 4; i++) {
        void *result = NULL;
        pthread_join(threads[i], &result);
        assert_near(figure(result, "busbw_gbs"), P100_COPY_GBS, 0.02);
    }
    nvsim_setup_free(setup);
}
END_TEST

/* Takes all memory, then gives it back in ever larger amounts, so that one allocation after another fails. */
START_TEST(a_lack_of_memory_is_an_error)
{
    struct rlimit before;
    getrlimit(RLIMIT_AS, &before);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    setrlimit(RLIMIT_AS, &(struct rlimit){256 << 20, before.rlim_max});
    void **hoard = NULL;
    for (size_t size_bytes = 1 << 16; size_bytes >= 16; size_bytes /= 4)
        for (void **block; (block = malloc(size_bytes)); hoard = block)
            *block = hoard;

    int in_host = 0, in_worker = 0, otherwise = 0;
    for (double gpus = NAN; gpus != 8 && hoard;) {
        nvsim_setup *setup = copy_on("dgx_h100", "1K");
        nvsim_result *result = nvsim_info(setup);
        const char *message = nvsim_error(result);
        gpus = nvsim_number(result, 0, "gpus");
        if (nvsim_status_of(result) == NVSIM_SYSTEM_ERROR && strstr(message, "memory"))
            ++*(strstr(message, "worker") ? &in_worker : &in_host);
        else
            otherwise += gpus != 8;
        nvsim_result_free(result);
        nvsim_setup_free(setup);
        void **next = *hoard;
        free(hoard);
        hoard = next;
    }
    setrlimit(RLIMIT_AS, &before);
    ck_assert_msg(hoard && in_host > 0 && in_worker > 0 && otherwise == 0, "%d, %d and %d failures", in_host,
                  in_worker, otherwise);
}
END_TEST
#endif

void add_tests(TCase *tests)
{
    tcase_add_test(tests, machines_overrides_and_faults_in_one_process);
    tcase_add_test(tests, a_result_is_as_whole_as_the_commands);
    tcase_add_test(tests, any_command_runs_by_its_name);
    tcase_add_test(tests, commands_and_their_options_are_listed);
    tcase_add_test(tests, flows_end_in_the_shared_library);
    tcase_add_test(tests, rows_counters_and_warnings_outlive_the_setup);
    tcase_add_test(tests, a_failed_job_keeps_its_rows);
    tcase_add_test(tests, steps_and_availability);
    tcase_add_test(tests, nothing_is_printed_flushed_or_left_behind);
    tcase_add_test(tests, null_is_taken_everywhere);
    tcase_add_test(tests, the_hosts_signals_stay_its_own);
    tcase_add_test(tests, the_hosts_locale_and_rounding_change_nothing);
    tcase_add_test(tests, a_worker_that_aborts_or_cannot_start_is_an_error);
    tcase_add_test(tests, a_kept_machine_outlives_its_file_and_its_first_setup);
    tcase_add_test(tests, a_task_reports_its_stage_and_can_be_cancelled);
#ifndef NVSIM_SANITIZE
    tcase_add_test(tests, threads_with_small_stacks_share_a_setup);
    tcase_add_test(tests, a_lack_of_memory_is_an_error);
#endif
}
