/* Reducing up a tree and broadcasting down it, for the tree and nvls_tree algorithms. */
#ifndef NV_COLLECTIVE_ALGORITHMS_TREE_H
#define NV_COLLECTIVE_ALGORITHMS_TREE_H

#include "collective/algorithms/algorithm.h"

/* A GPU's two thread blocks in a tree. At the root they are the same one. */
typedef struct {
    uint32_t up, down;
} nv_tree_member;

/* A node's parent in one of two binary trees, NV_NONE for the root. Nearly every node is a leaf in one of
 * them, so that together they load all nodes alike. */
uint32_t nv_double_tree_parent(uint32_t node, uint32_t node_count, bool second);

/* Adds copies of `block`: the one going up keeps its NV_STEP_OWN, the one going down its NV_STEP_STORE. */
nv_tree_member nv_tree_add_member(nv_program *program, nv_thread_block block, bool root);

/* Joins them both ways. `path` leads up. */
void nv_tree_join(nv_program *program, nv_tree_member child, nv_tree_member parent, nv_path_request path);

#endif
