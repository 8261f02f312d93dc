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

nv_link_states nv_link_states_find(const nv_network_config *network)
{
    enum {
        MEETS_ERRORS = 1,
        MAY_CHANGE = 2
    };
    const nv_topology *topology = nv_paths_topology(network->paths);
    nv_link_states states = {topology, network->conditions, .apart = NV_NEW(bool, topology->link_count)};
    nv_error_models models = {0};
    nv_map verdicts = {0}; /* by the address of an error model */
    const nv_link_conditions *conditions = network->conditions;
    uint8_t *by_entry = NV_NEW(uint8_t, conditions->entries.count);
    bool any = false;
    for (uint32_t i = 0; i < conditions->entries.count; i++) {
        const nv_condition_entry *entry = &conditions->entries.items[i];
        const nv_error_model *model = nv_error_model_of(&models, entry->spec, &entry->condition);
        uint32_t verdict = nv_map_get(&verdicts, (uintptr_t)model);
        if (verdict == NV_NONE) {
            verdict = (meets_errors(model, network->load, topology->gpu_count) ? MEETS_ERRORS : 0U) |
                      (nv_arq_may_give_up(model, network->load) ? MAY_CHANGE : 0U);
            nv_map_put(&verdicts, (uintptr_t)model, verdict);
        }
        by_entry[i] = (uint8_t)(verdict | (entry->condition.may_change ? MAY_CHANGE : 0U));
        any |= by_entry[i] != 0;
    }
    for (uint32_t link = 0; any && link < topology->link_count; link++) {
        uint32_t verdict = by_entry[nv_condition_number(conditions, link)];
        if (verdict & MAY_CHANGE)
            NV_PUSH(states.changing, link);
        states.apart[link] = verdict != 0;
        states.apart_count += states.apart[link];
    }
    free(by_entry);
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
    const nv_link_condition *condition = nv_condition_of(states->conditions, link);
    uint64_t colour = nv_hash_more((uintptr_t)nv_link_at(states->topology, link).spec,
                                   (uint64_t)condition->lanes << 8 | condition->service);
    return nv_colour_with_number(nv_colour_with_number(colour, condition->ber), condition->rate_lost);
}

nv_bundling nv_link_states_bundle(const nv_link_states *states)
{
    nv_link_conditions conditions = nv_link_conditions_copy(states->conditions);
    for (uint32_t i = 0; i < states->changing.count; i++)
        nv_own_condition(&conditions, states->changing.items[i])->may_change = true;
    nv_bundling bundling = nv_bundle_links(&conditions, true);
    nv_link_conditions_free(&conditions);
    return bundling;
}
