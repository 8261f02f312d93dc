/* Adds entries to the event log, and fills their fixed-size fields. */
#include "sim/actors/event_log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

nv_log_entry *nv_event_log_add(nv_event_log *log, nv_topic topic, int64_t at_ps, const char *what)
{
    if (log->counts[topic] == NV_LOG_TOPIC_ENTRIES) {
        log->dropped++;
        return NULL;
    }
    log->counts[topic]++;
    NV_PUSH(log->entries, (nv_log_entry){.at_ps = at_ps});
    nv_log_entry *entry = &log->entries.items[log->entries.count - 1];
    snprintf(entry->what, sizeof entry->what, "%s", what);
    return entry;
}

/* Cuts text that is too long between characters, so that it stays valid UTF-8. */
static void append(char *field, size_t size_bytes, const char *format, va_list arguments)
{
    size_t used = strlen(field);
    if ((size_t)vsnprintf(field + used, size_bytes - used, format, arguments) < size_bytes - used)
        return;
    size_t end = size_bytes - sizeof "...";
    while (end > 0 && ((unsigned char)field[end] & 0xc0) == 0x80)
        end--;
    memcpy(field + end, "...", sizeof "...");
}

void nv_log_name(nv_log_entry *entry, const char *format, ...)
{
    if (!entry)
        return;
    va_list arguments;
    va_start(arguments, format);
    append(entry->element, sizeof entry->element, format, arguments);
    va_end(arguments);
}

void nv_log_name_link(nv_log_entry *entry, const nv_topology *topology, uint32_t link)
{
    if (!entry)
        return;
    nv_text name = {0};
    nv_link_name(topology, link, &name);
    nv_log_name(entry, "%s", nv_text_get(&name));
    nv_text_free(&name);
}

void nv_log_detail(nv_log_entry *entry, const char *format, ...)
{
    if (!entry)
        return;
    va_list arguments;
    va_start(arguments, format);
    append(entry->detail, sizeof entry->detail, format, arguments);
    va_end(arguments);
}

void nv_log_absorbed(nv_log_entry *entry, nv_recovery_layer layer, int64_t cost_ps)
{
    if (!entry)
        return;
    snprintf(entry->layer, sizeof entry->layer, "%s", nv_layer_names[layer]);
    entry->cost_ps = cost_ps;
}
