/* Reports a row's explanation and its busiest links, as JSON and as text. */
#include "study/run/report/explain.h"

#include "base/units.h"
#include "report/escape.h"
#include "report/fields.h"
#include "study/run/report/event_log.h"
#include "study/run/trust/trust.h"

#include <math.h>

enum {
    BUSIEST_LINKS = 4,
    JSON_DECIMALS = 6,
    TEXT_DECIMALS = 2,
};

static double microseconds(double time_ps)
{
    return time_ps / (double)NV_US;
}

double nv_link_utilisation(const nv_row *row, const nv_link_usage *usage)
{
    return row->time_ps > 0 ? (double)usage->counters.busy_ps / (double)row->time_ps : 0;
}

static cJSON *link_json(const nv_topology *topology, const nv_row *row, const nv_link_usage *usage)
{
    nv_link link = nv_link_at(topology, usage->link);
    const nv_link_counters *counters = &usage->counters;
    nv_text name = {0};
    nv_link_name(topology, usage->link, &name);
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "link", nv_text_get(&name));
    cJSON_AddStringToObject(json, "kind", nv_link_kind_name(link.spec->kind));
    cJSON_AddStringToObject(json, "from", nv_device_name(topology, link.ends[usage->direction]).text);
    cJSON_AddStringToObject(json, "to", nv_device_name(topology, link.ends[1 - usage->direction]).text);
    cJSON_AddNumberToObject(json, "payload_bytes", (double)counters->payload_bytes);
    cJSON_AddNumberToObject(json, "wire_bytes", (double)counters->wire_bytes);
    nv_report_add_rounded(json, "wire_gbs",
                          row->time_ps > 0 ? (double)counters->wire_bytes * 1000 / (double)row->time_ps : 0,
                          4);
    nv_report_add_rounded(json, "line_gbs", nv_line_gbs(link, usage->direction), 4);
    nv_report_add_rounded(json, "utilisation", nv_link_utilisation(row, usage), JSON_DECIMALS);
    cJSON_AddNumberToObject(json, "stall_us", microseconds((double)counters->stall_ps));
    cJSON_AddNumberToObject(json, "replay_us", microseconds((double)counters->replay_ps));
    cJSON_AddNumberToObject(json, "down_us", microseconds((double)(usage->silent_ps + usage->isolated_ps)));
    nv_text_free(&name);
    return json;
}

cJSON *nv_links_json(const nv_topology *topology, const nv_row *row, uint32_t limit)
{
    cJSON *links = cJSON_CreateArray();
    for (uint32_t i = 0; i < NV_MIN(row->links.count, limit); i++)
        cJSON_AddItemToArray(links, link_json(topology, row, &row->links.items[i]));
    return links;
}

/* Rounds the running totals and not the changes, so that what is written still adds up. */
typedef struct {
    cJSON *steps;
    int decimals;
    double rate_gbs, time_us;
} ledger;

static double rounded(const ledger *ledger, double value)
{
    return round(value * pow(10, ledger->decimals)) / pow(10, ledger->decimals);
}

static void add_step(ledger *ledger, const char *cause, double change_gbs, double time_ps, const char *note)
{
    double rate_before_gbs = rounded(ledger, ledger->rate_gbs);
    double time_before_us = rounded(ledger, ledger->time_us);
    ledger->rate_gbs += change_gbs;
    ledger->time_us += microseconds(time_ps);
    cJSON *step = nv_add_row(ledger->steps);
    cJSON_AddStringToObject(step, "cause", cause);
    nv_report_add_rounded(step, "change_gbs", rounded(ledger, ledger->rate_gbs) - rate_before_gbs,
                          ledger->decimals);
    nv_report_add_rounded(step, "leaves_gbs", ledger->rate_gbs, ledger->decimals);
    nv_report_add_rounded(step, "time_us", rounded(ledger, ledger->time_us) - time_before_us,
                          ledger->decimals);
    cJSON_AddStringToObject(step, "note", note);
}

static cJSON *steps_json(const nv_explanation *explanation, int decimals)
{
    ledger ledger = {.steps = cJSON_CreateArray(), .decimals = decimals};
    if (!explanation->has_walk)
        return ledger.steps;
    add_step(&ledger, "line rate", explanation->line_gbs, explanation->ideal_ps, explanation->line_note);
    for (nv_explain_cause cause = 0; cause < NV_CAUSE_COUNT; cause++) {
        const nv_explain_step *step = &explanation->steps[cause];
        add_step(&ledger, nv_cause_names[cause], step->change_gbs, step->time_ps, step->note);
    }
    return ledger.steps;
}

