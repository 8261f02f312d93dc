/* A network without contention, on which times can be worked out by hand: each connection sends its messages
 * in turn at one rate, and they arrive one fixed latency later. */
#ifndef NV_TESTS_IDEAL_NETWORK_H
#define NV_TESTS_IDEAL_NETWORK_H

#include "base/heap.h"
#include "network/network.h"

typedef struct {
    nv_path_request path;
    nv_engine engine;
    int64_t free_ps;
    uint64_t bytes, marked_bytes;
} ideal_connection;

typedef struct {
    uint64_t tag;
    nv_notice notice;
} ideal_event;

typedef struct {
    nv_network network;
    double rate_gbs;
    int64_t latency_ps;
    bool skips;
    nv_place deaf; /* messages to it are lost; NV_NONE at first */

    NV_ARRAY(ideal_connection) connections;
    NV_HEAP(ideal_event) heap; /* by time */
    int64_t now_ps, mark_ps;
} ideal_network;

ideal_network ideal_network_make(double rate_gbs, int64_t latency_ps);
void ideal_network_free(ideal_network *ideal);

/* Until nothing is left to happen. */
void ideal_network_run(ideal_network *ideal);

/* The bytes sent from one place to another, NV_NONE standing for any: of requests, or else of data. */
uint64_t ideal_network_bytes(const ideal_network *ideal, nv_place from, nv_place to, bool requests);

#endif
