/* Turns a link's error model and its retry protocol into rates, intervals and a limit on raw errors. */
#include "study/link/budget.h"

#include "network/errors/arq.h"

#include <math.h>

static const double LEAST_BER = 1e-300, MOST_BER = 0.5;
static const double BER_PRECISION = 1e-9; /* relative */

nv_error_budget nv_error_budget_at(const nv_link_population *links, double ber)
{
    const nv_link_spec *spec = links->spec;
    nv_error_models models = {0};
    const nv_error_model *model =
        nv_error_model_of(&models, spec, &(nv_link_condition){.ber = ber, .burst = links->burst});
    double rate_gbs = nv_link_gbs(spec, spec->lanes);
    nv_arq_means retries = nv_arq_expect(model, NV_ENGINE_COPY, rate_gbs);
    nv_framing packet = nv_frame(spec, NV_ENGINE_COPY, nv_packet_bytes(spec, NV_ENGINE_COPY));
    double packet_ns = packet.wire_bytes / rate_gbs / retries.goodput_share; /* with its retries */
    /* Each direction sends good packets from one failure to the next, and then pays for the retry. */
    double retry_interval_s =
        (packet.wire_bytes / rate_gbs / retries.failures_per_packet / 1e9 + retries.retry_ps / NV_SECOND) / 2;
    nv_error_budget budget = {
        .codeword_error_rate = nv_codeword_error_rate(model),
        .retry_interval_s = retry_interval_s,
        .machine_retry_interval_s = retry_interval_s / links->count,
        .recovery_interval_s = packet_ns / 1e9 / retries.give_ups_per_packet / 2,
        .goodput_share = nv_fec_rate(spec->fec) * retries.goodput_share,
        .goodput_gbs = (double)packet.payload_bytes / packet_ns,
        .latency_ns = (double)spec->delay_ps / NV_NS + packet_ns,
    };
    nv_error_models_free(&models);
    return budget;
}

static bool meets(const nv_link_population *links, double ber, nv_error_target target)
{
    nv_error_budget budget = nv_error_budget_at(links, ber);
    return target.codeword_error_rate > 0
               ? budget.codeword_error_rate <= target.codeword_error_rate
               : budget.machine_retry_interval_s >= target.machine_retry_interval_s;
}

double nv_worst_ber(const nv_link_population *links, nv_error_target target)
{
    double good = LEAST_BER, bad = MOST_BER;
    if (!meets(links, good, target))
        return NAN;
    while (bad > good * (1 + BER_PRECISION)) {
        double middle = sqrt(good) * sqrt(bad);
        if (meets(links, middle, target))
            good = middle;
        else
            bad = middle;
    }
    return good;
}
