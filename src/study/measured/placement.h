/* Finds a log's hosts, GPUs and groups on the simulated machine, and warns where they are not its own. */
#ifndef NV_STUDY_MEASURED_PLACEMENT_H
#define NV_STUDY_MEASURED_PLACEMENT_H

#include "study/measured/measured.h"
#include "study/measured/nccl_log.h"

/* The GPU in that place of that node, or NV_NONE. */
uint32_t nv_gpu_in_node(const nv_topology *topology, uint32_t node, uint32_t place);

/* Fills in the curve's GPUs, `count` of them, its hosts and what is foreign about it. */
bool nv_place_ranks(nv_measured *measured, const nv_nccl_log *log, const nv_nccl_table *table, uint32_t count,
                    nv_measured_curve *curve, nv_error *error);

/* Sets the NCCL_TESTS_SPLIT that gives the groups of the device list, if it has several. */
bool nv_find_split(const nv_nccl_log *log, const nv_nccl_table *table, nv_nccl_facts *facts, nv_error *error);

#endif
