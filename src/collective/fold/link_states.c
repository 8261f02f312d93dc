/* Judges each link by its condition and by the errors that the job's load would meet on it. */
#include "collective/fold/link_states.h"

#include "base/random.h"
#include "network/errors/arq.h"

#include <string.h>

/* Errors are left to chance on the simulated links alone while the whole job expects less than one, or while
 * they would cost it less than this share of its time even if each of them, at every GPU, held all the others
 * up. */
static const double NEGLIGIBLE_LOSS = 1e-3;

static bool meets_errors(const nv_error_model *model, nv_load load, uint32_t gpu_count)
{
    const nv_link_spec *spec = model->spec;
    nv_arq_means means = nv_arq_expect(model, NV_ENGINE_COPY, nv_link_gbs(spec, spec->lanes));
    double packets = load.message_hops + load.byte_hops / (double)nv_packet_bytes(spec, NV_ENGINE_COPY);
    return packets * means.failures_per_packet >= 1 &&
           (1 - means.goodput_share) * gpu_count > NEGLIGIBLE_LOSS;
}

static bool has_same_errors(const nv_error_model *model, const nv_link_spec *spec,
                            const nv_link_condition *condition)
{
    return model && model->spec == spec && model->ber == condition->ber && model->burst.ber == 0 &&
           condition->burst.ber == 0;
}

nv_link_states nv_link_states_find(const nv_network_config *network)
{
    enum {
        MEETS_ERRORS = 1,
        MAY_GIVE_UP = 2
    };
    const nv_topology *topology = nv_paths_topology(network->paths);
    nv_link_states states = {topology, network->conditions, .apart = NV_NEW(bool, topology->link_count)};
    nv_error_models models = {0};
    nv_map verdicts = {0}; /* by the address of an error model */
    const nv_error_model *model = NULL;
    for (uint32_t link = 0; link < topology->link_count; link++) {
        const nv_link_condition *condition = &network->conditions[link];
        if (!has_same_errors(model, nv_link_at(topology, link).spec, condition))
            model = nv_error_model_of(&models, nv_link_at(topology, link).spec, condition);
        uint32_t verdict = nv_map_get(&verdicts, (uintptr_t)model);
        if (verdict == NV_NONE) {
            verdict = (meets_errors(model, network->load, topology->gpu_count) ? MEETS_ERRORS : 0U) |
                      (nv_arq_may_give_up(model, network->load) ? MAY_GIVE_UP : 0U);
            nv_map_put(&verdicts, (uintptr_t)model, verdict);
        }
        if (condition->may_change || verdict & MAY_GIVE_UP)
            NV_PUSH(states.changing, link);
        states.apart[link] = condition->may_change || verdict != 0;
        states.apart_count += states.apart[link];
    }
    nv_map_free(&verdicts);
    nv_error_models_free(&models);
    return states;
}

void nv_link_states_free(nv_link_states *states)
{
    free(states->apart);
    free(states->changing.items);
}

uint64_t nv_colour_with_number(uint64_t colour, double number)
{
    uint64_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    return nv_hash_more(colour, bits);
}

uint64_t nv_link_state_colour(const nv_link_states *states, uint32_t link)
{
    if (states->apart[link])
        return nv_hash_more(1, link);
    const nv_link_condition *condition = &states->conditions[link];
    uint64_t colour = nv_hash_more((uintptr_t)nv_link_at(states->topology, link).spec,
                                   (uint64_t)condition->lanes << 8 | condition->service);
    return nv_colour_with_number(nv_colour_with_number(colour, condition->ber), condition->rate_lost);
}

nv_bundling nv_link_states_bundle(const nv_link_states *states)
{
    bool flagged = true;
    for (uint32_t i = 0; i < states->changing.count; i++)
        flagged = flagged && states->conditions[states->changing.items[i]].may_change;
    if (flagged)
        return nv_bundle_links(states->topology, states->conditions, true);
    nv_link_condition *conditions =
        nv_copy(states->conditions, states->topology->link_count, sizeof *conditions);
    for (uint32_t i = 0; i < states->changing.count; i++)
        conditions[states->changing.items[i]].may_change = true;
    nv_bundling bundling = nv_bundle_links(states->topology, conditions, true);
    free(conditions);
    return bundling;
}
