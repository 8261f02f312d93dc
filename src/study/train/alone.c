/* Cuts waves into pieces, simulates one of each shape, and gives its result to those that prove alike. */
#include "study/train/alone.h"

#include "study/train/likeness.h"

/* After this many rounds of one piece for each shape, all that are left are simulated. */
enum {
    SAMPLING_ROUNDS = 3
};

typedef struct {
    const nv_alone_config *config;
    nv_alone *alone;
    nv_strings *warnings;
    uint32_t *domains; /* by GPU device: the first node of its NVLink domain */
    uint32_t *leaves;  /* by GPU device: the switch that its nearest NIC hangs off, or NV_NONE */
    nv_interner shape_keys;
    nv_indices shapes; /* by piece */
    nv_indices chosen; /* the pieces that this round simulates */
} piece_timer;

static void find_domains_and_leaves(piece_timer *timer)
{
    const nv_topology *topology = timer->config->topology;
    nv_paths *paths = nv_paths_create(topology);
    nv_map first_gpus = {0};
    for (uint32_t i = 0; i < topology->gpu_count; i++) {
        uint32_t gpu = topology->gpus[i], domain = nv_nvlink_domain(paths, gpu),
                 nic = nv_nearest_nic(paths, gpu);
        if (nv_map_get(&first_gpus, domain) == NV_NONE)
            nv_map_put(&first_gpus, domain, gpu);
        timer->domains[gpu] = nv_device_at(topology, nv_map_get(&first_gpus, domain)).node;
        for (uint32_t port = 0; nic != NV_NONE && port < nv_device_at(topology, nic).link_count; port++) {
            nv_link link = nv_link_of(topology, nv_device_at(topology, nic), port);
            if (nv_link_tier(link.spec->kind) == NV_TIER_NETWORK)
                timer->leaves[gpu] = nv_link_peer(link, nic);
        }
    }
    nv_map_free(&first_gpus);
    nv_paths_free(paths);
}

/* Pieces can be alike only if they have one shape: the same collective, on GPUs at the same places in their
 * nodes, which share nodes and leaves in the same pattern. */
static uint32_t shape_of(piece_timer *timer, const nv_wave *wave)
{
    const nv_topology *topology = timer->config->topology;
    nv_text key = {0};
    nv_interner nodes = {0}, leaves = {0};
    nv_wave_add_key(wave, &key);
    for (uint32_t i = 0; i < wave->group_count * wave->collective.rank_count; i++) {
        uint32_t index = wave->collective.devices[i], place = 0;
        nv_device device = nv_device_at(topology, index);
        while (device.kind == NV_DEVICE_GPU && place < device.number &&
               nv_device_at(topology, topology->gpus[device.number - place - 1]).node == device.node)
            place++;
        uint32_t rank[] = {place, nv_intern(&nodes, &device.node, sizeof device.node),
                           nv_intern(&leaves, &timer->leaves[index], sizeof *timer->leaves)};
        nv_text_add_bytes(&key, rank, sizeof rank);
    }
    uint32_t shape = nv_intern(&timer->shape_keys, key.chars, key.length);
    nv_interner_free(&nodes);
    nv_interner_free(&leaves);
    nv_text_free(&key);
    return shape;
}

static bool stays_in_domains(const piece_timer *timer, const nv_wave *wave)
{
    const uint32_t *devices = wave->collective.devices;
    uint32_t ranks = wave->collective.rank_count;
    for (uint32_t i = 0; i < ranks * wave->group_count; i++)
        if (nv_device_at(timer->config->topology, devices[i]).kind != NV_DEVICE_GPU ||
            timer->domains[devices[i]] != timer->domains[devices[i - i % ranks]])
            return false;
    return true;
}

