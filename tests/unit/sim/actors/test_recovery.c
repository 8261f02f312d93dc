/* The actors against the outcomes that `availability` takes from hardware/recovery.h, and bring-up by class.
 * The actors run without traffic, in a worker process because SimGrid starts only once in each. */
#include "base/workers.h"
#include "sim/actors/actors.h"
#include "simgrid/runtime.h"
#include "support/loading.h"
#include "support/suite.h"

#include <math.h>
#include <string.h>

#define LINK "gpu0/link3"

static void assert_outcome(nv_recovery_outcome outcome, nv_recovery_layer layer, double pause_s,
                           double outage_s)
{
    ck_assert_str_eq(nv_layer_names[outcome.layer], nv_layer_names[layer]);
    ck_assert_double_eq_tol(outcome.pause_s, pause_s, 1e-9);
    ck_assert_double_eq_tol(fmin(outcome.outage_s, 1e6), fmin(outage_s, 1e6), 1e-9);
}

START_TEST(a_fault_falls_back_until_a_layer_absorbs_it)
{
    nv_recovery_spec spec = {.lane_policy = NV_LANE_POLICY_HALF,
                             .recalibration = true,
                             .retraining = true,
                             .isolation = true,
                             .recalibration_ps = NV_MS,
                             .retrain_ps = 10 * NV_SECOND,
                             .recovery_limit = 3,
                             .detect_ps = 100 * NV_MS,
                             .drain_ps = 2 * NV_MS};
    nv_link_spec link = {.lanes = 2, .arq = true, .ack_timeout_ps = NV_US, .retry_limit = 16};
    nv_recovery recovery = nv_recovery_of(&spec);
    recovery.on[NV_LAYER_ARQ] = recovery.on[NV_LAYER_PREDICTION] = true;
    assert_outcome(nv_recover_noise(&recovery, &link, 15e-6), NV_LAYER_ARQ, 16e-6, 0);
    assert_outcome(nv_recover_noise(&recovery, &link, 17e-6), NV_LAYER_RECALIBRATION, 1.017e-3, 0);
    assert_outcome(nv_recover_signal_loss(&recovery, 0.5), NV_LAYER_RETRAINING, 0.102, 10.5);
    assert_outcome(nv_recover_dead_part(&recovery, true), NV_LAYER_PREDICTION, 0.002, INFINITY);
    assert_outcome(nv_recover_dead_lane(&recovery, &link), NV_LAYER_LANES, 0.001, 0);

    recovery.on[NV_LAYER_ARQ] = false;
    assert_outcome(nv_recover_noise(&recovery, &link, 0), NV_LAYER_RECALIBRATION, 0.001, 0);
    recovery.on[NV_LAYER_RECALIBRATION] = false;
    assert_outcome(nv_recover_noise(&recovery, &link, 0), NV_LAYER_RETRAINING, 0.102, 10);
    recovery.on[NV_LAYER_RETRAINING] = false;
    assert_outcome(nv_recover_noise(&recovery, &link, 0), NV_LAYER_ISOLATION, 0.102, INFINITY);
    recovery.on[NV_LAYER_ISOLATION] = false;
    assert_outcome(nv_recover_noise(&recovery, &link, 0), NV_LAYER_ROLLBACK, 0, INFINITY);
}
END_TEST

/* ---- Running the actors ---- */

typedef struct {
    void (*run)(nv_text *complaints); /* in the scheduler actor */
    nv_text *complaints;
} scene;

static void run_scene(void *self)
{
    ((scene *)self)->run(((scene *)self)->complaints);
}

static bool start_engine(void *self, uint32_t index, nv_worker *worker, nv_text *output, nv_error *error)
{
    (void)index, (void)worker;
    if (!nv_engine_start(error))
        return false;
    ((scene *)self)->complaints = output;
    nv_engine_run(run_scene, self);
    nv_text_add(output, "done");
    return true;
}

