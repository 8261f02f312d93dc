/* A file of any length, gzipped or not, read through a window. Failures are NV_BAD_INPUT and begin with the
 * path. */
#ifndef NV_WORKLOAD_TRACE_STREAM_H
#define NV_WORKLOAD_TRACE_STREAM_H

#include "base/limits.h"
#include "base/text/text.h"

#include <cjson/cJSON.h>

#define NV_MAX_RECORD_BYTES ((size_t)NV_MAX_TRACE_RECORD_MIB << 20)

typedef struct {
    const char *path;
    const uint8_t *next; /* the window: `count` bytes that are read and not yet taken */
    size_t count;
    uint64_t offset; /* of `next` in the unpacked file */

    struct gzFile_s *file;
    uint8_t *buffer;
    size_t capacity;
} nv_byte_stream;

/* `path` outlives the stream. Close it either way. */
bool nv_stream_open(nv_byte_stream *stream, const char *path, nv_error *error);
void nv_stream_close(nv_byte_stream *stream);

/* Makes the window at least `count` bytes long, unless the file ends first. It may move the window. */
bool nv_stream_fill(nv_byte_stream *stream, size_t count, nv_error *error);

static inline void nv_stream_take(nv_byte_stream *stream, size_t count)
{
    stream->next += count;
    stream->count -= count;
    stream->offset += count;
}

/* Takes one record of a JSON stream. The caller adds the place to a failure. */
typedef bool (*nv_record_visitor)(void *self, const char *key, const cJSON *value, nv_error *error);

/* Reads a JSON object, and holds only one record of it at a time. A record is a member, or, where the key is
 * among `long_lists`, each element of that member. A file that is a list stands for the first of those. */
bool nv_stream_json(nv_byte_stream *stream, const char *const *long_lists, nv_record_visitor visit,
                    void *self, nv_error *error);

#endif
