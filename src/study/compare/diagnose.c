/* Ranks the causes of a slow machine by how well they fit a few of its rows, and by how common they are. The
 * search is best first: it simulates one more row of whichever cause could still come out on top. */
#include "study/compare/causes.h"

#include <math.h>

#define MIB (UINT64_C(1) << 20)
#define MIN_PROBE_BYTES (4 * MIB)
#define AMPLE_PROBE_BYTES (1024 * MIB) /* a larger row tells no more, and takes longer to simulate */
#define MIDDLE_WEIGHT 0.25             /* of a row far below the largest, since it scatters more */

/* The evidence against a cause grows with the logarithm of its misfit, so that fit decides among causes that
 * match closely, and the priors among those that all leave some error, as they do on real machines. */
#define SCATTER 0.015 /* between real machines, below which a better fit means little */
#define FIT_WEIGHT 3.0
#define WINDOW 3.5        /* a cause that is e^WINDOW times less likely than the best is dropped */
#define SHOWN_BONUS 100.0 /* puts what the input itself shows ahead of any guess */
#define LOOSE_FIT 0.1     /* the misfit charged where a real fallback is slower than the simulated one */
#define ALIKE 0.03        /* causes whose times differ by less cannot be told apart */

enum {
    MAX_CURVES = 6,
    MAX_PROBES = 2 * MAX_CURVES,
    MAX_LEADS = 5,
    MAX_SCREENED = 4, /* of the candidates that differ only in their share */
    USUAL_SIMULATIONS = 60,
};

typedef struct {
    uint32_t point;
    double weight; /* they add up to 1 */
    double target; /* ln(measured / simulated), less what healthy hosts show */
} probe;

typedef struct {
    nv_candidate_cause *candidate;
    uint32_t done;              /* probes simulated, which are the first */
    double effects[MAX_PROBES]; /* ln(time with the cause / time without) */
    bool is_out;
} trial;

typedef struct {
    nv_comparison *comparison;
    nv_progress progress;
    probe probes[MAX_PROBES]; /* the first shows the slowest curve's gap */
    uint32_t probe_count;
    double gap; /* the misfit of the healthy machine */
    trial *trials;
    uint32_t trial_count, simulations;
    nv_error *error; /* a fault of ours; a cause that the machine refuses just does not fit */
    bool failed;
} search;

void nv_cause_free(nv_cause *cause)
{
    free(cause->text);
    free(cause->shown_at);
    nv_change_free(&cause->change);
}

/* ---- The rows to fit ---- */

/* The curve's largest row up to `max_bytes`, or else its smallest above; NV_NONE if it has only small ones.
 */
static uint32_t row_near(const nv_measured *measured, uint32_t curve, uint64_t max_bytes)
{
    uint32_t best = NV_NONE;
    for (uint32_t i = 0; i < measured->points.count; i++) {
        uint64_t size_bytes = measured->points.items[i].size_bytes;
        if (measured->points.items[i].curve != curve || size_bytes < MIN_PROBE_BYTES)
            continue;
        uint64_t best_bytes = best != NV_NONE ? measured->points.items[best].size_bytes : UINT64_MAX;
        if (best_bytes > max_bytes ? size_bytes < best_bytes
                                   : size_bytes > best_bytes && size_bytes <= max_bytes)
            best = i;
    }
    return best;
}

/* The slowest curve's largest row that shows at least half its gap. A fault may spare the largest of all,
 * where NCCL has changed to another algorithm. */
static uint32_t telling_row(const nv_comparison *comparison)
{
    const nv_measured *measured = comparison->measured;
    const nv_curve_verdict *curve = &comparison->curves[comparison->worst_curve];
    for (uint64_t max_bytes = AMPLE_PROBE_BYTES; max_bytes >= AMPLE_PROBE_BYTES / 16; max_bytes /= 2) {
        uint32_t row = row_near(measured, comparison->worst_curve, max_bytes);
        double slowdown = log(measured->points.items[row].time_us / comparison->simulated[row].time_us);
        if (slowdown >= (curve->slowdown + curve->expected) / 2)
            return row;
    }
    return row_near(measured, comparison->worst_curve, UINT64_MAX);
}

