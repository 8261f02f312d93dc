/* Samples the paces of the running collectives, and plans and makes the skips that those allow. */
#include "workload/skipping.h"

#include "base/heap.h"
#include "base/pool.h"
#include "collective/execution_skip.h"

#include <assert.h>
#include <math.h>

/* The widest 95% margin that a pace may have, and the most that thread blocks may drift apart and skip alike.
 */
static const double MARGIN = 0.01;
static const double DRIFT = 0.005;
/* A collective moves by whole periods. This much of its length may be left over by that rounding. */
static const double ROUNDING_SHARE = 0.003;

enum {
    SAMPLE_KINDS = NV_SAMPLE_NONE,
    FEWEST_OUTAGES = 32, /* in a sample that stands for those to come */
    /* Buffers that slowly fill or empty can pass for a steady state. So a sample is repeated at most so many
     * times until it has enough windows to show that. */
    TRUSTED_WINDOWS = 16,
    UNTRUSTED_REPEATS = 8,
    FEWEST_UNEVEN_PERIODS = 64, /* of a collective whose pipelines each round their own skip */
    LENGTHS_TRIED = 256,        /* for a skip that every member can round */
};

/* One collective's part of a sample. */
typedef struct {
    uint64_t epoch; /* of the sample */
    nv_milestones pace;
    nv_block_mark *marks; /* taken with the sample's counters */
} member_sample;

typedef struct {
    nv_execution *execution; /* NULL once it is removed */
    bool active;             /* false while it only waits for a rank to join */
    uint64_t round;          /* in which it last ended a window */
    bool perturbed; /* it has had company or a disturbance, and no longer skips by its exact period */
    member_sample samples[SAMPLE_KINDS];

    /* Of the skip that is due, in periods. What is left `owed` after it counts towards the next. */
    nv_pace_estimate pace;
    double owed, most_owed;
} member_state;

typedef struct {
    uint64_t epoch;              /* how often it has begun again */
    nv_network_sample *counters; /* NULL until every member has a milestone in it */
    /* When the counters were taken. */
    int64_t start_ps, outage_ps;
    uint32_t outages;
} sample_state;

struct nv_skipping {
    nv_network *network;
    NV_POOL(member_state) members;
    NV_HEAP(uint64_t) timers; /* their tags, by when they are due */
    sample_state samples[SAMPLE_KINDS];
    int64_t now_ps;

    /* The samples are judged after each round, in which every active member ends a window. */
    uint64_t round;
    uint32_t active_count, awaited_count;

    nv_disturbances disturbances;
    bool disturbed;              /* ever */
    int64_t noted_ps, outage_ps; /* when they were last noted, and how long links had been out by then */

    nv_sample_kind due;
    double most_times;                    /* that the network may repeat the sample */
    int64_t skipped_ps, latest_finish_ps; /* of the skip that is due */
};

#define NV_EACH_ACTIVE(member, skipping)                                                                     \
    for (member_state * (member) = (skipping)->members.items;                                                \
         (member) != (skipping)->members.items + (skipping)->members.count; (member)++)                      \
        if ((member)->active)

static int64_t outage_by_ps(const nv_skipping *skipping, int64_t at_ps)
{
    return skipping->outage_ps + (skipping->disturbances.links_out > 0 ? at_ps - skipping->noted_ps : 0);
}

/* ---- Skipping ---- */

static void finish_skip(nv_skipping *skipping)
{
    skipping->due = NV_SAMPLE_NONE;
    if (skipping->skipped_ps == 0)
        return;
    NV_EACH_ACTIVE (member, skipping) {
        double periods = fmax(0, round(member->owed));
        nv_execution_skip(member->execution, (uint64_t)periods, skipping->skipped_ps, &member->pace);
        member->owed -= periods;
    }
    skipping->skipped_ps = 0;
    for (uint32_t i = 0; i < skipping->timers.count; i++)
        skipping->network->ops->set_timer(skipping->network,
                                          NV_MAX(0, skipping->timers.items[i].rank.key - skipping->now_ps),
                                          skipping->timers.items[i].value);
}

/* With its share of the outages. */
static double mean_period_ps(const member_state *member)
{
    const nv_pace_estimate *pace = &member->pace;
    return (double)(pace->to.at_ps - pace->from.at_ps) / (pace->to.position - pace->from.position);
}

