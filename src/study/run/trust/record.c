/* The measured cases and nvsim's errors on them. tests/bench/intervals.py writes this file. */
#include "study/run/trust/record.h"

#include <stddef.h>

const nv_measured_case nv_measured_cases[] = {
    {"host", "pcie 3", "16 GB/s, switched", "", "p2p", " direct ", 2},
    {"host", "pcie 4", "32 GB/s, direct", "", "all_reduce", " ring ", 8},
    {"host", "pcie 4", "32 GB/s, switched", "", "all_reduce", " ring ", 2},
    {"host", "pcie 4", "32 GB/s, switched", "", "alltoall", " direct ", 2},
    {"host", "pcie 5", "63 GB/s, direct", "", "all_reduce", " ring ", 4},
    {"network", "ampere, nvlink 3", "300 GB/s, switched", "efa", "all_reduce", " tree ", 16},
    {"network", "ampere, nvlink 3", "300 GB/s, switched", "verbs", "all_gather", " ring ", 16},
    {"network", "ampere, nvlink 3", "300 GB/s, switched", "verbs", "all_reduce", " ring tree ", 32},
    {"network", "blackwell, nvlink 5", "900 GB/s, switched", "verbs", "all_reduce",
     " collnet_chain collnet_direct nvls_tree ring tree ", 1440},
    {"network", "blackwell, nvlink 5", "900 GB/s, switched", "verbs", "alltoall", " direct ", 128},
    {"network", "blackwell, nvlink 5", "900 GB/s, switched", "verbs", "sendrecv", " direct ", 16},
    {"network", "hopper, nvlink 4", "200 GB/s, switched", "verbs", "alltoall", " gpu_initiated ", 256},
    {"network", "hopper, nvlink 4", "450 GB/s, direct", "slingshot", "all_reduce", " ring tree ", 512},
    {"network", "hopper, nvlink 4", "450 GB/s, direct", "verbs", "all_gather", " ring ", 8},
    {"network", "hopper, nvlink 4", "450 GB/s, switched", "efa", "all_reduce", " nvls_tree tree ", 16},
    {"network", "hopper, nvlink 4", "450 GB/s, switched", "tcpxo", "all_gather", " ring ", 16},
    {"network", "hopper, nvlink 4", "450 GB/s, switched", "verbs", "all_gather", " ring ", 80},
    {"network", "hopper, nvlink 4", "450 GB/s, switched", "verbs", "all_reduce", " nvls_tree ring tree ", 80},
    {"network", "hopper, nvlink 4", "450 GB/s, switched", "verbs", "alltoall", " direct ", 80},
    {"network", "hopper, nvlink 4", "450 GB/s, switched", "verbs", "reduce_scatter", " ring ", 80},
    {"network", "hopper, nvlink 4", "450 GB/s, switched", "verbs", "sendrecv", " direct ", 80},
    {"network", "volta, nvlink 2", "150 GB/s, direct", "verbs", "all_reduce", " tree ", 128},
    {"nvlink", "ampere, nvlink 3", "300 GB/s, switched", "", "all_gather", " ring ", 8},
    {"nvlink", "ampere, nvlink 3", "300 GB/s, switched", "", "all_reduce", " one_shot ring ", 8},
    {"nvlink", "ampere, nvlink 3", "300 GB/s, switched", "", "alltoall", " direct ", 8},
    {"nvlink", "ampere, nvlink 3", "300 GB/s, switched", "", "broadcast", " ring ", 8},
    {"nvlink", "ampere, nvlink 3", "300 GB/s, switched", "", "reduce", " ring ", 8},
    {"nvlink", "ampere, nvlink 3", "300 GB/s, switched", "", "reduce_scatter", " ring ", 8},
    {"nvlink", "blackwell, nvlink 5", "900 GB/s, switched", "", "all_gather", " ring ", 8},
    {"nvlink", "blackwell, nvlink 5", "900 GB/s, switched", "", "all_reduce",
     " nvls one_shot ring tree two_shot ", 72},
    {"nvlink", "blackwell, nvlink 5", "900 GB/s, switched", "", "alltoall", " direct ", 8},
    {"nvlink", "blackwell, nvlink 5", "900 GB/s, switched", "", "broadcast", " ring ", 8},
    {"nvlink", "blackwell, nvlink 5", "900 GB/s, switched", "", "reduce_scatter", " ring ", 8},
    {"nvlink", "hopper, nvlink 4", "450 GB/s, direct", "", "all_reduce", " ring ", 4},
    {"nvlink", "hopper, nvlink 4", "450 GB/s, switched", "", "all_gather", " ring ", 8},
    {"nvlink", "hopper, nvlink 4", "450 GB/s, switched", "", "all_reduce", " nvls one_shot ring tree ", 8},
    {"nvlink", "hopper, nvlink 4", "450 GB/s, switched", "", "alltoall", " direct ", 8},
    {"nvlink", "hopper, nvlink 4", "450 GB/s, switched", "", "reduce_scatter", " ring ", 8},
    {"nvlink", "hopper, nvlink 4", "450 GB/s, switched", "", "sendrecv", " direct ", 8},
    {"nvlink", "pascal, nvlink 1", "80 GB/s, direct", "", "all_gather", " ring ", 8},
    {"nvlink", "pascal, nvlink 1", "80 GB/s, direct", "", "all_reduce", " ring ", 8},
    {"nvlink", "volta, nvlink 2", "150 GB/s, direct", "", "all_gather", " ring ", 8},
    {"nvlink", "volta, nvlink 2", "150 GB/s, direct", "", "all_reduce", " ring ", 8},
    {"nvlink", "volta, nvlink 2", "150 GB/s, switched", "", "all_reduce", " ring ", 12},
    {"nvlink", "volta, nvlink 2", "150 GB/s, switched", "", "broadcast", " ring ", 12},
    {0},
};

