/* The output of `nvidia-smi nvlink -e` and `-s`: each NVLink's error counters, and its speed. */
#ifndef NV_STUDY_MEASURED_LINK_READINGS_H
#define NV_STUDY_MEASURED_LINK_READINGS_H

#include "base/intern.h"
#include "base/text/text.h"

typedef enum {
    NV_READING_DAMAGED,    /* packets or codewords that arrived beyond repair */
    NV_READING_REPLAYS,    /* packets sent again */
    NV_READING_RECOVERIES, /* times that the link was trained again */
    NV_READING_BYTES,      /* received */
    NV_READING_BER,        /* after FEC, as the tool works it out */
    NV_READING_COUNT,
} nv_reading;

typedef struct {
    uint32_t host, gpu;
    uint32_t link;      /* NV_NONE where the tool says that all the GPU's links are inactive */
    uint32_t gpu_index; /* among the GPUs of all hosts, as `uuids` lists them */
    uint32_t line;
    bool inactive;
    double gbs;                      /* the lowest speed that -s gave, or 0 */
    double values[NV_READING_COUNT]; /* of a link that was read twice, the counts in between */
} nv_link_reading;

typedef struct {
    uint32_t link;
    nv_reading reading;
    double first, value;
} nv_link_count;

/* Empty when zeroed. A GPU's number with a new UUID starts another host, unless a prefix names the hosts. */
typedef struct {
    NV_ARRAY(nv_link_reading) links;
    nv_strings hosts;  /* each one's name, or "" */
    nv_strings uuids;  /* of each GPU that is listed, or "" */
    nv_strings unused; /* the names of counters of errors that are above 0, and are not understood */
    nv_indices unread_lines;
    double fastest_gbs;

    /* The reader's own. */
    nv_interner host_keys, gpu_keys, link_keys, counter_keys;
    nv_indices gpus;                /* by host: the GPU whose links are being listed */
    NV_ARRAY(nv_link_count) counts; /* by counter_keys */
    uint32_t unnamed_hosts;         /* that have ended */
} nv_link_readings;

/* False if the line is not the tool's. */
bool nv_link_readings_read(nv_link_readings *readings, const char *line, uint32_t number);
/* Fills in the links' values, after the last line. */
void nv_link_readings_finish(nv_link_readings *readings);
void nv_link_readings_free(nv_link_readings *readings);

#endif