static bool all_can_round(const nv_skipping *skipping, double length_ps)
{
    NV_EACH_ACTIVE (member, skipping) {
        double owed = member->owed + length_ps / mean_period_ps(member);
        if (fabs(owed - round(owed)) > fmax(1e-6, ROUNDING_SHARE * nv_execution_periods(member->execution)))
            return false;
    }
    return true;
}

/* The skip is a whole number of periods of the member that has the fewest, which could least afford to round.
 */
void nv_skipping_plan(nv_skipping *skipping, int64_t now_ps, int64_t change_ps)
{
    skipping->now_ps = now_ps;
    double longest_ps = skipping->most_times * (double)(now_ps - skipping->samples[skipping->due].start_ps);
    double most_trusted_ps = INFINITY;
    member_state *coarsest = NULL;
    NV_EACH_ACTIVE (member, skipping) {
        double room = (double)nv_execution_room(member->execution);
        longest_ps = fmin(longest_ps, (room - member->owed) * mean_period_ps(member));
        member->most_owed = room + 0.25; /* which still rounds to its room */
        if (!coarsest || nv_execution_periods(member->execution) < nv_execution_periods(coarsest->execution))
            coarsest = member;
        if (member->pace.windows < TRUSTED_WINDOWS)
            most_trusted_ps = fmin(most_trusted_ps, UNTRUSTED_REPEATS * (double)(member->pace.to.at_ps -
                                                                                 member->pace.from.at_ps));
    }
    assert(coarsest); /* no skip stays due once a member has gone */
    double period_ps = mean_period_ps(coarsest);
    /* A period is kept back before a change, so that it finds trains that were booked with it in view. */
    skipping->latest_finish_ps =
        NV_MIN(NV_MIN(change_ps, NV_NEVER / 2) - nv_round_ps(period_ps), NV_HEAP_LEAST_KEY(skipping->timers));
    longest_ps = fmin(longest_ps, (double)(skipping->latest_finish_ps - now_ps));

    double periods =
        longest_ps <= most_trusted_ps ? floor(coarsest->owed + longest_ps / period_ps + 1e-6) : 0;
    for (int tried = 0; tried < LENGTHS_TRIED && periods - tried >= 1; tried++) {
        coarsest->most_owed = periods - tried;
        if (all_can_round(skipping, (coarsest->most_owed - coarsest->owed) * period_ps))
            return;
    }
    finish_skip(skipping);
}

/* The share of the present time in which the member makes progress. */
static double useful_share(const nv_skipping *skipping, const member_state *member)
{
    return skipping->disturbances.links_out > 0 ? 1 - member->pace.outage_loss : 1;
}

int64_t nv_skipping_advance(nv_skipping *skipping, int64_t until_ps)
{
    double left_ps = (double)(skipping->latest_finish_ps - skipping->now_ps);
    NV_EACH_ACTIVE (member, skipping)
        if (useful_share(skipping, member) > 0)
            left_ps = fmin(left_ps, (member->most_owed - member->owed) * member->pace.period_ps /
                                        useful_share(skipping, member));
    int64_t finish_ps = skipping->now_ps + nv_round_ps(fmax(0, left_ps));
    int64_t length_ps = NV_MIN(finish_ps, until_ps) - skipping->now_ps;

    const sample_state *sample = &skipping->samples[skipping->due];
    double sample_ps = (double)(skipping->now_ps - sample->start_ps);
    double sample_outage_ps = (double)(outage_by_ps(skipping, skipping->now_ps) - sample->outage_ps);
    double useful_ps = 0, sample_useful_ps = 0;
    NV_EACH_ACTIVE (member, skipping) {
        member->owed += (double)length_ps * useful_share(skipping, member) / member->pace.period_ps;
        useful_ps += (double)length_ps * useful_share(skipping, member);
        sample_useful_ps += sample_ps - member->pace.outage_loss * sample_outage_ps;
    }
    bool links_held = skipping->network->ops->repeat_sample(skipping->network, sample->counters,
                                                            useful_ps / fmax(1, sample_useful_ps), length_ps);
    skipping->now_ps += length_ps;
    skipping->skipped_ps += length_ps;
    if (skipping->now_ps == finish_ps || !links_held)
        finish_skip(skipping);
    return skipping->now_ps;
}

