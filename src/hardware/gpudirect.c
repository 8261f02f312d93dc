/* The table of parameters of the group "gpudirect", and NCCL's lists of NICs. */
#include "hardware/gpudirect.h"

#include <string.h>

#define AT(field) offsetof(nv_gpudirect_spec, field)

static const char *const p2p_names[] = {"auto", "on", "off", NULL};
static const char *const p2p_levels[] = {"auto", "nvl", "pix", "pxb", "phb", "sys", NULL};
static const char *const rdma_levels[] = {"loc", "nvl", "pix", "pxb", "phb", "sys", NULL};

static const nv_param params[] = {
    {"rdma", NV_PARAM_FLAG, AT(rdma), 0, 1,
     "NICs reach GPU memory directly; false bounces through host memory", NULL},
    {"rdma_level", NV_PARAM_CHOICE, AT(rdma_level), 0, 0,
     "the farthest NIC with which NCCL does so (NCCL_NET_GDR_LEVEL)", rdma_levels},
    {"bounce_gbs", NV_PARAM_GBS, AT(bounce_gbs), 0.01, 1e6,
     "what a collective's channels together send to NICs through host memory", NULL},
    {"storage", NV_PARAM_FLAG, AT(storage), 0, 1,
     "drives reach GPU memory directly; false bounces through host memory", NULL},
    {"p2p", NV_PARAM_CHOICE, AT(p2p), 0, 0,
     "GPUs write to each other directly: by card and distance, always, or never, even over NVLink",
     p2p_names},
    {"p2p_level", NV_PARAM_CHOICE, AT(p2p_level), 0, 0,
     "the farthest GPU with which NCCL does so (NCCL_P2P_LEVEL)", p2p_levels},
    {"shm", NV_PARAM_FLAG, AT(shm), 0, 1,
     "other GPUs of a host meet in host memory; false sends them over the network", NULL},
};

const nv_param_table nv_gpudirect_params = {params, NV_COUNT(params)};

static const char *first_name(const char *list)
{
    list += *list == '^';
    return list + (*list == '=');
}

static const char *next_name(const char *name)
{
    name += strcspn(name, ",");
    return name + strspn(name, ", ");
}

static bool stands_for(const char *list, const char *name, const char *nic)
{
    size_t length = strcspn(name, ",: ");
    return length > 0 && strncmp(name, nic, length) == 0 && (list[*list == '^'] != '=' || !nic[length]);
}

bool nv_hca_allows(const char *list, const char *nic)
{
    bool listed = false;
    for (const char *name = first_name(list); *name; name = next_name(name))
        listed |= stands_for(list, name, nic);
    return listed != (*list == '^');
}

char *nv_hca_unknown(const char *list, const nv_strings *nics)
{
    for (const char *name = first_name(list); *name; name = next_name(name)) {
        uint32_t i = 0;
        while (i < nics->count && !stands_for(list, name, nics->items[i]))
            i++;
        if (i == nics->count)
            return nv_format("%.*s", (int)strcspn(name, ",:"), name);
    }
    return NULL;
}
