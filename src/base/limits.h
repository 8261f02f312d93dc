/* Every limit on users' input. Each check and its message take the value from here, and a test holds the
 * table of docs/limits.md to these values and comments, so keep a limit to one line of this form. */
#ifndef NV_BASE_LIMITS_H
#define NV_BASE_LIMITS_H

/* Files */
#define NV_MAX_FILE_MIB 32         /* MiB in a text file */
#define NV_MAX_JSON_DEPTH 64       /* levels of nesting in JSON */
#define NV_MAX_JSON_VALUES 1000000 /* values in a JSON file, or in a topology's files together */

/* Machines */
#define NV_MAX_GPUS 262144              /* GPUs */
#define NV_MAX_DEVICES 2000000          /* devices */
#define NV_MAX_LINKS 10000000           /* links */
#define NV_MAX_TOPOLOGY_FILES 1000      /* files of one topology */
#define NV_MAX_INCLUDE_DEPTH 32         /* files that include or extend one another in a chain */
#define NV_MAX_SETTINGS 100000          /* different settings */
#define NV_MAX_RECORDS 10000            /* differently configured devices and links */
#define NV_MAX_VARIABLES 200            /* variables in a file */
#define NV_MAX_LOOPS 8                  /* loops in an entry */
#define NV_MAX_EXPRESSION_DEPTH 32      /* levels of nesting in an expression */
#define NV_MAX_DEVICE_NAME 48           /* characters in a device's name */
#define NV_MAX_EXPANSION_STEPS 40000000 /* steps of expansion that make no link, each about a character */
#define NV_MAX_RELAYS 23                /* GPUs that relay data on one path */

/* Runs */
#define NV_MAX_MESSAGE_TIB 1        /* TiB in a message */
#define NV_MAX_ROWS 10000           /* rows of a run, or of the logs compared */
#define NV_MAX_ALL_PAIRS_RANKS 4096 /* ranks that are connected in all pairs, as in All-to-All, unfolded */
#define NV_MAX_LOAD_GPUS 2048       /* GPUs under open-loop traffic */
#define NV_MAX_FAULTS 10000         /* faults */
#define NV_MAX_FAULT_SITES 4000000  /* links and lanes that the faults name, summed over the faults */
#define NV_MAX_FAULT_OVERLAPS 200000000 /* changes of a fault times the faults on its link, summed */
#define NV_MAX_TIME_DAYS 26             /* days in a time that is given, such as a fault's */
#define NV_MAX_RUN_DAYS 3               /* days of simulated time in one row */
#define NV_MAX_ITERATIONS 1000          /* iterations simulated for one row; a larger -n is held to it */
#define NV_MAX_MSCCL_CHUNKS 8388608     /* chunks in an MSCCL file's buffers, or moved by its steps */
#define NV_MAX_MSCCL_VISITS 200000000   /* visits to steps in the data check of an MSCCL file */

/* Jobs */
#define NV_MAX_MODEL_LAYERS 10000    /* layers in a model */
#define NV_MAX_MODEL_WIDTH 1048576   /* hidden units or heads in a model; an FFN may have 4 times as many */
#define NV_MAX_MODEL_TOKENS 16777216 /* tokens in a sequence or a vocabulary */
#define NV_MAX_MODEL_EXPERTS 65536   /* experts in a layer */
#define NV_MAX_JOB_OPERATIONS 10000  /* operations listed in a job */
#define NV_MAX_JOB_RANKS 1000000     /* ranks in the different collectives that a job lists, summed */
#define NV_MAX_OPERATION_NAME 100    /* bytes in the name of a listed operation */
#define NV_MAX_STEP_DAYS 13          /* days in a job's step */
#define NV_MAX_LAYER_PASSES 200000   /* layers times micro-batches, or gradient buckets */

/* Traces */
#define NV_MAX_TRACE_FILE_GIB 64            /* GiB in a trace's file, unpacked */
#define NV_MAX_TRACE_RECORD_MIB 32          /* MiB in one node or event of a trace */
#define NV_MAX_TRACE_OPERATIONS 10000000    /* operations in a trace, over all its files */
#define NV_MAX_TRACE_DEPENDENCIES 100000000 /* dependencies in a trace */
#define NV_MAX_TRACE_STREAMS 1024           /* streams and threads of one rank of a trace */
#define NV_MAX_TRACE_GROUP_RANKS 20000000   /* ranks in a trace's groups, summed over the groups */
#define NV_MAX_SHARING_JOBS 64              /* jobs that share a machine */

/* Studies */
#define NV_MAX_WORKERS 4096        /* worker processes (-j) */
#define NV_MAX_SWEEP_POINTS 100000 /* points of a sweep */
#define NV_MAX_REPORT_RESULTS 64   /* results in one report */
#define NV_MAX_LOG_LINES 1000000   /* lines of an nccl-tests log */
#define NV_MAX_IMPORT_MIB 4        /* MiB in a file to import */
#define NV_MAX_IMPORT_GPUS 72      /* GPUs in an imported host */
#define NV_MAX_IMPORT_PARTS 512    /* devices in an imported host */
#define NV_MAX_IMPORT_COLUMNS 128  /* columns of an imported matrix */
#define NV_MAX_IMPORT_DEPTH 32     /* levels of nesting in imported XML */

/* Availability */
#define NV_MAX_STUDY_FAULTS 20000000 /* faults expected in all the runs of an availability study */
#define NV_MAX_STUDY_STATES 1000     /* damaged fabrics that an availability study simulates */

/* Error budgets */
#define NV_MAX_FEC_INTERLEAVE 64       /* codewords woven together */
#define NV_MAX_LINK_CODES 64           /* codes times depths of interleaving in one error budget */
#define NV_MAX_BURST_CODE_SYMBOLS 2047 /* symbols in a code whose budget has bursts */

/* The same in the units of the code. */
#define NV_MAX_FILE_BYTES (NV_MAX_FILE_MIB * (1ULL << 20))
#define NV_MAX_MESSAGE_BYTES (NV_MAX_MESSAGE_TIB * (1ULL << 40))

/* A limit as a string literal, for a message that is not formatted. */
#define NV_QUOTED(limit) NV_QUOTED_TEXT(limit)
#define NV_QUOTED_TEXT(text) #text

#endif
