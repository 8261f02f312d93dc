/* Adds entries to the event log, and fills their fixed-size fields. */
#include "sim/actors/event_log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

nv_log_entry *nv_event_log_add(nv_event_log *log, nv_topic topic, int64_t at_ps, const char *what)
{
    nv_log_entry *entry = &log->discarded;
    if (log->counts[topic] < NV_LOG_TOPIC_ENTRIES) {
        log->counts[topic]++;
        NV_PUSH(log->entries, (nv_log_entry){0});
        entry = &log->entries.items[log->entries.count - 1];
    } else {
        log->dropped++;
    }
    *entry = (nv_log_entry){.at_ps = at_ps, .topic = topic};
    snprintf(entry->what, sizeof entry->what, "%s", what);
    return entry;
}

void nv_log_append(char *field, size_t size_bytes, const char *format, ...)
{
    size_t used = strlen(field);
    va_list arguments;
    va_start(arguments, format);
    size_t added = (size_t)vsnprintf(field + used, size_bytes - used, format, arguments);
    va_end(arguments);
    if (added < size_bytes - used)
        return;
    /* Cuts between characters, so that the text stays valid UTF-8. */
    size_t end = size_bytes - sizeof "...";
    while (end > 0 && ((unsigned char)field[end] & 0xc0) == 0x80)
        end--;
    memcpy(field + end, "...", sizeof "...");
}

void nv_log_name_link(nv_log_entry *entry, const nv_topology *topology, uint32_t link)
{
    nv_text name = {0};
    nv_link_name(topology, link, &name);
    NV_LOG_NAME(entry, "%s", nv_text_get(&name));
    nv_text_free(&name);
}

void nv_log_absorbed(nv_log_entry *entry, nv_recovery_layer layer, int64_t cost_ps)
{
    snprintf(entry->layer, sizeof entry->layer, "%s", nv_layer_names[layer]);
    entry->cost_ps = cost_ps;
}