static void add_probe(search *self, uint32_t point, double weight)
{
    const nv_comparison *comparison = self->comparison;
    for (uint32_t i = 0; i < self->probe_count; i++)
        if (self->probes[i].point == point)
            return;
    const nv_measured_point *row = &comparison->measured->points.items[point];
    double target = log(row->time_us / comparison->simulated[point].time_us);
    self->probes[self->probe_count++] =
        (probe){point, weight, target - comparison->curves[row->curve].expected};
}

/* The slowest curve, then others that lag, then healthy ones, which a cause must leave alone. A run like one
 * that is taken already adds nothing, or ran on hosts that the cause is not in. */
static nv_indices choose_curves(const nv_comparison *comparison)
{
    const nv_measured *measured = comparison->measured;
    nv_indices chosen = {0};
    NV_PUSH(chosen, comparison->worst_curve);
    for (uint32_t i = 0; i < 2 * measured->curves.count && chosen.count < MAX_CURVES; i++) {
        uint32_t curve = i % measured->curves.count;
        const nv_curve_verdict *verdict = &comparison->curves[curve];
        bool wanted = i == curve ? nv_curve_lags(verdict) && chosen.count < MAX_CURVES - 1
                                 : verdict->verdict == NV_VERDICT_HEALTHY && !verdict->is_control;
        for (uint32_t k = 0; wanted && k < chosen.count; k++)
            wanted = !nv_curves_are_alike(&measured->curves.items[curve],
                                          &measured->curves.items[chosen.items[k]]);
        if (wanted)
            NV_PUSH(chosen, curve);
    }
    return chosen;
}

static void choose_probes(search *self)
{
    const nv_measured *measured = self->comparison->measured;
    nv_indices curves = choose_curves(self->comparison);
    add_probe(self, telling_row(self->comparison), 1);
    for (uint32_t i = 0; i < curves.count; i++)
        add_probe(self, row_near(measured, curves.items[i], AMPLE_PROBE_BYTES), 1);
    /* With few curves, their shapes must tell the causes apart. */
    for (uint32_t i = 0; i < curves.count && curves.count <= 2; i++) {
        uint64_t size_bytes =
            measured->points.items[row_near(measured, curves.items[i], AMPLE_PROBE_BYTES)].size_bytes;
        add_probe(self, row_near(measured, curves.items[i], size_bytes / 4), 1);
        add_probe(self, row_near(measured, curves.items[i], size_bytes / 16), 2 * MIDDLE_WEIGHT);
        add_probe(self, row_near(measured, curves.items[i], size_bytes / 128), MIDDLE_WEIGHT);
    }
    free(curves.items);
    double total = 0;
    for (uint32_t i = 0; i < self->probe_count; i++)
        total += self->probes[i].weight;
    for (probe *each = self->probes; each < self->probes + self->probe_count; each++) {
        each->weight /= total;
        self->gap += each->weight * fabs(each->target);
    }
}

/* ---- Trials ---- */

/* ln(time with the change / time without), or NAN if the run cannot be made. */
static double effect_of(search *self, const nv_change *change, uint32_t point)
{
    nv_simulated_point simulated;
    nv_error problem = {0};
    self->simulations++;
    nv_progress_report(self->progress,
                       (double)self->simulations / NV_MAX(USUAL_SIMULATIONS, self->simulations + 1));
    if (!self->failed && nv_measured_simulate(self->comparison->measured, change, &(nv_indices){&point, 1, 1},
                                              &simulated, NULL, (nv_progress){0}, &problem))
        return log(simulated.time_us / self->comparison->simulated[point].time_us);
    if (problem.status == NV_SYSTEM_ERROR) {
        self->failed = true;
        *self->error = problem;
    }
    return NAN;
}

static void advance(search *self, trial *own)
{
    self->comparison->tried += own->done == 0;
    double effect = effect_of(self, &own->candidate->cause.change, self->probes[own->done].point);
    /* What leaves the slowest run as it was does not explain it. */
    own->is_out = isnan(effect) || (own->done == 0 && effect < SCATTER);
    own->effects[own->done++] = effect;
}