const uint32_t nv_measured_nvls_channels = 24;

const nv_error_spread nv_error_spreads[] = {
    {"host", NULL, 0, UINT32_MAX, 67108864, 0.121},               /* 22 points */
    {"host", NULL, 0, UINT32_MAX, 1048576, 0.116},                /* 24 points */
    {"host", NULL, 0, UINT32_MAX, 0, 0.166},                      /* 26 points */
    {"network", "all_gather", 0, UINT32_MAX, 67108864, 0.102},    /* 23 points */
    {"network", "all_reduce", 0, 64, 67108864, 0.097},            /* 67 points */
    {"network", "all_reduce", 64, UINT32_MAX, 67108864, 0.206},   /* 32 points */
    {"network", "all_reduce", 0, UINT32_MAX, 67108864, 0.114},    /* 99 points */
    {"network", NULL, 0, 64, 67108864, 0.085},                    /* 93 points */
    {"network", NULL, 64, UINT32_MAX, 67108864, 0.191},           /* 59 points */
    {"network", NULL, 0, UINT32_MAX, 67108864, 0.123},            /* 152 points */
    {"network", "all_reduce", 0, 64, 1048576, 0.244},             /* 43 points */
    {"network", "all_reduce", 0, UINT32_MAX, 1048576, 0.266},     /* 55 points */
    {"network", NULL, 0, 64, 1048576, 0.244},                     /* 59 points */
    {"network", NULL, 0, UINT32_MAX, 1048576, 0.285},             /* 77 points */
    {"network", "all_reduce", 0, 64, 0, 0.360},                   /* 38 points */
    {"network", "all_reduce", 0, UINT32_MAX, 0, 0.393},           /* 52 points */
    {"network", NULL, 0, 64, 0, 0.370},                           /* 51 points */
    {"network", NULL, 0, UINT32_MAX, 0, 0.490},                   /* 65 points */
    {"nvlink", "all_gather", 0, 8, 67108864, 0.063},              /* 43 points */
    {"nvlink", "all_gather", 0, UINT32_MAX, 67108864, 0.063},     /* 43 points */
    {"nvlink", "all_reduce", 0, 8, 67108864, 0.055},              /* 114 points */
    {"nvlink", "all_reduce", 0, UINT32_MAX, 67108864, 0.055},     /* 127 points */
    {"nvlink", "alltoall", 0, 8, 67108864, 0.035},                /* 38 points */
    {"nvlink", "alltoall", 0, UINT32_MAX, 67108864, 0.035},       /* 38 points */
    {"nvlink", "broadcast", 0, UINT32_MAX, 67108864, 0.030},      /* 21 points */
    {"nvlink", "reduce_scatter", 0, 8, 67108864, 0.086},          /* 43 points */
    {"nvlink", "reduce_scatter", 0, UINT32_MAX, 67108864, 0.086}, /* 43 points */
    {"nvlink", NULL, 0, 8, 67108864, 0.061},                      /* 268 points */
    {"nvlink", NULL, 0, UINT32_MAX, 67108864, 0.060},             /* 289 points */
    {"nvlink", "all_reduce", 0, 8, 1048576, 0.079},               /* 33 points */
    {"nvlink", "all_reduce", 0, UINT32_MAX, 1048576, 0.079},      /* 33 points */
    {"nvlink", NULL, 0, 8, 1048576, 0.094},                       /* 53 points */
    {"nvlink", NULL, 0, UINT32_MAX, 1048576, 0.094},              /* 53 points */
    {"nvlink", "all_reduce", 0, 8, 0, 0.133},                     /* 27 points */
    {"nvlink", "all_reduce", 0, UINT32_MAX, 0, 0.133},            /* 27 points */
    {"nvlink", NULL, 0, 8, 0, 0.134},                             /* 28 points */
    {"nvlink", NULL, 0, UINT32_MAX, 0, 0.134},                    /* 28 points */
    {0},
};

const double nv_unmeasured_spread = 0.255; /* 909 points */
