/* The measured cases and nvsim's errors on them. tests/bench/intervals.py writes this file. */
/* Provisional: these spreads are assumed, at 1.4 times the accuracy targets, until the fit is done. */
#include "study/run/trust/record.h"

#include <stddef.h>

const nv_measured_case nv_measured_cases[] = {
    {"host", "pcie 3", "16 GB/s, switched", "", "p2p", " direct nvls nvls_tree ring tree ", 1},
    {"host", "pcie 4", "32 GB/s, direct", "", "all_reduce", " direct nvls nvls_tree ring tree ", 8},
    {"host", "pcie 4", "32 GB/s, switched", "", "all_reduce", " direct nvls nvls_tree ring tree ", 2},
    {"host", "pcie 4", "32 GB/s, switched", "", "alltoall", " direct nvls nvls_tree ring tree ", 2},
    {"host", "pcie 5", "63 GB/s, direct", "", "all_reduce", " direct nvls nvls_tree ring tree ", 4},
    {"network", "ampere, nvlink 3", "300 GB/s, switched", "efa", "all_reduce",
     " direct nvls nvls_tree ring tree ", 16},
    {"network", "ampere, nvlink 3", "300 GB/s, switched", "verbs", "all_gather",
     " direct nvls nvls_tree ring tree ", 16},
    {"network", "ampere, nvlink 3", "300 GB/s, switched", "verbs", "all_reduce",
     " direct nvls nvls_tree ring tree ", 32},
    {"network", "blackwell, nvlink 5", "900 GB/s, switched", "verbs", "all_reduce",
     " collnet_chain collnet_direct direct nvls nvls_tree ring tree ", 1440},
    {"network", "blackwell, nvlink 5", "900 GB/s, switched", "verbs", "alltoall",
     " direct nvls nvls_tree ring tree ", 128},
    {"network", "blackwell, nvlink 5", "900 GB/s, switched", "verbs", "sendrecv",
     " direct nvls nvls_tree ring tree ", 16},
    {"network", "hopper, nvlink 4", "200 GB/s, switched", "verbs", "alltoall", " gpu_initiated ", 256},
    {"network", "hopper, nvlink 4", "450 GB/s, direct", "slingshot", "all_reduce",
     " direct nvls nvls_tree ring tree ", 512},
    {"network", "hopper, nvlink 4", "450 GB/s, direct", "verbs", "all_gather",
     " direct nvls nvls_tree ring tree ", 8},
    {"network", "hopper, nvlink 4", "450 GB/s, switched", "efa", "all_reduce",
     " direct nvls nvls_tree ring tree ", 16},
    {"network", "hopper, nvlink 4", "450 GB/s, switched", "tcpxo", "all_gather",
     " direct nvls nvls_tree ring tree ", 16},
    {"network", "hopper, nvlink 4", "450 GB/s, switched", "verbs", "all_gather",
     " direct nvls nvls_tree ring tree ", 80},
    {"network", "hopper, nvlink 4", "450 GB/s, switched", "verbs", "all_reduce",
     " direct nvls nvls_tree ring tree ", 80},
    {"network", "hopper, nvlink 4", "450 GB/s, switched", "verbs", "alltoall",
     " direct nvls nvls_tree ring tree ", 80},
    {"network", "hopper, nvlink 4", "450 GB/s, switched", "verbs", "reduce_scatter",
     " direct nvls nvls_tree ring tree ", 80},
    {"network", "hopper, nvlink 4", "450 GB/s, switched", "verbs", "sendrecv",
     " direct nvls nvls_tree ring tree ", 80},
    {"network", "volta, nvlink 2", "150 GB/s, direct", "verbs", "all_reduce",
     " direct nvls nvls_tree ring tree ", 128},
    {"nvlink", "ampere, nvlink 3", "300 GB/s, switched", "", "all_gather",
     " direct nvls nvls_tree ring tree ", 8},
    {"nvlink", "ampere, nvlink 3", "300 GB/s, switched", "", "all_reduce",
     " direct nvls nvls_tree one_shot ring tree ", 8},
    {"nvlink", "ampere, nvlink 3", "300 GB/s, switched", "", "alltoall", " direct nvls nvls_tree ring tree ",
     8},
    {"nvlink", "ampere, nvlink 3", "300 GB/s, switched", "", "broadcast", " direct nvls nvls_tree ring tree ",
     8},
    {"nvlink", "ampere, nvlink 3", "300 GB/s, switched", "", "reduce", " direct nvls nvls_tree ring tree ",
     8},
    {"nvlink", "ampere, nvlink 3", "300 GB/s, switched", "", "reduce_scatter",
     " direct nvls nvls_tree ring tree ", 8},
    {"nvlink", "blackwell, nvlink 5", "900 GB/s, switched", "", "all_gather",
     " direct nvls nvls_tree ring tree ", 8},
    {"nvlink", "blackwell, nvlink 5", "900 GB/s, switched", "", "all_reduce",
     " direct nvls nvls_tree one_shot ring tree ", 72},
    {"nvlink", "blackwell, nvlink 5", "900 GB/s, switched", "", "alltoall",
     " direct nvls nvls_tree ring tree ", 8},
    {"nvlink", "blackwell, nvlink 5", "900 GB/s, switched", "", "broadcast",
     " direct nvls nvls_tree ring tree ", 8},
    {"nvlink", "blackwell, nvlink 5", "900 GB/s, switched", "", "reduce_scatter",
     " direct nvls nvls_tree ring tree ", 8},
    {"nvlink", "hopper, nvlink 4", "450 GB/s, direct", "", "all_reduce", " direct nvls nvls_tree ring tree ",
     4},
    {"nvlink", "hopper, nvlink 4", "450 GB/s, switched", "", "all_gather",
     " direct nvls nvls_tree ring tree ", 8},
    {"nvlink", "hopper, nvlink 4", "450 GB/s, switched", "", "all_reduce",
     " direct nvls nvls_tree one_shot ring tree ", 8},
    {"nvlink", "hopper, nvlink 4", "450 GB/s, switched", "", "alltoall", " direct nvls nvls_tree ring tree ",
     8},
    {"nvlink", "hopper, nvlink 4", "450 GB/s, switched", "", "reduce_scatter",
     " direct nvls nvls_tree ring tree ", 8},
    {"nvlink", "hopper, nvlink 4", "450 GB/s, switched", "", "sendrecv", " direct nvls nvls_tree ring tree ",
     8},
    {"nvlink", "pascal, nvlink 1", "80 GB/s, direct", "", "all_gather", " direct nvls nvls_tree ring tree ",
     8},
    {"nvlink", "pascal, nvlink 1", "80 GB/s, direct", "", "all_reduce", " direct nvls nvls_tree ring tree ",
     8},
    {"nvlink", "volta, nvlink 2", "150 GB/s, direct", "", "all_gather", " ring ", 8},
    {"nvlink", "volta, nvlink 2", "150 GB/s, direct", "", "all_reduce", " ring ", 8},
    {"nvlink", "volta, nvlink 2", "150 GB/s, switched", "", "all_reduce", " direct nvls nvls_tree ring tree ",
     12},
    {"nvlink", "volta, nvlink 2", "150 GB/s, switched", "", "broadcast", " direct nvls nvls_tree ring tree ",
     12},
    {0},
};

