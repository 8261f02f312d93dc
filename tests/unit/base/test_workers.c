#include "base/workers.h"
#include "support/suite.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    int gate[2]; /* task 0 waits here until the caller has heard from task 1 */
    int signal_number;
    nv_text taken;
} record;

static bool say_index(void *self, uint32_t index, nv_worker *worker, nv_text *output, nv_error *error)
{
    (void)self, (void)worker, (void)error;
    nv_text_add(output, "%u", index);
    return true;
}

static bool keep_bytes(void *self, uint32_t index, const nv_text *bytes, nv_error *error)
{
    (void)index, (void)error;
    nv_text_add_bytes(&((record *)self)->taken, bytes->chars, bytes->length);
    return true;
}

static bool keep_failure(void *self, uint32_t index, nv_error *error)
{
    nv_text_add(&((record *)self)->taken, "[%u: %d %s]", index, error->status, error->message);
    return true;
}

static bool hold_back_first(void *self, uint32_t index, nv_worker *worker, nv_text *output, nv_error *error)
{
    char byte = 0;
    if (index == 0 && read(((record *)self)->gate[0], &byte, 1) != 1)
        return false;
    /* With two jobs, task 2 starts only once task 1 has ended. */
    if (index == 2)
        nv_worker_send(worker, "", 0);
    return say_index(self, index, worker, output, error);
}

static bool release_first(void *self, uint32_t index, const nv_text *message, nv_error *error)
{
    (void)index, (void)message, (void)error;
    return write(((record *)self)->gate[1], "x", 1) == 1;
}

START_TEST(outputs_come_in_order_or_as_finished)
{
    record seen = {0};
    ck_assert_int_eq(pipe(seen.gate), 0);
    nv_tasks tasks = {3, 2, _i == 1, &seen, hold_back_first, keep_bytes, NULL, release_first};
    nv_error error;
    ck_assert(nv_workers_run(&tasks, &error));
    ck_assert_uint_eq(seen.taken.length, 3);
    if (tasks.in_order)
        ck_assert_str_eq(seen.taken.chars, "012");
    else
        ck_assert_int_eq(seen.taken.chars[0], '1');
    nv_text_free(&seen.taken);
}
END_TEST

enum {
    LARGE_BYTES = 3000000
};

static bool say_a_lot(void *self, uint32_t index, nv_worker *worker, nv_text *output, nv_error *error)
{
    (void)self, (void)worker, (void)error;
    for (uint32_t i = 0; i < LARGE_BYTES; i++)
        nv_text_add_bytes(output, &(char){(char)((i + index) % 127)}, 1);
    return true;
}

START_TEST(outputs_larger_than_a_pipe_arrive_whole)
{
    record seen = {0};
    nv_tasks tasks = {2, 2, true, &seen, say_a_lot, keep_bytes, NULL, NULL};
    nv_error error;
    ck_assert(nv_workers_run(&tasks, &error));
    ck_assert_uint_eq(seen.taken.length, 2 * LARGE_BYTES);
    uint32_t wrong = 0;
    for (uint32_t i = 0; i < 2 * LARGE_BYTES; i++)
        wrong += seen.taken.chars[i] != (char)((i % LARGE_BYTES + i / LARGE_BYTES) % 127);
    ck_assert_uint_eq(wrong, 0);
    nv_text_free(&seen.taken);
}
END_TEST

static bool fail_then_die(void *self, uint32_t index, nv_worker *worker, nv_text *output, nv_error *error)
{
    if (index == 1)
        return nv_fail(error, NV_BAD_INPUT, "no good");
    if (index == 2) {
        fputs("last\nwords\n", stderr);
        raise(((record *)self)->signal_number);
    }
    return say_index(self, index, worker, output, error);
}

