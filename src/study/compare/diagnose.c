/* Ranks the causes of a slow machine by how well they fit a few of its rows, and by how common they are. The
 * search is best first: it simulates one more row of whichever cause could still come out on top. A row
 * gets one pass of trains, and goes finer only if its doubt could decide a lead. */
#include "study/compare/causes.h"
#include "study/compare/probes.h"

#include <math.h>

/* The evidence against a cause grows with the logarithm of its misfit, so that fit decides among causes that
 * match closely, and the priors among those that all leave some error, as they do on real machines. */
#define SCATTER 0.015  /* between real machines, below which a better fit means little */
#define GAP_ERROR 0.03 /* the share of a fault's cost that adds to that, as the simulator's own error */
#define FIT_WEIGHT 3.0
#define WINDOW 3.5        /* a cause that is e^WINDOW times less likely than the best is dropped */
#define SHOWN_BONUS 100.0 /* puts what the input itself shows ahead of any guess */
#define LOOSE_FIT 0.1     /* the misfit charged where a real fallback is slower than the simulated one */
#define OUTRUN 0.25       /* by which a row may beat the simulated fallback, and still be loosely fitted */
#define REFUTED 0.7       /* a row twice as fast as a cause allows rules it out */
#define ALIKE 0.03        /* causes whose times differ by less cannot be told apart */

enum {
    MAX_LEADS = 5,
    MAX_SCREENED = 4, /* of the candidates that differ only in their share */
    MAX_REFINED = 3,  /* rows, each of which may cost as much as twenty others */
    USUAL_SIMULATIONS = 60,
};

/* What a cause does to one probe. */
typedef struct {
    bool is_done;
    double effect; /* ln(time with the cause / time without), or NAN if the run cannot be made */
    double doubt;  /* what a finer grain might add to the effect */
} reading;

typedef struct {
    nv_candidate_cause *candidate;
    reading readings[NV_MAX_PROBES];
    uint32_t done; /* of the readings */
    bool is_out;
    bool is_on_trust; /* the log shows it, but the simulated machine cannot run with it */
} trial;

typedef struct {
    nv_comparison *comparison;
    nv_progress progress;
    nv_probe_rows probes;
    trial *trials;
    uint32_t trial_count, simulations, refined;
    nv_error *error; /* a fault of ours; a cause that the machine refuses just does not fit */
    bool failed;
} search;

void nv_cause_free(nv_cause *cause)
{
    free(cause->text);
    free(cause->shown_at);
    nv_change_free(&cause->change);
}

/* ---- Trials ---- */

static reading simulate(search *self, nv_change change, uint32_t point, bool is_rough)
{
    nv_simulated_point simulated;
    nv_error problem = {0};
    self->simulations++;
    nv_progress_report(self->progress,
                       (double)self->simulations / NV_MAX(USUAL_SIMULATIONS, self->simulations + 1));
    change.is_rough = is_rough;
    if (!self->failed &&
        nv_measured_simulate(self->comparison->measured, &change, &(nv_indices){&point, 1, 1}, &simulated,
                             NULL, (nv_progress){0}, &problem))
        return (reading){true, log(simulated.time_us / self->comparison->simulated[point].time_us),
                         is_rough && simulated.grain_doubt > ALIKE ? log1p(simulated.grain_doubt) : 0};
    if (problem.status == NV_SYSTEM_ERROR) {
        self->failed = true;
        *self->error = problem;
    }
    return (reading){true, NAN, 0};
}

/* Makes a rough reading, or a fine one in its place. */
static void read_probe(search *self, trial *own, uint32_t probe)
{
    reading *read = &own->readings[probe];
    self->comparison->tried += own->done == 0;
    own->done += !read->is_done;
    self->refined += read->is_done;
    *read = simulate(self, own->candidate->cause.change, self->probes.items[probe].point, !read->is_done);
    /* Trays that only NVLink joins, say, have nothing to fall back on, though the real ones did. */
    if (isnan(read->effect) && own->candidate->cause.is_fallback && own->candidate->cause.shown_at) {
        own->is_on_trust = true;
        read->effect = self->probes.items[probe].target;
    }
    /* What leaves the slowest run as it was does not explain it. */
    own->is_out |= isnan(read->effect) || (probe == 0 && read->effect + read->doubt < SCATTER);
    own->is_out |= read->effect > self->probes.items[probe].target + REFUTED &&
                   own->candidate->reach != NV_REACH_SOME_SIZES && !own->candidate->cause.shown_at;
}

/* The part of a shortfall that a finer grain might make up. */
static double open_doubt(const search *self, const trial *own, uint32_t probe)
{
    double short_by = self->probes.items[probe].target - own->readings[probe].effect;
    return self->refined < MAX_REFINED && short_by > ALIKE ? fmin(short_by, own->readings[probe].doubt) : 0;
}

