/* SimGrid starts once in a process, so each case runs in a worker and sends back what it saw. */
#include "base/workers.h"
#include "sim/actors/agenda.h"
#include "simgrid/runtime.h"
#include "support/suite.h"

#include <inttypes.h>

enum {
    CROWD = 700 /* more than may be alive at once */
};

typedef struct {
    nv_actor_body scheduler;
    bool (*handle)(void *self, const nv_signal *signal);
    const char *expected;
    nv_agenda *agenda;
    nv_text *seen;
    uint32_t handled;
} scene;

static bool play(void *self, uint32_t index, nv_worker *worker, nv_text *output, nv_error *error)
{
    (void)index, (void)worker;
    scene *stage = self;
    if (!nv_engine_start(error))
        return false;
    stage->seen = output;
    nv_role role = {"element", 64, stage->handle};
    stage->agenda = nv_agenda_create(&role, stage);
    nv_engine_run(stage->scheduler, stage);
    return true;
}

static bool compare(void *self, uint32_t index, const nv_text *output, nv_error *error)
{
    (void)index, (void)error;
    ck_assert_str_eq(nv_text_get(output), ((scene *)self)->expected);
    return true;
}

static void check_scene(scene stage)
{
    nv_error error = {0};
    nv_tasks tasks = {.count = 1, .self = &stage, .work = play, .take_output = compare};
    ck_assert_msg(nv_workers_run(&tasks, &error), "%s", error.message);
}

static bool note_time(void *self, const nv_signal *signal)
{
    scene *stage = self;
    nv_text_add(stage->seen, "%u@%" PRId64 "/%.0f ", signal->element, nv_agenda_now_ps(stage->agenda),
                nv_engine_clock_s() * 1e12);
    if (signal->about > 0)
        nv_agenda_post(stage->agenda, 0, (nv_signal){.element = signal->about});
    return true;
}

static void post_out_of_order(void *self)
{
    nv_agenda *agenda = ((scene *)self)->agenda;
    nv_agenda_post(agenda, 10 * NV_SECOND + 1, (nv_signal){.element = 5});
    nv_agenda_post(agenda, 7, (nv_signal){.element = 2, .about = 4});
    nv_agenda_post(agenda, 7, (nv_signal){.element = 1});
    nv_agenda_post(agenda, 1, (nv_signal){.element = 3});
    nv_agenda_post(agenda, 10 * NV_SECOND, (nv_signal){.element = 3});
    nv_agenda_post(agenda, NV_NEVER, (nv_signal){.element = 6});
    nv_agenda_advance(agenda, 7);
    nv_text_add(((scene *)self)->seen, "| ");
    nv_agenda_advance(agenda, NV_NEVER - 1);
    nv_agenda_dismiss(agenda);
    nv_text_add(((scene *)self)->seen, "%u left", nv_agenda_pending(agenda));
}

START_TEST(signals_come_by_time_then_by_posting_on_simgrids_clock)
{
    check_scene((scene){.scheduler = post_out_of_order,
                        .handle = note_time,
                        .expected = "3@1/1 2@7/7 1@7/7 4@7/7 | 3@10000000000000/10000000000000 "
                                    "5@10000000000001/10000000000001 0 left"});
}
END_TEST

static bool sleep_once(void *self, const nv_signal *signal)
{
    scene *stage = self;
    stage->handled++;
    if (signal->what == 0)
        nv_agenda_post(stage->agenda, NV_US, (nv_signal){.element = signal->element, .what = 1});
    return signal->what == 0;
}

static void wake_everyone(void *self)
{
    scene *stage = self;
    for (uint32_t element = 0; element < CROWD; element++)
        nv_agenda_post(stage->agenda, 0, (nv_signal){.element = element});
    nv_agenda_advance(stage->agenda, NV_MS);
    nv_text_add(stage->seen, "%u signals, %" PRIu64 " wake-ups", stage->handled,
                nv_agenda_wakeups(stage->agenda));
}

START_TEST(actors_that_had_to_end_are_started_again)
{
    check_scene(
        (scene){.scheduler = wake_everyone, .handle = sleep_once, .expected = "1400 signals, 1400 wake-ups"});
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, signals_come_by_time_then_by_posting_on_simgrids_clock);
    tcase_add_test(tests, actors_that_had_to_end_are_started_again);
}
