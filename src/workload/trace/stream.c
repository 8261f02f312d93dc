/* Refills a stream's window through zlib, which passes a file that is not gzipped through as it is. */
#include "workload/trace/stream.h"

#include "base/text/inputs.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum {
    READ_BYTES = 1 << 16
};

bool nv_stream_open(nv_byte_stream *stream, const char *path, nv_error *error)
{
    *stream = (nv_byte_stream){.path = path, .buffer = nv_alloc(READ_BYTES, 1), .capacity = READ_BYTES};
    stream->next = stream->buffer;
    FILE *file = nv_input_open(path, error);
    if (!file)
        return false;
    stream->file = gzdopen(dup(fileno(file)), "rb");
    int cause = errno;
    fclose(file);
    return stream->file || nv_fail(error, NV_BAD_INPUT, "%s: %s", path, strerror(cause));
}

void nv_stream_close(nv_byte_stream *stream)
{
    if (stream->file)
        gzclose(stream->file);
    free(stream->buffer);
    *stream = (nv_byte_stream){0};
}

bool nv_stream_fill(nv_byte_stream *stream, size_t count, nv_error *error)
{
    if (stream->count >= count)
        return true;
    memmove(stream->buffer, stream->next, stream->count);
    if (count > stream->capacity)
        stream->buffer = nv_realloc(stream->buffer, stream->capacity = count, 1);
    stream->next = stream->buffer;
    int read =
        gzread(stream->file, stream->buffer + stream->count, (unsigned)(stream->capacity - stream->count));
    int status = Z_OK;
    gzerror(stream->file, &status);
    if (status != Z_OK)
        return nv_fail(error, NV_BAD_INPUT, "%s: %s", stream->path,
                       status == Z_ERRNO       ? strerror(errno)
                       : status == Z_BUF_ERROR ? "the gzipped data is cut short; copy the file again"
                                               : "the gzipped data is damaged; copy the file again");
    stream->count += (size_t)read;
    return stream->offset + stream->count <= (uint64_t)NV_MAX_TRACE_FILE_GIB << 30 ||
           nv_fail(error, NV_BAD_INPUT, "%s: unpacked, it is over the limit of %d GiB; record fewer steps",
                   stream->path, NV_MAX_TRACE_FILE_GIB);
}