nv_sample_kind nv_skipping_due(const nv_skipping *skipping)
{
    return skipping->due;
}

/* ---- Sampling ---- */

static void restart_sample(nv_skipping *skipping, nv_sample_kind kind)
{
    if (skipping->due == kind)
        finish_skip(skipping);
    sample_state *sample = &skipping->samples[kind];
    free(sample->counters);
    *sample = (sample_state){.epoch = sample->epoch + 1};
}

static void begin_round(nv_skipping *skipping)
{
    skipping->round++;
    skipping->awaited_count = skipping->active_count;
}

static void restart_samples(nv_skipping *skipping)
{
    for (nv_sample_kind kind = 0; kind < NV_SAMPLE_NONE; kind++)
        restart_sample(skipping, kind);
    begin_round(skipping);
}

static void begin_counting(nv_skipping *skipping, nv_sample_kind kind)
{
    sample_state *sample = &skipping->samples[kind];
    sample->counters = skipping->network->ops->begin_sample(skipping->network);
    sample->start_ps = skipping->now_ps;
    sample->outage_ps = outage_by_ps(skipping, skipping->now_ps);
    sample->outages = skipping->disturbances.outages;
    NV_EACH_ACTIVE (member, skipping) {
        free(member->samples[kind].marks);
        member->samples[kind].marks = nv_execution_mark_blocks(member->execution);
    }
}

/* Returns whether it is known well enough. */
static bool measure_pace(member_state *member, nv_sample_kind kind)
{
    const nv_pace_estimate *pace = &member->pace;
    member->pace = nv_pace_measure(&member->samples[kind].pace, kind == NV_SAMPLE_FLAPPING);
    if (pace->margin > MARGIN || pace->lead_drift > DRIFT)
        return false;
    if (pace->drift <= DRIFT)
        return nv_execution_set_speeds(member->execution, NULL);
    return pace->mean_margin <= MARGIN && pace->windows >= TRUSTED_WINDOWS &&
           nv_execution_periods(member->execution) >= FEWEST_UNEVEN_PERIODS &&
           nv_execution_set_speeds(member->execution, member->samples[kind].marks);
}

/* Whether the sample allows a skip. If so, each member has its pace. */
static bool judge_sample(nv_skipping *skipping, nv_sample_kind kind)
{
    const sample_state *sample = &skipping->samples[kind];
    NV_EACH_ACTIVE (member, skipping)
        if (member->samples[kind].epoch != sample->epoch || nv_execution_room(member->execution) == 0)
            return false;
    if (!sample->counters) {
        begin_counting(skipping, kind);
        return false;
    }
    if (kind == NV_SAMPLE_FLAPPING && skipping->disturbances.outages - sample->outages < FEWEST_OUTAGES)
        return false;
    bool perturbed = false;
    NV_EACH_ACTIVE (member, skipping) {
        if (!measure_pace(member, kind))
            return false;
        perturbed |= member->perturbed;
    }
    nv_sample_reach reach = skipping->network->ops->judge_sample(skipping->network, sample->counters);
    if (reach.spoiled)
        restart_sample(skipping, kind);
    skipping->most_times = reach.times;
    return reach.times > 0 && (perturbed || reach.averages_errors);
}

static void end_round(nv_skipping *skipping)
{
    const nv_disturbances *disturbances = &skipping->disturbances;
    begin_round(skipping);
    if (disturbances->outages > 0 && disturbances->links_failing == 0 &&
        judge_sample(skipping, NV_SAMPLE_FLAPPING))
        skipping->due = NV_SAMPLE_FLAPPING;
    else if (judge_sample(skipping, NV_SAMPLE_CALM))
        skipping->due = NV_SAMPLE_CALM;
    if (skipping->due != NV_SAMPLE_NONE)
        skipping->network->ops->stop(skipping->network);
}

