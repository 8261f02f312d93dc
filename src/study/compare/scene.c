/* Finds the GPU, NICs and links that the lagging runs used, and the name of the node to suspect. */
#include "study/compare/scene.h"

enum {
    HOSTS_NAMED = 4
};

nv_indices nv_serving_nics(const nv_topology *topology, uint32_t node)
{
    nv_paths *paths = nv_paths_create(topology);
    nv_indices nics = {0};
    for (uint32_t i = 0; i < topology->gpu_count; i++) {
        uint32_t gpu = topology->gpus[i];
        if (nv_device_at(topology, gpu).node == node && nv_nearest_nic(paths, gpu) != NV_NONE)
            NV_PUSH(nics, nv_nearest_nic(paths, gpu));
    }
    nv_indices_sort_unique(&nics);
    nv_paths_free(paths);
    return nics;
}

/* Whether `nvidia-smi nvlink -s` is given for every GPU of the curve, so no other link is slow or down. */
static bool links_are_stated(const nv_measured *measured, const nv_measured_curve *curve)
{
    bool is_stated = true;
    for (uint32_t rank = 0; is_stated && rank < curve->gpus.count; rank++) {
        is_stated = false;
        for (uint32_t i = 0; !is_stated && i < measured->stated_gpus.count; i++) {
            const nv_stated_gpu *stated = &measured->stated_gpus.items[i];
            is_stated = stated->gpu == curve->gpus.items[rank] &&
                        (!stated->host || nv_strings_find(&curve->hosts, stated->host) != NV_NONE);
        }
    }
    return is_stated;
}

static const nv_link_spec *first_link(const nv_topology *topology, nv_device device, uint32_t kinds)
{
    for (uint32_t i = 0; i < device.link_count; i++)
        if (kinds & 1U << nv_link_of(topology, device, i).spec->kind)
            return nv_link_of(topology, device, i).spec;
    return NULL;
}

/* The hosts that are known to be slow, if the slowest run has one; else that run's suspects. */
static char *name_node(const nv_scene *at, bool is_one_node)
{
    const nv_strings *suspects = &at->comparison->suspects, *culprits = &at->comparison->culprits;
    nv_strings own = {0};
    for (uint32_t i = 0; i < suspects->count; i++)
        if (nv_strings_find(&at->curve->hosts, suspects->items[i]) != NV_NONE)
            nv_strings_add(&own, suspects->items[i]);
    bool is_known = own.count > 0 && nv_strings_find(culprits, own.items[0]) != NV_NONE;
    is_known &= culprits->count <= HOSTS_NAMED;
    char *name = is_known ? nv_strings_join(culprits, " and in ")
                 : own.count > 0 && own.count <= HOSTS_NAMED
                     ? nv_strings_join(&own, " or ")
                     : nv_strdup(is_one_node ? "this node" : "some node: the log cannot say which");
    nv_strings_free(&own);
    return name;
}

nv_scene nv_scene_survey(const nv_comparison *comparison)
{
    const nv_measured *measured = comparison->measured;
    const nv_topology *topology = measured->study.topology;
    nv_scene at = {comparison, topology, .curve = &measured->curves.items[comparison->worst_curve]};
    at.gpu = nv_device_at(topology, topology->gpus[at.curve->gpus.items[0]]);
    uint32_t kinds = 0;
    for (uint32_t i = 0; i < measured->points.count; i++) {
        if (!nv_curve_lags(&comparison->curves[measured->points.items[i].curve]))
            continue;
        kinds |= comparison->simulated[i].link_kinds;
        at.used_nvls |= nv_algo_is_in_switch(comparison->simulated[i].algo);
    }
    nv_device other = at.gpu;
    for (uint32_t rank = 1; rank < at.curve->gpus.count && other.node == at.gpu.node; rank++)
        other = nv_device_at(topology, topology->gpus[at.curve->gpus.items[rank]]);
    at.nics = nv_serving_nics(topology, at.gpu.node);
    at.second_nics = nv_serving_nics(topology, other.node);
    if (at.nics.count > 0 && at.second_nics.count > 0)
        at.network = first_link(topology, nv_device_at(topology, at.nics.items[0]),
                                kinds & (1U << NV_LINK_INFINIBAND | 1U << NV_LINK_ETHERNET));
    at.pcie = first_link(topology, at.gpu, kinds & 1U << NV_LINK_PCIE);
    at.used_nvlink = first_link(topology, at.gpu, kinds & 1U << NV_LINK_NVLINK) != NULL;
    at.may_hide_links = at.used_nvlink && !links_are_stated(measured, at.curve);
    at.is_local = comparison->curves[comparison->worst_curve].ground == NV_GROUND_PEERS;
    at.is_between_hosts = comparison->curves[comparison->worst_curve].is_between_hosts;
    at.node = name_node(&at, other.node == at.gpu.node);
    return at;
}

void nv_scene_free(nv_scene *at)
{
    free(at->nics.items);
    free(at->second_nics.items);
    free(at->node);
}