static char *trust_text(const nv_topology *topology, const nv_run_row *row)
{
    static const char *const reasons[] = {"curves of this kind of machine, collective and scale were fitted",
                                          "its ingredients were measured, but not together",
                                          "nothing measured "};
    nv_trust trust = nv_row_trust(topology, row);
    nv_assumption assumption = nv_deciding_assumption(topology, row);
    nv_text text = {0};
    nv_text_add(&text, "A real machine should take %.2f to %.2f us, four times in five: %s%s.",
                trust.time_low_us, trust.time_high_us, reasons[trust.evidence], trust.unmeasured);
    if (assumption.path[0])
        nv_text_add(&text, " An assumed figure decides this row: %s = %s.", assumption.path, assumption.note);
    return text.chars;
}

static void add_trust(cJSON *json, const nv_topology *topology, const nv_run_row *row)
{
    nv_machine_kind machine = nv_row_trust(topology, row).machine;
    char *text = trust_text(topology, row);
    cJSON_AddStringToObject(json, "trust", text);
    free(text);
    cJSON *kind = cJSON_AddObjectToObject(json, "machine_kind");
    cJSON_AddStringToObject(kind, "tier", machine.tier);
    cJSON_AddStringToObject(kind, "generation", machine.generation);
    cJSON_AddStringToObject(kind, "build", machine.build);
    cJSON_AddStringToObject(kind, "transport", machine.transport);
}

cJSON *nv_explain_json(const nv_topology *topology, const nv_run_row *row)
{
    nv_explanation explanation = nv_explain(topology, row);
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "verdict", explanation.verdict);
    cJSON_AddItemToObject(json, "steps", steps_json(&explanation, JSON_DECIMALS));
    cJSON_AddItemToObject(json, "busiest_links", nv_links_json(topology, &row->sim, BUSIEST_LINKS));
    if (!row->sim.failed)
        add_trust(json, topology, row);
    return json;
}

static void add_walk(const nv_explanation *explanation, const nv_run_row *row, nv_text *text)
{
    cJSON *steps = steps_json(explanation, TEXT_DECIMALS);
    nv_text_add(text, "#   %-10s %10s %8s %11s %7s\n", "", "GB/s", "leaves", "time (us)", "share");
    for (const cJSON *step = steps->child; step; step = step->next) {
        double change_gbs = nv_number(step, "change_gbs");
        double time_us = nv_number(step, "time_us");
        nv_text_add(text, change_gbs > 0 && step != steps->child ? "#   %-10s %+10.2f" : "#   %-10s %10.2f",
                    nv_string(step, "cause"), change_gbs + 0.0);
        nv_text_add(text, " %8.2f %11.2f %6.1f%%  ", nv_number(step, "leaves_gbs"), time_us + 0.0,
                    100 * time_us / row->slowest_us + 0.0);
        nv_add_printable(text, nv_string(step, "note"));
        nv_text_add(text, "\n");
    }
    nv_text_add(text, "#   %-10s %10.2f %8s %11.2f\n", "busbw", explanation->busbw_gbs, "", row->slowest_us);
    cJSON_Delete(steps);
}

static void add_links(const nv_topology *topology, const nv_row *row, uint32_t limit, nv_text *text)
{
    static const nv_column columns[] = {{"link", "link", 0},
                                        {"from", "from", 0},
                                        {"to", "to", 0},
                                        {"payload_bytes", "payload (B)", 0},
                                        {"wire_gbs", "wire GB/s", 2},
                                        {"line_gbs", "line GB/s", 2},
                                        {"utilisation", "utilisation", 3},
                                        {"stall_us", "stall (us)", 2},
                                        {"replay_us", "replay (us)", 2},
                                        {"down_us", "down (us)", 2},
                                        {0}};
    cJSON *links = nv_links_json(topology, row, limit);
    nv_add_remark_table(text, links, columns);
    cJSON_Delete(links);
}

void nv_explain_text(const nv_topology *topology, const nv_run_row *row, bool all_links, nv_text *text)
{
    nv_explanation explanation = nv_explain(topology, row);
    nv_text_add(text, "#\n# %s of %s on %u GPU%s\n", nv_collective_names[row->collective.kind],
                nv_show_size(row->size_bytes).text, row->rank_count, row->rank_count == 1 ? "" : "s");
    if (explanation.has_walk)
        add_walk(&explanation, row, text);
    nv_text_add(text, "# Bottleneck: %s (", explanation.bottleneck);
    nv_add_printable(text, explanation.verdict);
    nv_text_add(text, ")\n");
    if (!row->sim.failed) {
        char *trust = trust_text(topology, row);
        nv_text_add(text, "# ");
        nv_add_printable(text, trust);
        nv_text_add(text, "\n");
        free(trust);
    }
    if (row->sim.links.count > 0) {
        nv_text_add(text, all_links ? "# Links, busiest first:\n" : "# Busiest links:\n");
        add_links(topology, &row->sim, all_links ? UINT32_MAX : BUSIEST_LINKS, text);
    }
}