static void cut_wave(piece_timer *timer, const nv_wave *wave)
{
    bool splits = !timer->config->every_wave && stays_in_domains(timer, wave);
    uint32_t ranks = wave->collective.rank_count;
    nv_interner domains = {0};
    nv_indices *members = NV_NEW(nv_indices, wave->group_count);
    for (uint32_t i = 0; i < ranks * wave->group_count; i++) {
        uint32_t device = wave->collective.devices[i], domain = splits ? timer->domains[device] : 0;
        nv_indices *devices = &members[nv_intern(&domains, &domain, sizeof domain)];
        NV_PUSH(*devices, device);
    }
    for (uint32_t i = 0; i < domains.ends.count; i++) {
        nv_piece piece = {{wave->collective, members[i].count / ranks}, .model = NV_NONE};
        piece.groups.collective.devices = members[i].items;
        NV_PUSH(timer->alone->pieces, piece);
        NV_PUSH(timer->shapes, shape_of(timer, &piece.groups));
    }
    free(members);
    nv_interner_free(&domains);
}

static bool was_interrupted(const nv_link_usage *usage)
{
    return usage->recoveries + usage->failed_recoveries > 0 || usage->silent_ps > 0;
}

bool nv_footprint_take(const nv_row *row, nv_footprint *footprint, nv_error *error)
{
    /* A step cannot be rebuilt on the survivors, so the advice to do so is left off. */
    if (row->failed)
        return nv_fail(error, NV_JOB_FAILED, "%s", row->failure.cause);
    footprint->slots.count = 0;
    footprint->loads = nv_realloc(footprint->loads, row->links.count, sizeof *footprint->loads);
    for (uint32_t i = 0; i < row->links.count; i++) {
        const nv_link_usage *usage = &row->links.items[i];
        if (usage->counters.wire_bytes == 0 && !was_interrupted(usage))
            continue;
        footprint->loads[footprint->slots.count] =
            (nv_link_load){(double)usage->counters.payload_bytes, (double)usage->counters.busy_ps};
        NV_PUSH(footprint->slots, 2 * usage->link + usage->direction);
    }
    return true;
}

bool nv_step_has_its_gpus(const nv_topology *topology, const nv_indices *lost_gpus, nv_error *error)
{
    return lost_gpus->count == 0 ||
           nv_fail(error, NV_JOB_FAILED,
                   "%s is lost, and a step cannot be rebuilt without its part of the job; "
                   "`nvsim availability` simulates restarts",
                   nv_device_name(topology, lost_gpus->items[0]).text);
}

static bool build_piece(void *self, uint32_t index, const nv_indices *lost_gpus, nv_traffic *traffic,
                        nv_error *error)
{
    const piece_timer *timer = self;
    return nv_step_has_its_gpus(timer->config->topology, lost_gpus, error) &&
           nv_traffic_add_wave(traffic, &timer->alone->pieces.items[timer->chosen.items[index]].groups, 1,
                               error);
}

static bool take_piece(void *self, uint32_t index, nv_row *row, nv_error *error)
{
    piece_timer *timer = self;
    nv_piece *piece = &timer->alone->pieces.items[timer->chosen.items[index]];
    piece->model = timer->chosen.items[index];
    bool ok = nv_footprint_take(row, &piece->footprint, error);
    if (ok) {
        piece->time_ps = row->time_ps;
        piece->choice = row->outcomes.items[0];
    }
    for (uint32_t i = 0; i < row->links.count; i++)
        if (was_interrupted(&row->links.items[i]))
            NV_PUSH(timer->alone->interrupted, row->links.items[i].link);
    if (ok && timer->config->options->refines_trains)
        nv_doubt_warn(&row->doubt, &piece->groups.collective, timer->warnings);
    nv_strings_add_new(timer->warnings, &row->warnings);
    nv_row_free(row);
    return ok;
}

