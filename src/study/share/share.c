/* Joins the jobs' graphs into one, times it, and finds the links that they have in common. */
#include "study/share/share.h"

#include "base/limits.h"

#include <math.h>

/* An effort that leaves every overlap to be estimated. */
static const double NO_EFFORT = 1e-30;

/* Adds `repeats` copies of the job's graph, each after the last has ended. */
static void add_tenant(nv_job_graph *joint, nv_tenant *tenant, uint32_t repeats)
{
    const nv_job_graph *own = tenant->alone.graph;
    uint32_t first_stage = joint->stage_gpus.count;
    for (uint32_t stage = 0; stage < own->stage_gpus.count; stage++) {
        const nv_indices *gpus = &own->stage_gpus.items[stage];
        NV_PUSH(joint->stage_gpus, (nv_indices){nv_copy(gpus->items, gpus->count, sizeof *gpus->items),
                                                gpus->count, gpus->count});
    }
    uint32_t *waves = NV_NEW(uint32_t, own->waves.count);
    for (uint32_t wave = 0; wave < own->waves.count; wave++)
        waves[wave] = nv_job_graph_add_wave(joint, &own->waves.items[wave]);

    tenant->first_operation = joint->operations.count;
    nv_indices after = {0}, awaited = {0};
    for (uint32_t repeat = 0, previous = NV_NONE; repeat < repeats; repeat++) {
        uint32_t first = joint->operations.count;
        awaited.count = 0;
        for (uint32_t i = 0; i < own->operations.count; i++) {
            nv_operation operation = own->operations.items[i];
            after.count = 0;
            NV_PUSH(after, operation.dependency_count == 0 ? previous : NV_NONE);
            for (uint32_t k = 0; k < operation.dependency_count; k++)
                NV_PUSH(after, first + own->dependencies.items[operation.first_dependency + k]);
            operation.wave = operation.wave == NV_NONE ? NV_NONE : waves[operation.wave];
            operation.stage =
                operation.stage < own->stage_gpus.count ? first_stage + operation.stage : NV_NONE;
            nv_job_graph_add_operation(joint, operation, after.items, after.count);
            NV_PUSH(awaited, operation.background ? NV_NONE : first + i);
        }
        previous = nv_job_graph_add_operation(joint, (nv_operation){.wave = NV_NONE, .stage = NV_NONE},
                                              awaited.items, awaited.count);
        NV_PUSH(tenant->repeat_ends, previous);
    }
    free(after.items);
    free(awaited.items);
    free(waves);
}

static void join_graphs(nv_share *share, uint32_t repeat_limit)
{
    int64_t longest_ps = 0;
    for (uint32_t i = 0; i < share->tenants.count; i++)
        longest_ps = NV_MAX(longest_ps, share->tenants.items[i].alone.timing.step_ps);
    for (uint32_t i = 0; i < share->tenants.count; i++) {
        nv_tenant *tenant = &share->tenants.items[i];
        double wanted = fmax(1, ceil((double)longest_ps / fmax((double)tenant->alone.timing.step_ps, 1)));
        uint32_t room =
            NV_MAX(1, NV_MAX_TRACE_OPERATIONS / share->tenants.count / tenant->alone.graph->operations.count);
        uint32_t repeats = (uint32_t)fmin(wanted, NV_MIN(repeat_limit, room));
        add_tenant(&share->joint.graph, tenant, repeats);
        if (repeats < wanted)
            NV_PUSH(share->warnings,
                    nv_format("job %u would repeat %.0f times during the longest job's step, but stops after "
                              "%u, so the others are slowed too little%s",
                              i + 1, wanted, repeats, repeats == repeat_limit ? "; raise --repeats" : ""));
    }
}

/* Averages each job's repeats up to the moment that the first job finishes, after which the machine is less
 * crowded. A job's first repeat always counts. */
static void average_repeats(nv_share *share)
{
    const int64_t *ends_ps = share->together.timing.ends_ps;
    int64_t first_done_ps = NV_NEVER;
    for (uint32_t i = 0; i < share->tenants.count; i++) {
        const nv_indices *ends = &share->tenants.items[i].repeat_ends;
        first_done_ps = NV_MIN(first_done_ps, ends_ps[ends->items[ends->count - 1]]);
    }
    for (uint32_t i = 0; i < share->tenants.count; i++) {
        nv_tenant *tenant = &share->tenants.items[i];
        uint32_t count = tenant->repeat_ends.count;
        while (count > 1 && ends_ps[tenant->repeat_ends.items[count - 1]] > first_done_ps)
            count--;
        tenant->together_ps = ends_ps[tenant->repeat_ends.items[count - 1]] / count;
    }
}

static int compare_conflicts(const void *left, const void *right)
{
    const nv_shared_link *a = left, *b = right;
    return NV_ORDER_BY(NV_COMPARE(b->conflict, a->conflict), NV_COMPARE(a->slot, b->slot));
}

static void find_shared_links(const nv_topology *topology, nv_share *share)
{
    for (uint32_t slot = 0; slot < 2 * topology->link_count; slot++) {
        double demand = 0, largest = 0;
        for (uint32_t i = 0; i < share->tenants.count; i++) {
            const nv_job_timing *alone = &share->tenants.items[i].alone.timing;
            double busy = alone->loads[slot].busy_ps / fmax((double)alone->step_ps, 1);
            demand += busy;
            largest = fmax(largest, busy);
        }
        if (demand > largest)
            NV_PUSH(share->links, (nv_shared_link){slot, demand, demand - largest});
    }
    if (share->links.count > 0)
        qsort(share->links.items, share->links.count, sizeof *share->links.items, compare_conflicts);
}

static bool time_alone(const nv_topology *topology, const nv_job_options *options, nv_tenant *tenant,
                       nv_error *error)
{
    const nv_job *job = nv_tenant_job(tenant);
    nv_step_free(&tenant->alone);
    return nv_step_time(topology, job, job->layout, options, &tenant->alone, error) ||
           nv_fail_in(error, "job %s", tenant->name);
}

bool nv_share_simulate(const nv_topology *topology, const nv_job_options *options, uint32_t repeat_limit,
                       nv_share *share, nv_error *error)
{
    nv_job_options own = *options;
    for (uint32_t i = 0; i < share->tenants.count; i++) {
        own.progress = nv_progress_part(options->progress, 0.5 * i / share->tenants.count,
                                        0.5 * (i + 1) / share->tenants.count);
        if (!time_alone(topology, &own, &share->tenants.items[i], error))
            return false;
    }
    join_graphs(share, repeat_limit);
    own.progress = nv_progress_part(options->progress, 0.5, 1);
    if (!nv_step_time(topology, &share->joint, (nv_layout){0}, &own, &share->together, error))
        return false;

    /* If overlaps were estimated in the joint run, each job's run alone must estimate them too. Otherwise the
     * difference between the two methods would be blamed on its neighbours. */
    own.effort = NO_EFFORT;
    own.progress = (nv_progress){0};
    for (uint32_t i = 0; share->together.timing.estimated_count > 0 && i < share->tenants.count; i++)
        if (share->tenants.items[i].alone.timing.live_count > 0 &&
            !time_alone(topology, &own, &share->tenants.items[i], error))
            return false;
    average_repeats(share);
    find_shared_links(topology, share);
    return true;
}
