/* Reports each link end's error counters, as JSON and as a table. */
#include "study/run/report/counters.h"

#include "report/fields.h"
#include "sim/actors/error_rate.h"
#include "study/run/report/event_log.h"

#include <inttypes.h>
#include <stdio.h>

/* A receiver counts damage, and a sender its retries. */
typedef struct {
    uint32_t link, end;
    const nv_link_usage *record; /* of the whole link */
    nv_link_counters received, sent;
} link_end;

typedef struct {
    const char *smi_name;      /* or NULL */
    const char *dcgm_names[2]; /* from DCGM 4.6 on, and the older one that every release takes; or NULL */
    double value;
} counter;

static double ratio(double errors, double bits)
{
    return bits > 0 ? errors / bits : 0;
}

static void add_counter(cJSON *smi, cJSON *dcgm, counter added)
{
    if (added.smi_name)
        cJSON_AddNumberToObject(smi, added.smi_name, added.value);
    for (size_t i = 0; i < NV_COUNT(added.dcgm_names); i++) {
        if (!added.dcgm_names[i])
            continue;
        char name[96];
        snprintf(name, sizeof name, "DCGM_FI_DEV_NVLINK_%s", added.dcgm_names[i]);
        cJSON_AddNumberToObject(dcgm, name, added.value);
    }
}

static void add_counters(const link_end *end, nv_fec fec, cJSON *smi, cJSON *dcgm)
{
    const nv_link_counters *received = &end->received;
    const nv_link_usage *record = end->record;
    double bits = nv_counted_bits(received, fec);
    double past_fec = fec.n > 0 ? (double)received->fec_uncorrectable : nv_counted_bit_errors(received, fec);
    const counter counters[] = {
        {"Replay Errors", {"REPLAY_ERROR_TOTAL", "REPLAY_ERROR_COUNT_TOTAL"}, (double)end->sent.replays},
        {"Recovery Errors",
         {"RECOVERY_ERROR_TOTAL", "RECOVERY_ERROR_COUNT_TOTAL"},
         (double)record->recoveries + record->failed_recoveries},
        {"CRC Errors", {"CRC_DATA_ERROR_TOTAL", "CRC_DATA_ERROR_COUNT_TOTAL"}, (double)received->crc_errors},
        {NULL, {"CRC_FLIT_ERROR_TOTAL", "CRC_FLIT_ERROR_COUNT_TOTAL"}, (double)end->sent.acks_lost},
        {"Tx discards", {NULL, "COUNT_TX_DISCARDS"}, (double)end->sent.rerouted_packets},
        {"Link recovery successful events",
         {"RECOVERY_SUCCESSFUL_TOTAL", "COUNT_LINK_RECOVERY_SUCCESSFUL_EVENTS"},
         record->recoveries},
        {"Link recovery failed events",
         {"RECOVERY_FAILED_TOTAL", "COUNT_LINK_RECOVERY_FAILED_EVENTS"},
         record->failed_recoveries},
        {NULL, {"PPCNT_PHYSICAL_LINK_DOWN_TOTAL", "PPCNT_PHYSICAL_LINK_DOWN_COUNTER"}, record->times_down},
        {"Effective Errors", {"EFFECTIVE_ERROR_TOTAL", "COUNT_EFFECTIVE_ERRORS"}, past_fec},
        {NULL,
         {"PPCNT_PLR_RX_CODE_UNCORRECTABLE_TOTAL", "PPCNT_PLR_RCV_UNCORRECTABLE_CODE"},
         (double)received->fec_uncorrectable},
        {"Effective BER", {"EFFECTIVE_BER_RATIO", "COUNT_EFFECTIVE_BER_FLOAT"}, ratio(past_fec, bits)},
        {"Symbol Errors", {"RX_SYMBOL_ERROR_TOTAL", "COUNT_RX_SYMBOL_ERRORS"}, (double)received->crc_errors},
        {"Symbol BER",
         {"SYMBOL_BER_RATIO", "COUNT_SYMBOL_BER_FLOAT"},
         ratio((double)received->crc_errors, bits)},
        {"PLR Xmit Retry Blocks",
         {"PPCNT_PLR_TX_RETRY_EVENT_TOTAL", "PPCNT_PLR_XMIT_RETRY_EVENTS"},
         (double)end->sent.plr_retries},
    };
    for (size_t i = 0; i < NV_COUNT(counters); i++)
        add_counter(smi, dcgm, counters[i]);
    for (uint32_t bin = 0; fec.n > 0 && bin < NV_FEC_BINS; bin++) {
        char smi_name[32];
        char dcgm_name[32];
        snprintf(smi_name, sizeof smi_name, "FEC Errors - %u", bin);
        snprintf(dcgm_name, sizeof dcgm_name, "COUNT_FEC_HISTORY_%u", bin);
        add_counter(smi, dcgm, (counter){smi_name, {dcgm_name}, (double)received->fec_histogram[bin]});
    }
}

