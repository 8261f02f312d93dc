/* Machines for tests of paths and rings. Anything that goes wrong fails the test. */
#ifndef NV_TESTS_GRAPHS_H
#define NV_TESTS_GRAPHS_H

#include "support/loading.h"
#include "support/suite.h"
#include "topology/paths/path.h"

#include <string.h>

typedef struct {
    nv_topology *topology;
    nv_paths *paths;
} machine;

/* As must_load takes them, but `settings` may be NULL. */
static inline machine open_machine(const char *source, const char *settings)
{
    nv_topology *topology = must_load(source, settings ? settings : "");
    return (machine){topology, nv_paths_create(topology)};
}

static inline void close_machine(machine opened)
{
    nv_paths_free(opened.paths);
    nv_topology_free(opened.topology);
}

static inline uint32_t device_named(machine opened, const char *name)
{
    uint32_t device = nv_topology_find(opened.topology, name);
    ck_assert_msg(device != NV_NONE, "no device is called %s", name);
    return device;
}

/* Takes up to `limit` links of `from` out of use: those to `to`, or with NULL its NVLinks. */
static inline void cut_links(machine opened, const char *from, const char *to, uint32_t limit)
{
    uint32_t index = device_named(opened, from);
    nv_device device = nv_device_at(opened.topology, index);
    for (uint32_t i = 0; i < device.link_count && limit > 0; i++) {
        uint32_t peer = nv_device_peer(opened.topology, device, i);
        if (to ? peer == device_named(opened, to) : i < device.nvlink_count) {
            nv_paths_set_usable(opened.paths, nv_device_link(device, i), false);
            limit--;
        }
    }
}

#endif
