/* Reads "GPU 0: ..." and the lines "Link 3: CRC Errors: 12" under it. */
#include "study/measured/link_readings.h"

#include "base/text/lines.h"
#include "base/units.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

enum {
    UNUSED_NAMED = 8
};

/* The first three are those of GPUs up to Hopper. Counters of one reading count the same events, so the
 * highest stands. */
static const struct {
    const char *name;
    nv_reading reading;
} counters[] = {
    {"CRC Errors", NV_READING_DAMAGED},
    {"Replay Errors", NV_READING_REPLAYS},
    {"Recovery Errors", NV_READING_RECOVERIES},
    {"Effective Errors", NV_READING_DAMAGED},
    {"Symbol Errors", NV_READING_DAMAGED},
    {"PLR Xmit Retry Blocks", NV_READING_REPLAYS},
    {"Total link recovery events", NV_READING_RECOVERIES},
    {"Link recovery successful events", NV_READING_RECOVERIES},
    {"Link recovery failed events", NV_READING_RECOVERIES},
    {"Rx bytes", NV_READING_BYTES},
    {"Effective BER", NV_READING_BER},
    {"Symbol BER", NV_READING_BER},
};

/* What follows "LABEL NUMBER:" at the start of `text`, or NULL. */
static const char *after_numbered(const char *text, const char *label, uint32_t *number)
{
    text = nv_after(text, label);
    text = text ? text + strspn(text, " ") : "";
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 4 || text[digits] != ':')
        return NULL;
    *number = (uint32_t)strtoul(text, NULL, 10);
    return text + digits + 1 + strspn(text + digits + 1, " ");
}

static uint32_t host_named(nv_link_readings *readings, const char *name, int length)
{
    char *key = nv_format("%.*s %u", length, name, length > 0 ? 0 : readings->unnamed_hosts);
    uint32_t host = nv_intern(&readings->host_keys, key, strlen(key));
    free(key);
    if (host == readings->hosts.count) {
        NV_PUSH(readings->hosts, nv_format("%.*s", length, name));
        NV_PUSH(readings->gpus, NV_NONE);
    }
    return host;
}

static void begin_gpu(nv_link_readings *readings, const char *name, int length, uint32_t gpu,
                      const char *description)
{
    const char *uuid = strstr(description, "UUID: ");
    char *id = nv_format("%.*s", uuid ? (int)strcspn(uuid, ")") : 0, uuid ? uuid : "");
    uint32_t key[] = {host_named(readings, name, length), gpu};
    uint32_t known = nv_intern_find(&readings->gpu_keys, key, sizeof key);
    if (length == 0 && known != NV_NONE && strcmp(readings->uuids.items[known], id) != 0) {
        readings->unnamed_hosts++;
        key[0] = host_named(readings, name, length);
    }
    if (nv_intern(&readings->gpu_keys, key, sizeof key) == readings->uuids.count)
        nv_strings_add(&readings->uuids, id);
    readings->gpus.items[key[0]] = gpu;
    free(id);
}

/* Counters only rise, so a later reading gives the count since the first, unless they were reset. */
static void note_count(nv_link_readings *readings, uint32_t link, uint32_t counter, double value)
{
    uint32_t key[] = {link, counter}, index = nv_intern(&readings->counter_keys, key, sizeof key);
    nv_reading reading = counters[counter].reading;
    if (index == readings->counts.count)
        NV_PUSH(readings->counts, (nv_link_count){link, reading, .first = value, .value = value});
    else if (reading == NV_READING_BER || value < readings->counts.items[index].first)
        readings->counts.items[index].value = value;
    else
        readings->counts.items[index].value = value - readings->counts.items[index].first;
}

/* "26.562 GB/s". False if it is no such speed. */
static bool read_speed(nv_link_readings *readings, nv_link_reading *link, const char *text)
{
    double gbs = 0;
    const char *end = NULL;
    if (!nv_scan_number(text, &gbs, &end) || !isfinite(gbs) || gbs < 0 || !nv_after(end, " GB/s"))
        return false;
    link->inactive |= gbs == 0;
    link->gbs = link->gbs > 0 ? fmin(link->gbs, gbs) : gbs;
    readings->fastest_gbs = fmax(readings->fastest_gbs, gbs);
    return true;
}

