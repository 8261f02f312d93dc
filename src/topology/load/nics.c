/* Applies NCCL_IB_HCA to the NICs of each node. */
#include "topology/load/nics.h"

#include "topology/load/copies.h"
#include "topology/paths/path.h"

#include <string.h>

static bool is_cabled_nic(const nv_topology *topology, const nv_device *device)
{
    for (uint32_t i = 0; device->kind == NV_DEVICE_NIC && device->node != NV_NONE && i < device->link_count;
         i++)
        if (nv_link_tier(nv_link_of(topology, *device, i).spec->kind) == NV_TIER_NETWORK)
            return true;
    return false;
}

/* Marks the NICs that `list` leaves out, and gathers every name. Returns how many are left in. The compute
 * NICs, nic0 and so on, are numbered before any others. */
static uint32_t mark_unlisted(nv_loader *loader, const char *list, nv_strings *names, bool *guessed)
{
    const nv_topology *topology = loader->topology;
    uint32_t *counts = NV_NEW(uint32_t, topology->node_count), listed = 0;
    for (uint32_t i = 0; i < 2 * topology->device_count; i++) {
        nv_device nic = nv_device_at(topology, i % topology->device_count);
        bool is_compute = strncmp(nic.label, "nic", strlen("nic")) == 0;
        if (is_compute != (i < topology->device_count) || !is_cabled_nic(topology, &nic))
            continue;
        bool unnamed = strcmp(nic.spec->hca, "auto") == 0;
        char *name = unnamed ? nv_format("mlx5_%u", counts[nic.node]) : nv_strdup(nic.spec->hca);
        counts[nic.node]++;
        *guessed |= unnamed;
        bool unlisted = !nv_hca_allows(list, name);
        if (nic.copy == 0)
            topology->parts.devices.items[nv_locate_device(&topology->parts, nic.index).stored].unlisted =
                unlisted;
        else if (unlisted != nic.unlisted)
            nv_set_all_apart(loader);
        listed += !unlisted;
        nv_strings_add_once(names, name);
        free(name);
    }
    free(counts);
    return listed;
}

/* A list written for another machine's names would choose NICs by accident, so it chooses none. */
void nv_list_nics(nv_loader *loader)
{
    nv_topology *topology = loader->topology;
    const char *list = nv_env_text(&topology->nccl.env, "NCCL_IB_HCA");
    if (!list)
        return;
    nv_strings names = {0};
    bool guessed = false;
    uint32_t listed = mark_unlisted(loader, list, &names, &guessed);
    char *unknown = nv_hca_unknown(list, &names), *known = nv_strings_join(&names, ", ");
    bool ignored = listed == 0 || (unknown && guessed);
    NV_EACH_STORED_DEVICE (device, topology)
        device->unlisted &= !ignored;
    if (names.count == 0)
        NV_PUSH(topology->warnings,
                nv_strdup("--env NCCL_IB_HCA changes nothing: this machine has no network"));
    else if (ignored || unknown)
        NV_PUSH(topology->warnings,
                nv_format("--env NCCL_IB_HCA%s: %s%.60s; a node's NICs are %.400s, unless nic.hca names them",
                          ignored ? " changes nothing" : "",
                          unknown ? "no NIC is called " : "it would leave no NIC", unknown ? unknown : "",
                          known));
    free(unknown);
    free(known);
    nv_strings_free(&names);
}
