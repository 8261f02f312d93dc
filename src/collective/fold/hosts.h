/* Sorts the hosts of a collective into classes. A host is a node that has some of its ranks. Hosts are alike
 * if their devices, their ranks and the states of their links are, wherever they hang in the network. */
#ifndef NV_COLLECTIVE_FOLD_HOSTS_H
#define NV_COLLECTIVE_FOLD_HOSTS_H

#include "collective/collective.h"
#include "collective/fold/link_states.h"

typedef struct {
    uint32_t count;
    uint32_t size;        /* host h has the ranks from h * size */
    uint32_t *of_device;  /* NV_NONE for a device in none, such as a leaf */
    uint32_t *twins;      /* by host: the last that is like it, whose leaves may be the least busy */
    uint32_t *neighbours; /* by host: the first that is like it and hangs on the same switches */
} nv_hosts;

/* False, with nothing to free, unless each host has equally many ranks in a row, and none is wired straight
 * to another. */
bool nv_hosts_class(nv_hosts *hosts, const nv_collective *collective, const nv_link_states *links,
                    const nv_bundling *bundling);
void nv_hosts_free(nv_hosts *hosts);

/* Sets `link_twins`, as in nv_fold, of each link of a host to the same link of that host's twin. */
void nv_hosts_pair_links(const nv_hosts *hosts, const nv_topology *topology, uint32_t *link_twins);

#endif