static double residual(nv_cause_reach reach, double effect, double target)
{
    double plain = fabs(effect - target);
    if (reach == NV_REACH_SOME_SIZES)
        return fmin(plain, fabs(target) + ALIKE);
    return reach == NV_REACH_AT_LEAST && effect < target && effect > target / 2 ? fmin(plain, LOOSE_FIT)
                                                                                : plain;
}

/* Over the probes done so far, so it can only grow. */
static double misfit_of(const search *self, const trial *own, nv_cause_reach reach)
{
    double misfit = 0;
    for (uint32_t i = 0; i < own->done; i++)
        misfit += self->probes[i].weight * residual(reach, own->effects[i], self->probes[i].target);
    return misfit;
}

/* Minus the logarithm of its likelihood. */
static double cost_of(const search *self, const trial *own)
{
    const nv_candidate_cause *candidate = own->candidate;
    double cost = FIT_WEIGHT * log(misfit_of(self, own, candidate->reach) + SCATTER) - log(candidate->prior);
    return candidate->cause.shown_at ? cost - SHOWN_BONUS : cost;
}

/* A guess must halve the error. What it may leave grows with the gap, as the simulator's own error does. */
static bool may_fit(const search *self, const trial *own)
{
    double spread = self->comparison->curves[self->comparison->worst_curve].spread;
    double limit = fmin(self->gap / 2, fmax(1.5 * spread, self->gap / 5));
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
static void screen_by_share(search *self, trial *low, trial *high)
{
    double target = self->probes[0].target, share = exp(-target);
    for (uint32_t screened = 0; low < high && screened < MAX_SCREENED; screened++) {
        trial *own = nearest(low, high, share);
        advance(self, own);
        double short_by = target - own->effects[0];
        if (fabs(short_by) < ALIKE)
            return;
        if (short_by > 0)
            low = own + 1;
        else
            high = own;
        share = own->candidate->share * exp(-short_by);
    }
}

static bool are_graded_alike(const trial *one, const trial *other)
{
    return one->candidate->family == other->candidate->family && other->candidate->share > 0;
}

/* Tries a few of the candidates that differ from this one only in their share, and drops the rest. */
static void screen_family(search *self, trial *own)
{
    trial *first = own, *end = own;
    while (first > self->trials && are_graded_alike(own, first - 1))
        first--;
    while (end < self->trials + self->trial_count && are_graded_alike(own, end))
        end++;
    screen_by_share(self, first, end);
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
    for (uint32_t i = 0; i < self->probe_count; i++)
        distance += self->probes[i].weight * fabs(one->effects[i] - other->effects[i]);
    return distance < ALIKE;
}

/* Moves the last of the leads into the comparison, and ends its family's trials. */
static void report_lead(search *self, trial *const *leads, uint32_t last)
{
    nv_comparison *comparison = self->comparison;
    nv_cause *cause = &leads[last]->candidate->cause;
    cause->misfit = misfit_of(self, leads[last], NV_REACH_EXACT);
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
        if (next->done < self->probe_count) {
            if (next->done == 0 && next->candidate->share > 0 && !next->candidate->cause.shown_at)
                screen_family(self, next);
            else
                advance(self, next);
            continue;
        }
        /* A cause that the input shows ends the guessing, unless it leaves most of the gap. */
        bool is_shown = next->candidate->cause.shown_at != NULL;
        bool explains = misfit_of(self, next, next->candidate->reach) < self->gap / 2;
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
    uint32_t point = row_near(comparison->measured, comparison->worst_curve, AMPLE_PROBE_BYTES);
    if (variables.length > 0 && point != NV_NONE) {
        double cost = -effect_of(self, &(nv_change){.is_untuned = true}, point);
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

    choose_probes(&self);
    nv_candidate_causes candidates = nv_list_candidates(comparison);
    self.trials = NV_NEW(trial, candidates.count);
    for (; self.trial_count < candidates.count; self.trial_count++)
        self.trials[self.trial_count].candidate = &candidates.items[self.trial_count];
    find_leads(&self);
    for (uint32_t i = 0; i < candidates.count; i++)
        nv_cause_free(&candidates.items[i].cause);
    free(candidates.items);
    free(self.trials);
    return !self.failed;
}