START_TEST(failures_and_crashes_are_errors)
{
    unsetenv("NVSIM_WORKER_STDERR");
    record seen = {.signal_number = SIGTERM};
    nv_tasks tasks = {4, 3, true, &seen, fail_then_die, keep_bytes, keep_failure, NULL};
    nv_error error;
    ck_assert(nv_workers_run(&tasks, &error));
    ck_assert_str_eq(seen.taken.chars,
                     "0[1: 2 no good][2: 4 a worker process ended early (Terminated): last words]3");
    nv_text_free(&seen.taken);

    tasks.take_failure = NULL;
    ck_assert(!nv_workers_run(&tasks, &error));
    ck_assert_str_eq(error.message, "no good");
    ck_assert_str_eq(seen.taken.chars, "0");
    ck_assert_int_eq(waitpid(-1, NULL, WNOHANG), -1);
    nv_text_free(&seen.taken);
}
END_TEST

static void do_nothing(int number)
{
    (void)number;
}

START_TEST(an_interrupted_worker_ends_the_run_and_is_no_failure)
{
    signal(SIGINT, do_nothing);
    record seen = {.signal_number = SIGINT};
    nv_tasks tasks = {4, 1, true, &seen, fail_then_die, keep_bytes, keep_failure, NULL};
    nv_error error;
    ck_assert(!nv_workers_run(&tasks, &error));
    ck_assert_str_eq(error.message, "interrupted");
    ck_assert_str_eq(seen.taken.chars, "0[1: 2 no good]");
    ck_assert(signal(SIGINT, SIG_DFL) == do_nothing);
    nv_text_free(&seen.taken);
}
END_TEST

START_TEST(the_callers_children_and_buffers_are_left_alone)
{
    pid_t other = fork();
    if (other == 0)
        _exit(7);
    FILE *file = tmpfile();
    ck_assert_ptr_nonnull(file);
    fputs("once", file);
    nv_tasks tasks = {.count = 3, .work = say_index};
    nv_error error;
    ck_assert(nv_workers_run(&tasks, &error));

    int status = 0;
    ck_assert_int_eq(waitpid(other, &status, 0), other);
    ck_assert_int_eq(WEXITSTATUS(status), 7);
    fflush(file);
    ck_assert_int_eq(lseek(fileno(file), 0, SEEK_END), strlen("once"));
    fclose(file);

    signal(SIGCHLD, SIG_IGN);
    ck_assert(nv_workers_run(&tasks, &error));
    signal(SIGCHLD, SIG_DFL);
}
END_TEST

static bool wait_for_ever(void *self, uint32_t index, nv_worker *worker, nv_text *output, nv_error *error)
{
    (void)index, (void)worker, (void)output, (void)error;
    return write(((record *)self)->gate[1], "x", 1) == 1 && pause() == 0;
}

static bool run_inner_worker(void *self, uint32_t index, nv_worker *worker, nv_text *output, nv_error *error)
{
    (void)index, (void)worker, (void)output;
    return nv_workers_run(&(nv_tasks){.count = 1, .self = self, .work = wait_for_ever}, error);
}

START_TEST(nested_workers_die_with_their_caller)
{
    record seen = {0};
    ck_assert_int_eq(pipe(seen.gate), 0);
    pid_t caller = fork();
    if (caller == 0) {
        nv_error error;
        _exit(nv_workers_run(&(nv_tasks){.count = 1, .self = &seen, .work = run_inner_worker}, &error));
    }
    close(seen.gate[1]);
    char byte = 0;
    ck_assert_int_eq(read(seen.gate[0], &byte, 1), 1);
    kill(caller, SIGKILL);
    waitpid(caller, NULL, 0);
    /* The pipe ends only when no process holds it open. */
    ck_assert_int_eq(read(seen.gate[0], &byte, 1), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, outputs_come_in_order_or_as_finished, 0, 2);
    tcase_add_test(tests, outputs_larger_than_a_pipe_arrive_whole);
    tcase_add_test(tests, failures_and_crashes_are_errors);
    tcase_add_test(tests, an_interrupted_worker_ends_the_run_and_is_no_failure);
    tcase_add_test(tests, the_callers_children_and_buffers_are_left_alone);
    tcase_add_test(tests, nested_workers_die_with_their_caller);
}
