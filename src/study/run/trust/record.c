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

const nv_error_spread nv_error_spreads[] = {
    {"host", NULL, 0, UINT32_MAX, 67108864, 0.121},               /* 22 points */
    {"host", NULL, 0, UINT32_MAX, 1048576, 0.116},                /* 24 points */
    {"host", NULL, 0, UINT32_MAX, 0, 0.166},                      /* 26 points */
    {"network", "all_gather", 0, UINT32_MAX, 67108864, 0.042},    /* 23 points */
    {"network", "all_reduce", 0, 64, 67108864, 0.093},            /* 71 points */
    {"network", "all_reduce", 64, UINT32_MAX, 67108864, 0.181},   /* 33 points */
    {"network", "all_reduce", 0, UINT32_MAX, 67108864, 0.105},    /* 104 points */
    {"network", NULL, 0, 64, 67108864, 0.103},                    /* 97 points */
    {"network", NULL, 64, UINT32_MAX, 67108864, 0.150},           /* 60 points */
    {"network", NULL, 0, UINT32_MAX, 67108864, 0.117},            /* 157 points */
    {"network", "all_reduce", 0, 64, 1048576, 0.242},             /* 46 points */
    {"network", "all_reduce", 0, UINT32_MAX, 1048576, 0.274},     /* 58 points */
    {"network", NULL, 0, 64, 1048576, 0.242},                     /* 65 points */
    {"network", NULL, 0, UINT32_MAX, 1048576, 0.279},             /* 84 points */
    {"network", "all_reduce", 0, 64, 0, 0.361},                   /* 38 points */
    {"network", "all_reduce", 0, UINT32_MAX, 0, 0.381},           /* 52 points */
    {"network", NULL, 0, 64, 0, 0.366},                           /* 51 points */
    {"network", NULL, 0, UINT32_MAX, 0, 0.428},                   /* 65 points */
    {"nvlink", "all_gather", 0, 8, 67108864, 0.064},              /* 43 points */
    {"nvlink", "all_gather", 0, UINT32_MAX, 67108864, 0.064},     /* 43 points */
    {"nvlink", "all_reduce", 0, 8, 67108864, 0.055},              /* 114 points */
    {"nvlink", "all_reduce", 0, UINT32_MAX, 67108864, 0.055},     /* 127 points */
    {"nvlink", "alltoall", 0, 8, 67108864, 0.043},                /* 28 points */
    {"nvlink", "alltoall", 0, UINT32_MAX, 67108864, 0.043},       /* 28 points */
    {"nvlink", "broadcast", 0, UINT32_MAX, 67108864, 0.032},      /* 21 points */
    {"nvlink", "reduce_scatter", 0, 8, 67108864, 0.085},          /* 43 points */
    {"nvlink", "reduce_scatter", 0, UINT32_MAX, 67108864, 0.085}, /* 43 points */
    {"nvlink", NULL, 0, 8, 67108864, 0.062},                      /* 258 points */
    {"nvlink", NULL, 0, UINT32_MAX, 67108864, 0.061},             /* 279 points */
    {"nvlink", "all_reduce", 0, 8, 1048576, 0.080},               /* 33 points */
    {"nvlink", "all_reduce", 0, UINT32_MAX, 1048576, 0.080},      /* 33 points */
    {"nvlink", NULL, 0, 8, 1048576, 0.092},                       /* 52 points */
    {"nvlink", NULL, 0, UINT32_MAX, 1048576, 0.092},              /* 52 points */
    {"nvlink", "all_reduce", 0, 8, 0, 0.133},                     /* 27 points */
    {"nvlink", "all_reduce", 0, UINT32_MAX, 0, 0.133},            /* 27 points */
    {"nvlink", NULL, 0, 8, 0, 0.134},                             /* 28 points */
    {"nvlink", NULL, 0, UINT32_MAX, 0, 0.134},                    /* 28 points */
    {0},
};

const double nv_unmeasured_spread = 0.256; /* 908 points */
