/* Stretches compute over the times at which its GPUs are slow. */
#include "sim/faults/slow.h"

nv_slow_faults nv_slow_faults_of(const nv_faults *faults, const nv_indices *gpus)
{
    nv_slow_faults found = {0};
    for (uint32_t i = 0; i < faults->count; i++) {
        const nv_fault *fault = &faults->items[i];
        bool named = false;
        for (uint32_t k = 0; fault->kind == NV_FAULT_GPU_SLOW && !named && k < fault->devices.count; k++)
            named = nv_indices_has(gpus, fault->devices.items[k]);
        if (named)
            NV_PUSH(found, fault);
    }
    return found;
}

int64_t nv_compute_end_ps(const nv_slow_faults *faults, int64_t start_ps, int64_t work_ps)
{
    int64_t now_ps = start_ps;
    while (now_ps < NV_NEVER) {
        double rate = 1;
        int64_t change_ps = NV_NEVER;
        for (uint32_t i = 0; i < faults->count; i++) {
            const nv_fault *fault = faults->items[i];
            if (now_ps < fault->at_ps) {
                change_ps = NV_MIN(change_ps, fault->at_ps);
            } else if (now_ps < fault->at_ps + fault->for_ps) {
                rate = NV_MIN(rate, fault->rate);
                change_ps = NV_MIN(change_ps, fault->at_ps + fault->for_ps);
            }
        }
        int64_t end_ps = now_ps + (rate < 1 ? nv_round_ps((double)work_ps / rate) : work_ps);
        if (end_ps <= change_ps)
            return end_ps;
        work_ps = NV_MAX(work_ps - nv_round_ps((double)(change_ps - now_ps) * rate), 0);
        now_ps = change_ps;
    }
    return NV_NEVER;
}