static bool expect_no_complaint(void *self, uint32_t index, const nv_text *output, nv_error *error)
{
    (void)self, (void)index, (void)error;
    ck_assert_str_eq(nv_text_get(output), "done");
    return true;
}

static void check_in_engine(void (*run)(nv_text *complaints))
{
    nv_error error = {0};
    nv_tasks tasks = {
        .count = 1, .self = &(scene){run, NULL}, .work = start_engine, .take_output = expect_no_complaint};
    ck_assert_msg(nv_workers_run(&tasks, &error), "%s", error.message);
}

/* What became of LINK. */
typedef struct {
    nv_recovery_outcome outcome;
    uint32_t parts;   /* in the whole machine */
    bool others_kept; /* every other link is as it was brought up */
} observed;

/* The layer in the last entry of the log that names one. */
static nv_recovery_layer last_layer(const nv_event_log *log)
{
    for (uint32_t i = log->entries.count; i-- > 0;)
        for (nv_recovery_layer layer = NV_LAYER_FEC; layer < NV_LAYER_COUNT; layer++)
            if (strcmp(log->entries.items[i].layer, nv_layer_names[layer]) == 0)
                return layer;
    return NV_LAYER_ROLLBACK;
}

/* Runs the actors until they rest, with one fault or none. With `escalates`, LINK reaches its retry limit. */
static observed observe(const nv_topology *topology, const char *fault, bool escalates)
{
    uint32_t link = link_called(topology, LINK);
    nv_strings specs = {0};
    if (fault)
        nv_strings_add(&specs, fault);
    nv_faults faults;
    nv_error error;
    if (!nv_faults_read(&specs, topology, &faults, &error))
        abort();
    nv_actors *actors = nv_actors_create(topology, &faults, 1);
    nv_actors_bring_up(actors);
    nv_actors_start(actors);
    if (escalates)
        nv_actors_post(actors, 0, NV_LINK_ESCALATE, link, true);
    while (nv_agenda_pending(actors->agenda) > 0)
        nv_agenda_advance(actors->agenda, nv_agenda_next_ps(actors->agenda));
    nv_agenda_dismiss(actors->agenda);

    const nv_link_actor *actor = nv_link_actor_of(actors, link);
    bool up = nv_service_of(actors, link) == NV_LINK_UP;
    observed seen = {.parts = actors->parts.count, .others_kept = true};
    seen.outcome.layer = last_layer(&actors->log);
    seen.outcome.pause_s = (double)actor->silent_ps / NV_SECOND;
    seen.outcome.outage_s = !up ? INFINITY
                            : actor->isolated_ps > 0
                                ? (double)(actor->silent_ps + actor->isolated_ps) / NV_SECOND
                                : 0;
    seen.outcome.half_width = up && actor->width < nv_link_at(topology, link).spec->lanes;
    for (uint32_t other = 0; other < topology->link_count; other++)
        seen.others_kept &= other == link || (nv_link_actor_of(actors, other)->attempt == 1 &&
                                              nv_service_of(actors, other) == NV_LINK_UP);
    nv_actors_free(actors);
    nv_faults_free(&faults);
    nv_strings_free(&specs);
    return seen;
}

/* ---- The two agree ---- */

