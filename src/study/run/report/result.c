/* A row of a run as JSON. */
#include "study/run/report/result.h"

#include "report/table.h"
#include "study/run/explain.h"
#include "study/run/trust/trust.h"

#include <math.h>

static cJSON *counters_json(const nv_row *sim)
{
    const struct {
        const char *key;
        uint64_t value;
    } counters[] = {
        {"packet_hops", sim->total.packets},         {"fec_codewords", sim->total.fec_codewords},
        {"fec_corrected", sim->total.fec_corrected}, {"fec_uncorrectable", sim->total.fec_uncorrectable},
        {"crc_errors", sim->total.crc_errors},       {"replays", sim->total.replays},
        {"plr_retries", sim->total.plr_retries},     {"rerouted_packets", sim->total.rerouted_packets},
        {"ecn_marks", sim->total.ecn_marks},         {"pfc_pauses", sim->total.pfc_pauses},
        {"scheduler_events", sim->scheduler_events}, {"actor_wakeups", sim->actor_wakeups},
    };
    cJSON *json = cJSON_CreateObject();
    for (size_t i = 0; i < NV_COUNT(counters); i++)
        cJSON_AddNumberToObject(json, counters[i].key, (double)counters[i].value);
    return json;
}

static void add_trust(cJSON *json, const nv_topology *topology, const nv_run_row *row)
{
    bool failed = row->sim.failed;
    nv_trust trust =
        failed ? (nv_trust){.time_low_us = NAN, .time_high_us = NAN} : nv_row_trust(topology, row);
    nv_assumption assumption = failed ? (nv_assumption){0} : nv_deciding_assumption(topology, row);
    nv_report_add_rounded(json, "time_low_us", trust.time_low_us, 6);
    nv_report_add_rounded(json, "time_high_us", trust.time_high_us, 6);
    cJSON_AddItemToObject(json, "evidence",
                          failed ? cJSON_CreateNull()
                                 : cJSON_CreateString(nv_evidence_names[trust.evidence]));
    cJSON_AddItemToObject(json, "assumption",
                          assumption.path[0] ? cJSON_CreateString(assumption.path) : cJSON_CreateNull());
}

cJSON *nv_run_row_json(const nv_topology *topology, const nv_run_row *row)
{
    bool failed = row->sim.failed;
    nv_explanation explanation = nv_explain(topology, row);
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "collective", nv_collective_names[row->collective.kind]);
    cJSON_AddNumberToObject(json, "gpus", row->rank_count);
    cJSON_AddNumberToObject(json, "size_bytes", (double)row->size_bytes);
    nv_report_add_rounded(json, "time_us", failed ? NAN : row->time_us, 6);
    nv_report_add_figure(json, "algbw_gbs", failed ? NAN : row->algbw_gbs);
    nv_report_add_figure(json, "busbw_gbs", failed ? NAN : row->busbw_gbs);
    cJSON_AddStringToObject(json, "algo", nv_algo_names[row->outcome.algo]);
    cJSON_AddStringToObject(json, "proto", nv_proto_names[row->outcome.proto]);
    cJSON_AddStringToObject(json, "fidelity", nv_fidelity_names[row->sim.fidelity]);
    if (row->sim.simulated_share > 0 && row->sim.simulated_share < 1)
        nv_report_add_figure(json, "simulated_share", row->sim.simulated_share);
    cJSON_AddStringToObject(json, "status", failed ? "failed" : "ok");
    cJSON_AddStringToObject(json, "bottleneck", explanation.bottleneck);
    nv_report_add_figure(json, "line_gbs", explanation.has_walk ? explanation.line_gbs : NAN);
    cJSON_AddNumberToObject(json, "channels", row->outcome.channels);
    nv_report_add_figure(json, "wrong", row->outcome.wrong >= 0 ? (double)row->outcome.wrong : NAN);
    cJSON_AddItemToObject(json, "counters", counters_json(&row->sim));
    add_trust(json, topology, row);
    double doubt = row->sim.doubt.shares[nv_doubt_worst(&row->sim.doubt)];
    if (!failed && doubt > NV_TOLERATED_DOUBT)
        nv_report_add_rounded(json, "grain_doubt", doubt, 3);
    if (failed)
        cJSON_AddStringToObject(json, "error", nv_job_failure_error(&row->sim.failure).message);
    return json;
}
