/* The event log while it is being written: bounded, with room kept for what matters most. */
#ifndef NV_SIM_ACTORS_EVENT_LOG_H
#define NV_SIM_ACTORS_EVENT_LOG_H

#include "sim/row.h"

enum {
    NV_LOG_TOPIC_ENTRIES = 400
};

/* Empty when zeroed. */
typedef struct {
    NV_ARRAY(nv_log_entry) entries;
    uint32_t counts[NV_TOPIC_COUNT];
    uint64_t dropped;
    nv_log_entry discarded;
} nv_event_log;

/* A new entry to fill, valid until the next. It is discarded if the topic has no room left. */
nv_log_entry *nv_event_log_add(nv_event_log *log, nv_topic topic, int64_t at_ps, const char *what);

/* Append formatted text to an entry's element, or to its detail. Text that does not fit ends in "...". */
#define NV_LOG_NAME(entry, ...) nv_log_append((entry)->element, sizeof(entry)->element, __VA_ARGS__)
#define NV_LOG_DETAIL(entry, ...) nv_log_append((entry)->detail, sizeof(entry)->detail, __VA_ARGS__)
void nv_log_append(char *field, size_t size_bytes, const char *format, ...) NV_PRINTF(3);
void nv_log_name_link(nv_log_entry *entry, const nv_topology *topology, uint32_t link);
/* Notes the layer that absorbed a fault, and the time that was lost. */
void nv_log_absorbed(nv_log_entry *entry, nv_recovery_layer layer, int64_t cost_ps);

#endif