static void choose_pieces(piece_timer *timer, bool all)
{
    bool *sampled = NV_NEW(bool, timer->shape_keys.ends.count);
    timer->chosen.count = 0;
    for (uint32_t i = 0; i < timer->shapes.count; i++)
        if (timer->alone->pieces.items[i].model == NV_NONE && (all || !sampled[timer->shapes.items[i]])) {
            sampled[timer->shapes.items[i]] = true;
            NV_PUSH(timer->chosen, i);
        }
    free(sampled);
}

static void share_result(piece_timer *timer, nv_likeness *likeness, uint32_t index)
{
    const nv_piece *model = &timer->alone->pieces.items[index];
    bool is_set = false;
    for (uint32_t i = index + 1; i < timer->shapes.count; i++) {
        nv_piece *piece = &timer->alone->pieces.items[i];
        if (timer->shapes.items[i] != timer->shapes.items[index] || piece->model != NV_NONE)
            continue;
        if (!is_set)
            nv_likeness_set_model(likeness, model->groups.collective.devices,
                                  model->groups.group_count * model->groups.collective.rank_count,
                                  &model->footprint.slots);
        is_set = true;
        if (nv_likeness_match(likeness, piece->groups.collective.devices, &piece->footprint.slots))
            *piece = (nv_piece){piece->groups,
                                index,
                                {piece->footprint.slots, model->footprint.loads},
                                model->time_ps,
                                model->choice};
    }
}

bool nv_alone_simulate(const nv_alone_config *config, const nv_job_graph *graph, nv_alone *alone,
                       nv_strings *warnings, nv_error *error)
{
    const nv_topology *topology = config->topology;
    *alone = (nv_alone){.first_pieces = NV_NEW(uint32_t, graph->waves.count + 1),
                        .faults_felt = NV_NEW(bool, config->options->faults.count)};
    piece_timer timer = {config, alone, warnings, .domains = NV_NEW(uint32_t, topology->device_count),
                         .leaves = NV_NEW(uint32_t, topology->device_count)};
    find_domains_and_leaves(&timer);
    for (uint32_t wave = 0; wave < graph->waves.count; wave++) {
        if (graph->first_uses.items[wave] != NV_NONE)
            cut_wave(&timer, &graph->waves.items[wave]);
        alone->first_pieces[wave + 1] = alone->pieces.count;
    }

    nv_likeness *likeness = nv_likeness_create(topology, config->faults);
    nv_progress progress = config->progress;
    bool ok = true;
    for (uint32_t round = 0; ok && (round == 0 || timer.chosen.count > 0); round++) {
        choose_pieces(&timer, config->every_wave || round >= SAMPLING_ROUNDS);
        nv_batch batch = {timer.chosen.count,
                          &timer,
                          build_piece,
                          take_piece,
                          .faults_felt = alone->faults_felt,
                          .progress = nv_progress_part(progress, 0, 0.75)};
        progress = nv_progress_part(progress, 0.75, 1);
        ok = batch.count == 0 || nv_simulate(topology, config->options, &batch, error);
        /* Random errors that interrupt one link would not hit its counterparts, so then no result is shared.
         */
        for (uint32_t i = 0; ok && alone->interrupted.count == 0 && i < timer.chosen.count; i++)
            share_result(&timer, likeness, timer.chosen.items[i]);
    }
    nv_likeness_free(likeness);
    free(timer.domains);
    free(timer.leaves);
    free(timer.shapes.items);
    free(timer.chosen.items);
    nv_interner_free(&timer.shape_keys);
    return ok;
}

void nv_alone_free(nv_alone *alone)
{
    for (uint32_t i = 0; i < alone->pieces.count; i++) {
        nv_piece *piece = &alone->pieces.items[i];
        free((void *)piece->groups.collective.devices);
        free(piece->footprint.slots.items);
        if (piece->model == i)
            free(piece->footprint.loads);
    }
    free(alone->pieces.items);
    free(alone->first_pieces);
    free(alone->faults_felt);
    free(alone->interrupted.items);
    *alone = (nv_alone){0};
}