static void add_milestone(nv_skipping *skipping, member_state *member)
{
    nv_milestone milestone;
    if (!nv_execution_take_milestone(member->execution, &milestone))
        restart_samples(skipping);
    skipping->now_ps = milestone.at_ps;
    milestone.outage_ps = outage_by_ps(skipping, milestone.at_ps);
    milestone.position += member->owed;
    milestone.mean += member->owed;
    for (nv_sample_kind kind = 0; kind < NV_SAMPLE_NONE; kind++) {
        member_sample *own = &member->samples[kind];
        if (own->epoch != skipping->samples[kind].epoch)
            nv_milestones_clear(&own->pace);
        own->epoch = skipping->samples[kind].epoch;
        nv_milestones_add(&own->pace, &milestone);
    }
    skipping->awaited_count -= member->round != skipping->round;
    member->round = skipping->round;
    if (skipping->awaited_count == 0)
        end_round(skipping);
}

static void set_active(nv_skipping *skipping, member_state *member, bool active)
{
    skipping->active_count += (uint32_t)active - (uint32_t)member->active;
    member->active = active;
    restart_samples(skipping);
}

void nv_skipping_note_progress(nv_skipping *skipping, uint32_t member, bool allowed)
{
    member_state *state = &skipping->members.items[member];
    nv_execution_phase phase = nv_execution_phase_of(state->execution);
    if (phase == NV_EXECUTION_AWAITS_RANKS)
        set_active(skipping, state, false);
    if (phase != NV_EXECUTION_ENDS_WINDOW)
        return;
    bool alone = NV_POOL_IN_USE(skipping->members) == 1 && skipping->timers.count == 0;
    bool samples = allowed && skipping->network->ops->begin_sample;
    state->perturbed |= samples && (!alone || skipping->disturbed);
    nv_execution_end_window(state->execution, allowed && alone && !state->perturbed);
    if (samples)
        add_milestone(skipping, state);
}

void nv_skipping_note_join(nv_skipping *skipping, uint32_t member)
{
    set_active(skipping, &skipping->members.items[member], true);
}

void nv_skipping_note_disturbances(nv_skipping *skipping, const nv_disturbances *disturbances, int64_t now_ps)
{
    nv_disturbances before = skipping->disturbances;
    skipping->outage_ps = outage_by_ps(skipping, now_ps);
    skipping->noted_ps = now_ps;
    skipping->disturbances = *disturbances;
    bool changed = disturbances->other_changes != before.other_changes;
    bool flapped = disturbances->outages != before.outages || disturbances->links_out != before.links_out;
    if (changed)
        restart_samples(skipping);
    else if (flapped)
        restart_sample(skipping, NV_SAMPLE_CALM);
    skipping->disturbed |= changed || flapped;
}

/* ---- Members and timers ---- */

uint32_t nv_skipping_add(nv_skipping *skipping, nv_execution *execution)
{
    return NV_POOL_ADD(skipping->members, (member_state){.execution = execution});
}

static void free_member(member_state *member)
{
    for (nv_sample_kind kind = 0; kind < NV_SAMPLE_NONE; kind++) {
        free(member->samples[kind].pace.milestones.items);
        free(member->samples[kind].marks);
    }
    *member = (member_state){0};
}

void nv_skipping_remove(nv_skipping *skipping, uint32_t member)
{
    set_active(skipping, &skipping->members.items[member], false);
    free_member(&skipping->members.items[member]);
    NV_POOL_RELEASE(skipping->members, member);
}

void nv_skipping_set_timer(nv_skipping *skipping, int64_t now_ps, int64_t delay_ps, uint64_t tag)
{
    NV_HEAP_PUSH(skipping->timers, now_ps + delay_ps, tag);
    skipping->network->ops->set_timer(skipping->network, delay_ps, tag);
}

void nv_skipping_timer_ended(nv_skipping *skipping)
{
    (void)NV_HEAP_POP(skipping->timers);
}

nv_skipping *nv_skipping_create(nv_network *network)
{
    nv_skipping *skipping = NV_NEW(nv_skipping, 1);
    skipping->network = network;
    skipping->due = NV_SAMPLE_NONE;
    return skipping;
}

void nv_skipping_free(nv_skipping *skipping)
{
    if (!skipping)
        return;
    for (uint32_t i = 0; i < skipping->members.count; i++)
        free_member(&skipping->members.items[i]);
    for (nv_sample_kind kind = 0; kind < NV_SAMPLE_NONE; kind++)
        free(skipping->samples[kind].counters);
    NV_POOL_FREE(skipping->members);
    free(skipping->timers.items);
    free(skipping);
}
