/* The event log while it is being written: bounded, with room kept for what matters most. */
#ifndef NV_SIM_ACTORS_EVENT_LOG_H
#define NV_SIM_ACTORS_EVENT_LOG_H

#include "sim/row.h"

/* Each topic has room of its own, so that thousands of lanes cannot crowd out a lost GPU. */
typedef enum {
    NV_TOPIC_PART, /* lanes and ports */
    NV_TOPIC_LINK,
    NV_TOPIC_FAULT,
    NV_TOPIC_JOB,
    NV_TOPIC_SUMMARY,
    NV_TOPIC_COUNT,
} nv_topic;

enum {
    NV_LOG_TOPIC_ENTRIES = 400
};

/* Empty when zeroed. */
typedef struct {
    NV_ARRAY(nv_log_entry) entries;
    uint32_t counts[NV_TOPIC_COUNT];
    uint64_t dropped;
} nv_event_log;

/* A new entry, valid until the next, or NULL if the topic has no room left. The functions below take NULL. */
nv_log_entry *nv_event_log_add(nv_event_log *log, nv_topic topic, int64_t at_ps, const char *what);

/* Appends to the name of the entry's element. */
void nv_log_name(nv_log_entry *entry, const char *format, ...) NV_PRINTF(2);
void nv_log_name_link(nv_log_entry *entry, const nv_topology *topology, uint32_t link);
/* Appends to its detail. Text that does not fit ends in "...". */
void nv_log_detail(nv_log_entry *entry, const char *format, ...) NV_PRINTF(2);
/* Notes the layer that absorbed a fault, and the time that was lost. */
void nv_log_absorbed(nv_log_entry *entry, nv_recovery_layer layer, int64_t cost_ps);

#endif