/* "CRC Errors: 12". False if its value cannot be read. */
static bool read_counter(nv_link_readings *readings, uint32_t link, const char *text)
{
    const char *colon = strchr(text, ':'), *end = NULL;
    if (!colon)
        return !strstr(text, "B/s") || read_speed(readings, &readings->links.items[link], text);
    const char *figure = colon + 1 + strspn(colon + 1, " ");
    double value = 0;
    bool readable = isdigit((unsigned char)*figure) && nv_scan_number(figure, &value, &end) &&
                    isfinite(value) && end[strspn(end, " ")] == '\0';
    char *name = nv_format("%.*s", (int)NV_MIN(colon - text, 60), text);
    uint32_t counter = 0;
    while (counter < NV_COUNT(counters) && strcasecmp(counters[counter].name, name) != 0)
        counter++;
    bool known = counter < NV_COUNT(counters);
    /* FEC's histogram counts the errors that it corrected, as it does on every healthy link. */
    if (!known && value > 0 && (strcasestr(name, "error") || strcasestr(name, "discard")) &&
        !nv_after(name, "FEC Errors") && readings->unused.count < UNUSED_NAMED)
        nv_strings_add_once(&readings->unused, name);
    free(name);
    if (known && readable)
        note_count(readings, link, counter, value);
    return !known || readable || nv_after(figure, "N/A");
}

bool nv_link_readings_read(nv_link_readings *readings, const char *line, uint32_t number)
{
    line += strspn(line, " >");
    /* pdsh and clush put "HOST: " ahead of each line. */
    size_t word = strcspn(line, " ");
    int length = word > 1 && line[word - 1] == ':' && !nv_after(line, "NVML:") ? (int)word - 1 : 0;
    const char *text = length > 0 ? line + word + strspn(line + word, " ") : line, *rest;
    uint32_t index = 0;
    if ((rest = after_numbered(text, "GPU", &index)) != NULL) {
        begin_gpu(readings, line, length, index, rest);
        return true;
    }
    if (strcasestr(text, "all links are inactive")) {
        index = NV_NONE;
        rest = "<inactive>";
    } else if ((rest = after_numbered(text, "Link", &index)) == NULL) {
        return false;
    }
    uint32_t host = host_named(readings, line, length), key[] = {host, readings->gpus.items[host], index};
    if (key[1] == NV_NONE) {
        NV_PUSH(readings->unread_lines, number);
        return true;
    }
    uint32_t link = nv_intern(&readings->link_keys, key, sizeof key);
    if (link == readings->links.count)
        NV_PUSH(readings->links,
                (nv_link_reading){host, key[1], index,
                                  nv_intern_find(&readings->gpu_keys, key, 2 * sizeof *key), .line = number});
    readings->links.items[link].inactive |= nv_after(rest, "<inactive>") != NULL;
    if (!read_counter(readings, link, rest))
        NV_PUSH(readings->unread_lines, number);
    return true;
}

void nv_link_readings_finish(nv_link_readings *readings)
{
    for (uint32_t i = 0; i < readings->counts.count; i++) {
        const nv_link_count *count = &readings->counts.items[i];
        double *kept = &readings->links.items[count->link].values[count->reading];
        *kept = fmax(*kept, count->value);
    }
}

void nv_link_readings_free(nv_link_readings *readings)
{
    free(readings->links.items);
    nv_strings_free(&readings->hosts);
    nv_strings_free(&readings->unused);
    free(readings->unread_lines.items);
    nv_interner_free(&readings->host_keys);
    nv_interner_free(&readings->gpu_keys);
    nv_interner_free(&readings->link_keys);
    nv_interner_free(&readings->counter_keys);
    free(readings->gpus.items);
    nv_strings_free(&readings->uuids);
    free(readings->counts.items);
}
