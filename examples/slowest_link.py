#!/usr/bin/env python3
"""How slow may one NVLink be before All-Reduce on a DGX H100 loses a tenth? A bisection on a kept machine."""
import nvsim

machine = nvsim.Machine("dgx_h100")


def busbw_gbs(share: float) -> float:
    """With gpu0/link3 at this share of its rate."""
    faults = [{"kind": "link_slow", "on": "gpu0/link3", "rate": share}] if share < 1 else []
    result: nvsim.Result = nvsim.run(machine, collective="all_reduce", sizes="256M", algo="ring", fault=faults)
    return float(result.rows[0]["busbw_gbs"])


healthy_gbs = busbw_gbs(1)
too_slow, good = 0.0, 1.0
while good - too_slow > 0.02:
    middle = (too_slow + good) / 2
    too_slow, good = (too_slow, middle) if busbw_gbs(middle) > 0.9 * healthy_gbs else (middle, good)
print(f"All-Reduce keeps 90% of its {healthy_gbs:.0f} GB/s while the link has {good:.0%} of its rate.")
