/* Checks a machine's switch models and routing rules against its graph, the fidelity and its settings. */
#include "network/models.h"

#include "network/routing/rule.h"
#include "topology/parameters.h"

static bool has_queueing(const nv_topology *topology, nv_queueing queueing)
{
    NV_EACH_STORED_DEVICE (device, topology)
        if (device->spec->queueing == queueing)
            return true;
    return false;
}

static bool has_input_queues(const nv_topology *topology)
{
    return has_queueing(topology, NV_QUEUEING_INPUT_FIFO) || has_queueing(topology, NV_QUEUEING_VOQ);
}

static bool has_priority(const nv_topology *topology, nv_priority priority)
{
    NV_EACH_STORED_LINK (link, topology)
        if (link->spec->priority == priority)
            return true;
    return false;
}

const char *nv_needs_packets(const nv_topology *topology)
{
    NV_EACH_STORED_LINK (link, topology) {
        const nv_link_spec *spec = link->spec;
        if (spec->priority != NV_PRIORITY_NONE)
            return "priority between traffic classes";
        if (nv_routing_rule_of(spec)->takes_detour)
            return "routing by detours";
    }
    return has_input_queues(topology) ? "a switch with input queues" : NULL;
}

bool nv_models_check(const nv_topology *topology, nv_fidelity fidelity, nv_error *error)
{
    uint32_t checked[NV_LINK_KIND_COUNT] = {0}; /* a bit for each rule */
    NV_EACH_STORED_LINK (link, topology) {
        const nv_link_spec *spec = link->spec;
        const nv_routing_rule *rule = nv_routing_rule_of(spec);
        if (rule->fits && !(checked[spec->kind] >> spec->routing & 1) &&
            !rule->fits(topology, spec->kind, error))
            return nv_fail_in(error, "%s.routing=%s does not fit this machine", nv_link_kind_name(spec->kind),
                              nv_routing_names[spec->routing]);
        checked[spec->kind] |= 1U << spec->routing;
    }
    bool is_coarse = fidelity == NV_FIDELITY_TRAIN || fidelity == NV_FIDELITY_FLOW;
    const char *model = is_coarse ? nv_needs_packets(topology) : NULL;
    return !model ||
           nv_fail(error, NV_BAD_INPUT, "%s decides for each packet; use --fidelity packet or auto", model);
}

static void warn_if_set(const nv_topology *topology, const char *name, const char *reason,
                        nv_strings *warnings)
{
    const char *place = nv_topology_override_place(topology, name);
    if (place)
        nv_strings_format_once(warnings, "%s %s", place, reason);
}

static void warn_of_gpu_links(const nv_topology *topology, uint32_t index, const bool *links_used,
                              nv_strings *warnings)
{
    nv_device gpu = nv_device_at(topology, index);
    for (uint32_t i = 1; i < gpu.nvlink_count; i++) {
        nv_link link = nv_link_of(topology, gpu, i);
        nv_link before = nv_link_of(topology, gpu, i - 1);
        bool are_equal_paths = nv_link_peer(link, index) == nv_link_peer(before, index) ||
                               nv_peer_kind(topology, gpu, i) == NV_DEVICE_NVSWITCH;
        if (!are_equal_paths ||
            !(links_used[nv_device_link(gpu, i)] || links_used[nv_device_link(gpu, i - 1)]))
            continue;
        if (link.spec->routing == NV_ROUTING_STATIC)
            nv_strings_add_once(warnings, "nvlink.routing=static gives each destination only one of a GPU's "
                                          "links; nvlink.routing=hash stripes over them all");
        if (link.spec->routing == NV_ROUTING_ADAPTIVE &&
            nv_link_gbs(link.spec, link.spec->lanes) != nv_link_gbs(before.spec, before.spec->lanes))
            nv_strings_add_once(
                warnings, "adaptive routing spares a slow NVLink, but real GPUs are understood to stripe by "
                          "address, so that it sets the pace; --set nvlink.routing=hash models that");
    }
}

void nv_models_warn(const nv_topology *topology, const bool *links_used, nv_strings *warnings)
{
    warn_if_set(
        topology, "virtual_channels",
        "changes no time: it only limits the routes and traffic classes that are allowed, and each takes "
        "a channel of buffer_bytes",
        warnings);
    if (!has_input_queues(topology)) {
        const char *reason = "has no effect on output queues; set queueing to input_fifo or voq";
        warn_if_set(topology, "speedup", reason, warnings);
        warn_if_set(topology, "islip_iterations", reason, warnings);
    }
    if (!has_priority(topology, NV_PRIORITY_WEIGHTED))
        warn_if_set(topology, "priority_weight", "has no effect unless priority is weighted", warnings);
    for (uint32_t gpu = 0; gpu < topology->gpu_count; gpu++)
        warn_of_gpu_links(topology, topology->gpus[gpu], links_used, warnings);
}