/* The first that has no reading, else the one most in doubt; NV_NONE if the trial is whole. */
static uint32_t next_probe(const search *self, const trial *own)
{
    uint32_t next = NV_NONE;
    double most = 0;
    for (uint32_t i = 0; i < self->probes.count; i++) {
        if (!own->readings[i].is_done)
            return i;
        double doubt = self->probes.items[i].weight * open_doubt(self, own, i);
        if (doubt > most) {
            most = doubt;
            next = i;
        }
    }
    return next;
}

static double residual(nv_cause_reach reach, double effect, double target)
{
    double plain = fabs(effect - target);
    if (reach == NV_REACH_SOME_SIZES)
        return fmin(plain, fabs(target) + ALIKE);
    return reach == NV_REACH_AT_LEAST && effect < target && effect > target / 2 ? fmin(plain, LOOSE_FIT)
                                                                                : plain;
}

/* Over the readings so far, with the benefit of their doubts, so it can only grow. */
static double misfit_of(const search *self, const trial *own, nv_cause_reach reach)
{
    /* A fallback that is slower than simulated is so in every row. */
    for (uint32_t i = 0; reach == NV_REACH_AT_LEAST && i < self->probes.count; i++)
        if (own->readings[i].is_done && own->readings[i].effect > self->probes.items[i].target + OUTRUN)
            reach = NV_REACH_EXACT;
    double misfit = 0;
    for (uint32_t i = 0; i < self->probes.count; i++) {
        const nv_probe_row *probe = &self->probes.items[i];
        if (own->readings[i].is_done)
            misfit += probe->weight *
                      residual(reach, own->readings[i].effect + open_doubt(self, own, i), probe->target);
    }
    return misfit;
}

/* Minus the logarithm of its likelihood. */
static double cost_of(const search *self, const trial *own)
{
    const nv_candidate_cause *candidate = own->candidate;
    double noise = SCATTER + GAP_ERROR * self->probes.gap;
    double cost = FIT_WEIGHT * log(misfit_of(self, own, candidate->reach) + noise) - log(candidate->prior);
    return candidate->cause.shown_at ? cost - SHOWN_BONUS : cost;
}

/* A guess must halve the error. What it may leave grows with the gap, as the simulator's own error does. */
static bool may_fit(const search *self, const trial *own)
{
    double spread = self->comparison->curves[self->comparison->worst_curve].spread;
    double limit = fmin(self->probes.gap / 2, fmax(1.5 * spread, self->probes.gap / 5));
    return !own->is_out &&
           (own->candidate->cause.shown_at || misfit_of(self, own, own->candidate->reach) <= limit);
}

/* The candidate from `low` up to `high` whose share is nearest, with a leaning to the common ones. */
static trial *nearest(trial *low, trial *high, double share)
{
    trial *best = NULL;
    double least = INFINITY;
    for (trial *each = low; each < high; each++) {
        double distance = fabs(log(each->candidate->share / share)) - 0.04 * log(each->candidate->prior);
        if (distance < least) {
            least = distance;
            best = each;
        }
    }
    return best;
}

/* Where a capacity binds, time goes with its inverse. So each trial points to the next, within the candidates
 * that earlier ones have left. */
static void screen_by_share(search *self, trial *low, trial *high, uint32_t probe)
{
    double target = self->probes.items[probe].target, share = exp(-target);
    for (uint32_t screened = 0; low < high && screened < MAX_SCREENED; screened++) {
        trial *own = nearest(low, high, share);
        if (!own->readings[probe].is_done)
            read_probe(self, own, probe);
        double short_by = target - own->readings[probe].effect;
        if (fabs(short_by) < ALIKE)
            return;
        if (short_by > 0)
            low = own + 1;
        else
            high = own;
        share = own->candidate->share * exp(-short_by);
    }
}

/* Whether the next candidate differs from this one only in leaving a smaller share. */
static bool is_graded(const trial *own)
{
    const nv_candidate_cause *one = own[0].candidate, *next = own[1].candidate;
    return one->family == next->family && next->share > 0 && next->share < one->share;
}

/* Whether a candidate is far more common than a neighbour that matched the first probe. */
static bool is_commoner(const search *self, const trial *own, const trial *neighbour)
{
    const reading *first = &neighbour->readings[0];
    return first->is_done && fabs(first->effect - self->probes.items[0].target) < 2 * ALIKE &&
           own->candidate->prior > 4 * neighbour->candidate->prior;
}

/* Tries a few of the candidates that differ from this one only in their share, and drops the rest. */
static void screen_grades(search *self, trial *own)
{
    trial *first = own, *end = own + 1;
    while (first > self->trials && is_graded(first - 1))
        first--;
    while (end < self->trials + self->trial_count && is_graded(end - 1))
        end++;
    screen_by_share(self, first, end, 0);
    if (self->probes.milder != NV_NONE && own->candidate->is_uneven)
        screen_by_share(self, first, end, self->probes.milder);
    /* Scatter may have led to an odd rate beside a common one, such as a half. */
    for (trial *each = first; each < end; each++)
        if (each->done == 0 && ((each > first && is_commoner(self, each, each - 1)) ||
                                (each + 1 < end && is_commoner(self, each, each + 1))))
            read_probe(self, each, 0);
    for (; first < end; first++)
        first->is_out |= first->done == 0;
}

