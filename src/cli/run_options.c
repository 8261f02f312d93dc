#include "cli/run_options.h"

#include "sim/run.h"

const nv_option_group nv_traffic_options = {
    "Traffic",
    (const nv_option[]){
        {.name = "collective",
         .value = "LIST",
         .help =
             "any of all_reduce, alltoall, all_gather, reduce_scatter, broadcast, reduce, sendrecv and p2p "
             "(default all_reduce,alltoall)",
         .repeats = true},
        {.name = "sizes",
         .value = "LIST",
         .help = "these sizes, one row each, such as 1M,64M,1G",
         .repeats = true},
        {.name = "gpus",
         .value = "LIST",
         .help = "these GPUs, such as 0-3,6, numbered across nodes (default all)"},
        {.name = "algo", .value = "NAME", .help = "the algorithm", .choices = nv_algo_names},
        {.name = "proto", .value = "NAME", .help = "the protocol", .choices = nv_proto_names},
        {.name = "matrix",
         .value = "FILE",
         .help = "alltoall: weights, a row per sender and a column per receiver"},
        {.name = "skew", .value = "X", .help = "alltoall: rank r receives in proportion to 1 / (r + 1)^X"},
        {.name = "from",
         .value = "DEVICE",
         .help = "p2p: the GPU, host memory or storage that holds the data"},
        {.name = "to", .value = "DEVICE", .help = "p2p: where it goes (default: the first two GPUs listed)"},
        {.name = "read",
         .help = "p2p: the destination pulls the data, where by default the source pushes it"},
        {0},
    },
};

#define NO_HOST "nvsim simulates the fabric, not the host's threads, streams and buffers; leave it out"
#define NO_CYCLES "a simulation gives the same result each time; vary --seed with 'nvsim sweep' instead"

const nv_option_group nv_nccl_tests_options = {
    "As in nccl-tests (K, M and G are binary)",
    (const nv_option[]){
        {.name = "minbytes", .letter = 'b', .value = "SIZE", .help = "the first size (default 8)"},
        {.name = "maxbytes", .letter = 'e', .value = "SIZE", .help = "the last size (default 8G)"},
        {.name = "stepfactor", .letter = 'f', .value = "N", .help = "multiply the size by this (default 2)"},
        {.name = "stepbytes", .letter = 'i', .value = "SIZE", .help = "add this to the size instead"},
        {.name = "ngpus", .letter = 'g', .value = "N", .help = "the first N GPUs"},
        {.name = "iters", .letter = 'n', .value = "N", .help = "time the mean of N in a row (default 1)"},
        {.name = "check",
         .letter = 'c',
         .value = "0|1",
         .help = "check the data that each rank ends with (default: where that is cheap)"},
        {.name = "root", .letter = 'r', .value = "RANK", .help = "of broadcast and reduce (default 0)"},
        {.name = "datatype",
         .letter = 'd',
         .value = "TYPE",
         .help = "of an element",
         .choices = nv_datatype_names},
        {.name = "op", .letter = 'o', .value = "OP", .help = "the reduction (a file is --output)"},

        {.name = "warmup-iters",
         .letter = 'w',
         .refusal = "the simulated machine starts warm, with its links trained; leave it out"},
        {.name = "nthreads",
         .letter = 't',
         .refusal = "there are no threads; give the number of GPUs with -g"},
        {.name = "agg-iters",
         .letter = 'm',
         .refusal = "operations are not aggregated; -n runs them in a row"},
        {.name = "average",
         .letter = 'a',
         .refusal = "a row's time is always that of the last rank to finish"},
        {.name = "cudagraph", .letter = 'G', .refusal = NO_HOST},
        {.name = "blocking", .letter = 'z', .refusal = NO_HOST},
        {.name = "parallel-init", .letter = 'p', .refusal = NO_HOST},
        {.name = "stream-null", .letter = 'y', .refusal = NO_HOST},
        {.name = "report-cputime", .letter = 'C', .refusal = NO_HOST},
        {.name = "local-register", .letter = 'R', .refusal = NO_HOST},
        {.name = "timeout",
         .letter = 'T',
         .refusal = "a stalled collective ends by itself, with exit status 3"},
        {.name = "run-cycles", .letter = 'N', .refusal = NO_CYCLES},
        {.name = "output-file",
         .letter = 'J',
         .refusal = "nvsim's JSON has its own layout; use --output FILE.json"},
        {0},
    },
};
