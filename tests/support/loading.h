/* Loading topologies in tests. */
#ifndef NV_TESTS_LOADING_H
#define NV_TESTS_LOADING_H

#include "topology/topology.h"

/* `source` is a name, a path, or JSON with ` for each double quote. `settings` are separated by spaces. */
nv_topology *try_loading(const char *source, const char *settings, nv_error *error);

/* The same, but a failure fails the test. */
nv_topology *must_load(const char *source, const char *settings);

/* The first link that a target names. */
uint32_t link_called(const nv_topology *topology, const char *target);
const nv_link_spec *spec_called(const nv_topology *topology, const char *target);

/* The links that a target names; 0 if it names none. */
uint32_t count_links_called(const nv_topology *topology, const char *target);

/* Fails unless the two have the same parts, with the same numbers, names and values. */
void assert_same_machine(const nv_topology *a, const nv_topology *b);

#endif