/* ---- Leads ---- */

static trial *likeliest(const search *self)
{
    trial *best = NULL;
    for (trial *each = self->trials; each < self->trials + self->trial_count; each++)
        if (may_fit(self, each) && (!best || cost_of(self, each) < cost_of(self, best)))
            best = each;
    return best;
}

static bool are_alike(const search *self, const trial *one, const trial *other)
{
    double distance = 0;
    for (uint32_t i = 0; i < self->probes.count; i++)
        distance += self->probes.items[i].weight * fabs(one->readings[i].effect - other->readings[i].effect);
    return distance < ALIKE;
}

/* Moves the last of the leads into the comparison, and ends its family's trials. */
static void report_lead(search *self, trial *const *leads, uint32_t last)
{
    nv_comparison *comparison = self->comparison;
    nv_cause *cause = &leads[last]->candidate->cause;
    cause->misfit = leads[last]->is_on_trust ? NAN : misfit_of(self, leads[last], NV_REACH_EXACT);
    uint32_t like = 0, groups = 0;
    while (like < last &&
           (comparison->causes.items[like].shown_at || !are_alike(self, leads[like], leads[last])))
        like++;
    for (uint32_t i = 0; i < last; i++)
        groups = NV_MAX(groups, comparison->causes.items[i].group);
    cause->group = like < last ? comparison->causes.items[like].group : groups + 1;
    NV_PUSH(comparison->causes, *cause);
    *cause = (nv_cause){0};
    for (uint32_t i = 0; i < self->trial_count; i++)
        self->trials[i].is_out |= self->trials[i].candidate->family == leads[last]->candidate->family;
}

/* Costs only grow as probes are added, so a trial that is whole and still the cheapest is the next lead. */
static void find_leads(search *self)
{
    trial *leads[MAX_LEADS];
    uint32_t count = 0;
    double worst_cost = INFINITY;
    for (trial *next;
         count < MAX_LEADS && (next = likeliest(self)) != NULL && cost_of(self, next) <= worst_cost;) {
        uint32_t probe = next_probe(self, next);
        if (probe != NV_NONE) {
            if (next->done == 0 && next->candidate->share > 0 && !next->candidate->cause.shown_at)
                screen_grades(self, next);
            else
                read_probe(self, next, probe);
            continue;
        }
        /* A cause that the input shows ends the guessing, unless it leaves most of the gap. */
        bool is_shown = next->candidate->cause.shown_at != NULL;
        bool explains = misfit_of(self, next, next->candidate->reach) < self->probes.gap / 2;
        if (!is_shown || explains)
            worst_cost = fmin(worst_cost, is_shown ? -SHOWN_BONUS / 2 : cost_of(self, next) + WINDOW);
        if (is_shown && explains)
            self->comparison->verdict = NV_VERDICT_SLOW;
        leads[count] = next;
        report_lead(self, leads, count++);
    }
}

/* A machine may be healthy and still lose much to the variables of its job script. */
static void weigh_variables(search *self)
{
    nv_comparison *comparison = self->comparison;
    const nv_measured_curve *curve = &comparison->measured->curves.items[comparison->worst_curve];
    nv_text variables = {0};
    for (uint32_t i = 0; i < curve->facts.settings.count; i++)
        if (nv_facts_is_tuning(curve->facts.settings.items[i]))
            nv_text_add(&variables, "%s%s", variables.length ? " " : "", curve->facts.settings.items[i]);
    uint32_t point = nv_ample_row(comparison->measured, comparison->worst_curve);
    if (variables.length > 0 && point != NV_NONE) {
        double cost = -simulate(self, (nv_change){.is_untuned = true}, point, false).effect;
        if (cost > comparison->curves[comparison->worst_curve].spread)
            NV_PUSH(comparison->findings,
                    nv_format("The run's own variables, which the simulation repeats, make it take %.0f%% "
                              "longer than NCCL's defaults would: %s",
                              100 * expm1(cost), variables.chars));
    }
    nv_text_free(&variables);
}

bool nv_diagnose(nv_comparison *comparison, nv_progress progress, nv_error *error)
{
    search self = {.comparison = comparison, .progress = progress, .error = error};
    if (comparison->worst_curve == NV_NONE)
        return true;
    weigh_variables(&self);
    if (!nv_curve_lags(&comparison->curves[comparison->worst_curve]))
        return !self.failed;

    self.probes = nv_choose_probes(comparison);
    nv_candidate_causes candidates = nv_list_candidates(comparison);
    self.trials = NV_NEW(trial, candidates.count);
    for (; self.trial_count < candidates.count; self.trial_count++)
        self.trials[self.trial_count] = (trial){&candidates.items[self.trial_count],
                                                .is_out = candidates.items[self.trial_count].is_ruled_out};
    find_leads(&self);
    for (uint32_t i = 0; i < candidates.count; i++)
        nv_cause_free(&candidates.items[i].cause);
    free(candidates.items);
    free(self.trials);
    return !self.failed;
}