const nv_error_spread nv_error_spreads[] = {
    {"host", "all_reduce", 0, UINT32_MAX, 67108864, 0.155},       /* 90 points */
    {"host", NULL, 0, UINT32_MAX, 67108864, 0.155},               /* 120 points */
    {"host", NULL, 0, UINT32_MAX, 1048576, 0.247},                /* 120 points */
    {"host", NULL, 0, UINT32_MAX, 0, 0.300},                      /* 130 points */
    {"network", "all_gather", 0, 64, 67108864, 0.106},            /* 95 points */
    {"network", "all_gather", 0, UINT32_MAX, 67108864, 0.106},    /* 135 points */
    {"network", "all_reduce", 0, 64, 67108864, 0.106},            /* 359 points */
    {"network", "all_reduce", 64, UINT32_MAX, 67108864, 0.106},   /* 190 points */
    {"network", "all_reduce", 0, UINT32_MAX, 67108864, 0.106},    /* 549 points */
    {"network", NULL, 0, 64, 67108864, 0.106},                    /* 549 points */
    {"network", NULL, 64, UINT32_MAX, 67108864, 0.106},           /* 365 points */
    {"network", NULL, 0, UINT32_MAX, 67108864, 0.106},            /* 914 points */
    {"network", "all_gather", 0, 64, 1048576, 0.247},             /* 80 points */
    {"network", "all_gather", 0, UINT32_MAX, 1048576, 0.247},     /* 90 points */
    {"network", "all_reduce", 0, 64, 1048576, 0.247},             /* 265 points */
    {"network", "all_reduce", 64, UINT32_MAX, 1048576, 0.247},    /* 105 points */
    {"network", "all_reduce", 0, UINT32_MAX, 1048576, 0.247},     /* 370 points */
    {"network", NULL, 0, 64, 1048576, 0.247},                     /* 379 points */
    {"network", NULL, 64, UINT32_MAX, 1048576, 0.247},            /* 142 points */
    {"network", NULL, 0, UINT32_MAX, 1048576, 0.247},             /* 521 points */
    {"network", "all_gather", 0, 64, 0, 0.300},                   /* 65 points */
    {"network", "all_gather", 0, UINT32_MAX, 0, 0.300},           /* 65 points */
    {"network", "all_reduce", 0, 64, 0, 0.300},                   /* 230 points */
    {"network", "all_reduce", 64, UINT32_MAX, 0, 0.300},          /* 100 points */
    {"network", "all_reduce", 0, UINT32_MAX, 0, 0.300},           /* 330 points */
    {"network", NULL, 0, 64, 0, 0.300},                           /* 315 points */
    {"network", NULL, 64, UINT32_MAX, 0, 0.300},                  /* 100 points */
    {"network", NULL, 0, UINT32_MAX, 0, 0.300},                   /* 415 points */
    {"nvlink", "all_gather", 0, 8, 67108864, 0.034},              /* 312 points */
    {"nvlink", "all_gather", 0, UINT32_MAX, 67108864, 0.034},     /* 312 points */
    {"nvlink", "all_reduce", 0, 8, 67108864, 0.034},              /* 468 points */
    {"nvlink", "all_reduce", 0, UINT32_MAX, 67108864, 0.034},     /* 533 points */
    {"nvlink", "alltoall", 0, 8, 67108864, 0.034},                /* 285 points */
    {"nvlink", "alltoall", 0, UINT32_MAX, 67108864, 0.034},       /* 285 points */
    {"nvlink", "broadcast", 0, UINT32_MAX, 67108864, 0.081},      /* 105 points */
    {"nvlink", "reduce_scatter", 0, 8, 67108864, 0.034},          /* 280 points */
    {"nvlink", "reduce_scatter", 0, UINT32_MAX, 67108864, 0.034}, /* 280 points */
    {"nvlink", NULL, 0, 8, 67108864, 0.034},                      /* 1495 points */
    {"nvlink", NULL, 0, UINT32_MAX, 67108864, 0.034},             /* 1600 points */
    {"nvlink", "all_reduce", 0, 8, 1048576, 0.093},               /* 420 points */
    {"nvlink", "all_reduce", 0, UINT32_MAX, 1048576, 0.093},      /* 420 points */
    {"nvlink", NULL, 0, 8, 1048576, 0.093},                       /* 1355 points */
    {"nvlink", NULL, 0, UINT32_MAX, 1048576, 0.093},              /* 1355 points */
    {"nvlink", "all_reduce", 0, 8, 0, 0.119},                     /* 730 points */
    {"nvlink", "all_reduce", 0, UINT32_MAX, 0, 0.119},            /* 730 points */
    {"nvlink", NULL, 0, 8, 0, 0.119},                             /* 2385 points */
    {"nvlink", NULL, 0, UINT32_MAX, 0, 0.119},                    /* 2385 points */
    {0},
};

const double nv_unmeasured_spread = 0.191; /* 205 points */