static cJSON *describe_end(const nv_topology *topology, const link_end *end)
{
    nv_link link = nv_link_at(topology, end->link);
    nv_fec fec = link.spec->fec;
    cJSON *json = cJSON_CreateObject();
    nv_text name = {0};
    nv_link_name(topology, end->link, &name);
    cJSON_AddStringToObject(json, "link", nv_text_get(&name));
    nv_text_free(&name);
    cJSON_AddStringToObject(json, "device", nv_device_name(topology, link.ends[end->end]).text);
    nv_report_add_figure(
        json, "raw_ber",
        ratio(nv_counted_bit_errors(&end->received, fec), nv_counted_bits(&end->received, fec)));
    cJSON *smi = cJSON_AddObjectToObject(json, "nvidia_smi");
    add_counters(end, fec, smi, cJSON_AddObjectToObject(json, "dcgm"));
    return json;
}

/* A list of what `describe` makes of each end of the row's links, unless that is NULL. */
static cJSON *list_ends(const nv_topology *topology, const nv_row *row,
                        cJSON *(*describe)(const nv_topology *, const link_end *))
{
    static const nv_link_counters unused;
    const nv_link_usage **usages = nv_row_usages(topology, row);
    cJSON *list = cJSON_CreateArray();
    for (uint32_t i = 0; i < 2 * topology->link_count; i++) {
        const nv_link_usage *out = usages[i];
        const nv_link_usage *in = usages[i ^ 1];
        if (out || in)
            cJSON_AddItemToArray(
                list, describe(topology, &(link_end){i / 2, i % 2, out ? out : in, in ? in->counters : unused,
                                                     out ? out->counters : unused}));
    }
    free((void *)usages);
    return list;
}

cJSON *nv_counters_json(const nv_topology *topology, const nv_row *row)
{
    return list_ends(topology, row, describe_end);
}

static bool counted_anything(const link_end *end)
{
    const nv_link_usage *record = end->record;
    return end->received.fec_corrected + end->received.fec_uncorrectable + end->received.crc_errors +
               end->sent.replays + end->sent.plr_retries + record->recoveries + record->failed_recoveries +
               record->times_down >
           0;
}

static cJSON *table_line(const nv_topology *topology, const link_end *end)
{
    if (!counted_anything(end))
        return NULL;
    cJSON *line = describe_end(topology, end);
    cJSON_AddNumberToObject(line, "downs", end->record->times_down);
    char rough_ber[16];
    snprintf(rough_ber, sizeof rough_ber, "%.1e", nv_number(line, "raw_ber"));
    cJSON_AddStringToObject(line, "rough_ber", rough_ber);
    nv_text text = {0};
    for (uint32_t bin = 0; bin < NV_FEC_BINS; bin++)
        if (end->received.fec_histogram[bin] > 0)
            nv_text_add(&text, "%s%u:%" PRIu64, text.length > 0 ? " " : "", bin,
                        end->received.fec_histogram[bin]);
    if (text.length > 0)
        cJSON_AddStringToObject(line, "histogram", text.chars);
    nv_text_free(&text);
    return line;
}

void nv_counters_text(const nv_topology *topology, const nv_row *row, nv_text *text)
{
    static const nv_column columns[] = {
        {"link", "Link", 0},
        {"device", "At", 0},
        {"nvidia_smi_Replay Errors", "Replay Errors", 0},
        {"nvidia_smi_Recovery Errors", "Recovery Errors", 0},
        {"nvidia_smi_CRC Errors", "CRC Errors", 0},
        {"nvidia_smi_Effective Errors", "Effective Errors", 0},
        {"nvidia_smi_PLR Xmit Retry Blocks", "PLR Xmit Retry Blocks", 0},
        {"downs", "Downs", 0},
        {"rough_ber", "Raw BER", 0},
        {"histogram", "FEC Errors - N (N:codewords)", 0},
        {0},
    };
    cJSON *lines = list_ends(topology, row, table_line);
    if (lines->child) {
        nv_text_add(text, "# Link counters (ends that counted no error are left out)\n");
        nv_add_remark_table(text, lines, columns);
    } else {
        nv_text_add(text, "# Link counters: no link counted an error\n");
    }
    cJSON_Delete(lines);
}