static void compare_faults(const nv_topology *topology, nv_text *complaints)
{
    nv_recovery recovery = nv_recovery_of(&topology->recovery);
    const nv_link_spec *spec = spec_called(topology, LINK);
    const struct {
        const char *fault;
        nv_recovery_outcome stated;
    } cases[] = {
        {NULL, nv_recover_signal_loss(&recovery, 0)},
        {"link_flap,on=" LINK ",at=1us,for=10us", nv_recover_signal_loss(&recovery, 10e-6)},
        {"link_flap,on=" LINK ",at=1us,for=300us", nv_recover_signal_loss(&recovery, 300e-6)},
        {"lane_down,on=" LINK ",at=1us", nv_recover_dead_lane(&recovery, spec)},
        {"link_down,on=" LINK ",at=1us", nv_recover_dead_part(&recovery, false)},
        {"switch_down,on=nvswitch0,at=1us", nv_recover_dead_part(&recovery, false)},
    };
    for (size_t i = 0; i < NV_COUNT(cases); i++) {
        nv_recovery_outcome stated = cases[i].stated;
        nv_recovery_outcome seen = observe(topology, cases[i].fault, !cases[i].fault).outcome;
        /* The outcomes leave out the exchange of credits (under 1 us), the drain that takes a link back (5
         * us), and the outage of a link that retrains for a dead lane. */
        bool outage_agrees = seen.outage_s == stated.outage_s ||
                             fabs(seen.outage_s - stated.outage_s) < 6e-6 ||
                             (stated.layer == NV_LAYER_LANES && isfinite(seen.outage_s));
        if (seen.layer != stated.layer || fabs(seen.pause_s - stated.pause_s) > 1e-6 || !outage_agrees ||
            seen.half_width != stated.half_width)
            nv_text_add(complaints, "case %zu: the actors give %s %g %g, not %s %g %g\n", i,
                        nv_layer_names[seen.layer], seen.pause_s, seen.outage_s, nv_layer_names[stated.layer],
                        stated.pause_s, stated.outage_s);
    }
}

/* Each layer on and off, each lane policy, and a retraining that ends before and after the detection time. */
static void compare_all_policies(nv_text *complaints)
{
    nv_topology *topology = must_load("dgx_h100", "recovery.lock_jitter=0 recovery.recalibration_time=20us "
                                                  "recovery.detect_time=100us recovery.drain_time=5us");
    for (unsigned choice = 0; choice < 16 * 3 && complaints->length == 0; choice++) {
        topology->recovery.recalibration = choice & 1;
        topology->recovery.retraining = choice & 2;
        topology->recovery.isolation = choice & 4;
        topology->recovery.retrain_ps = choice & 8 ? 50 * NV_US : 500 * NV_US;
        topology->recovery.lane_policy = choice / 16;
        compare_faults(topology, complaints);
        if (complaints->length > 0)
            nv_text_add(complaints, "with the policies of choice %u\n", choice);
    }
    nv_topology_free(topology);
}

START_TEST(the_actors_and_the_stated_outcomes_agree)
{
    check_in_engine(compare_all_policies);
}
END_TEST

/* ---- Classes ---- */

static void leave_a_class(nv_text *complaints)
{
    nv_topology *topology = must_load("dgx_h100", "recovery.lock_jitter=1");
    observed healthy = observe(topology, NULL, false);
    observed left = observe(topology, NULL, true);
    /* A fault that changes nothing still gives the link its own actors from the start. */
    observed own = observe(topology, "ber,on=" LINK ",rate=0", true);
    if (!healthy.others_kept || !left.others_kept)
        nv_text_add(complaints, "the rest of the class changed\n");
    if (healthy.parts > topology->link_count / 10 || left.parts != healthy.parts + 1)
        nv_text_add(complaints, "%u parts, and then %u\n", healthy.parts, left.parts);
    if (left.outcome.pause_s != own.outcome.pause_s || left.outcome.pause_s <= 1e-3)
        nv_text_add(complaints, "it recalibrated in %g s, not %g s\n", left.outcome.pause_s,
                    own.outcome.pause_s);
    nv_topology_free(topology);
}

START_TEST(a_link_that_leaves_its_class_acts_as_if_it_had_trained_itself)
{
    check_in_engine(leave_a_class);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_fault_falls_back_until_a_layer_absorbs_it);
    tcase_add_test(tests, the_actors_and_the_stated_outcomes_agree);
    tcase_add_test(tests, a_link_that_leaves_its_class_acts_as_if_it_had_trained_itself);
}
