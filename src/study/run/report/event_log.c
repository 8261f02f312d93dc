/* Reports a row's event log, as JSON and as a table. */
#include "study/run/report/event_log.h"

#include "base/option/config.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_ALARMS_LISTED = 3 /* of one reading, in text */
};

static void add_text_or_null(cJSON *object, const char *key, const char *text)
{
    cJSON_AddItemToObject(object, key, text[0] ? cJSON_CreateString(text) : cJSON_CreateNull());
}

static cJSON *entry_json(const nv_log_entry *entry)
{
    cJSON *json = cJSON_CreateObject();
    nv_report_add_rounded(json, "at_us", entry->at_ps < 0 ? NAN : (double)entry->at_ps / NV_US, 6);
    cJSON_AddStringToObject(json, "element", entry->element);
    cJSON_AddStringToObject(json, "event", entry->what);
    add_text_or_null(json, "layer", entry->layer);
    nv_report_add_rounded(json, "cost_us", entry->layer[0] ? (double)entry->cost_ps / NV_US : NAN, 6);
    add_text_or_null(json, "detail", entry->detail);
    return json;
}

cJSON *nv_event_log_json(const nv_row *row)
{
    cJSON *list = cJSON_CreateArray();
    for (uint32_t i = 0; i < row->log.count; i++)
        cJSON_AddItemToArray(list, entry_json(&row->log.items[i]));
    if (row->log_dropped > 0) {
        nv_log_entry last = {.at_ps = row->time_ps, .element = "log", .what = "dropped"};
        snprintf(last.detail, sizeof last.detail, "no room for %" PRIu64 " more events", row->log_dropped);
        cJSON_AddItemToArray(list, entry_json(&last));
    }
    return list;
}

void nv_add_remark_table(nv_text *text, const cJSON *rows, const nv_column *columns)
{
    nv_text table = {0};
    nv_write_table(&table, rows, columns);
    char *rest = table.chars;
    while (rest && *rest)
        nv_text_add(text, "#   %s\n", strsep(&rest, "\n"));
    nv_text_free(&table);
}

static bool is_alarm_at(const cJSON *event, const cJSON *at_us)
{
    return event && strcmp(cJSON_GetObjectItem(event, "event")->valuestring, "alarm") == 0 &&
           cJSON_Compare(cJSON_GetObjectItem(event, "at_us"), at_us, true);
}

/* Where a whole machine has one error rate, a reading of the health monitor raises an alarm on every link. */
static void merge_alarms(cJSON *events)
{
    for (cJSON *first = events->child; first; first = first->next) {
        uint32_t count = 0;
        for (const cJSON *event = first; is_alarm_at(event, cJSON_GetObjectItem(first, "at_us"));
             event = event->next)
            count++;
        if (count <= MOST_ALARMS_LISTED)
            continue;
        for (uint32_t i = 1; i < count; i++)
            cJSON_Delete(cJSON_DetachItemViaPointer(events, first->next));
        char *detail = nv_format("%s on the first, %s; JSON lists each",
                                 cJSON_GetObjectItem(first, "detail")->valuestring,
                                 cJSON_GetObjectItem(first, "element")->valuestring);
        nv_config_put(first, "detail", nv_owned_string_json(detail));
        nv_config_put(first, "element", nv_owned_string_json(nv_format("%u links", count)));
    }
}

void nv_event_log_text(const nv_row *row, nv_text *text)
{
    static const nv_column columns[] = {
        {"at_us", "At (us)", 3},
        {"element", "Element", 0},
        {"event", "Event", 0},
        {"layer", "Layer", 0},
        {"cost_us", "Cost (us)", 3},
        {"detail", "Detail", 0},
        {0},
    };
    cJSON *events = nv_event_log_json(row);
    merge_alarms(events);
    if (events->child) {
        bool early = row->log.count > 0 && row->log.items[0].at_ps < 0;
        nv_text_add(text, "# Events%s\n", early ? " (those with no time came before the start)" : "");
        nv_add_remark_table(text, events, columns);
    } else {
        nv_text_add(text, "# Events: none\n");
    }
    cJSON_Delete(events);
}
