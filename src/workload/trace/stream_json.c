/* Cuts a JSON stream into records with yajl, and builds each as a small cJSON tree. */
#include "base/units.h"
#include "workload/trace/stream.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <yajl/yajl_parse.h>

typedef struct {
    nv_byte_stream *stream;
    const char *const *long_lists;
    nv_record_visitor visit;
    void *self;
    nv_error *error;

    bool has_root, in_long_list;
    nv_text record_key, key, scalar;
    cJSON *open[NV_MAX_JSON_DEPTH]; /* the record, and the containers in it that have not ended */
    uint32_t depth;
    uint32_t value_count;   /* in the record */
    uint64_t record_offset; /* about where it began */
} json_reader;

static const char *copy_text(nv_text *text, const void *bytes, size_t count)
{
    text->length = 0;
    nv_text_add_bytes(text, bytes, count);
    return nv_text_get(text);
}

static bool end_record(json_reader *reader, cJSON *record)
{
    bool ok = reader->visit(reader->self, nv_text_get(&reader->record_key), record, reader->error);
    cJSON_Delete(record);
    reader->value_count = 0;
    reader->record_offset = reader->stream->offset;
    return ok;
}

/* Puts a value into the innermost open container. */
static bool attach(json_reader *reader, cJSON *value)
{
    if (!value)
        nv_out_of_memory();
    if (reader->depth == 0)
        return true;
    cJSON *parent = reader->open[reader->depth - 1];
    if (cJSON_IsObject(parent))
        cJSON_AddItemToObject(parent, nv_text_get(&reader->key), value);
    else
        cJSON_AddItemToArray(parent, value);
    return ++reader->value_count <= NV_MAX_JSON_VALUES ||
           nv_fail(reader->error, NV_BAD_INPUT, "one record has more than the limit of %d values",
                   NV_MAX_JSON_VALUES);
}

static int add_scalar(json_reader *reader, cJSON *value)
{
    return attach(reader, value) && (reader->depth > 0 || end_record(reader, value));
}

static int open_container(json_reader *reader, bool is_list)
{
    if (!reader->has_root && is_list)
        nv_text_add(&reader->record_key, "%s", reader->long_lists[0]);
    bool is_long = is_list && reader->depth == 0 && !reader->in_long_list &&
                   nv_is_among(nv_text_get(&reader->record_key), reader->long_lists);
    if (!reader->has_root || is_long) {
        reader->has_root = true;
        reader->in_long_list = is_long;
        return true;
    }
    if (reader->depth == NV_MAX_JSON_DEPTH)
        return nv_fail(reader->error, NV_BAD_INPUT, "nested more deeply than the limit of %d levels",
                       NV_MAX_JSON_DEPTH);
    cJSON *container = is_list ? cJSON_CreateArray() : cJSON_CreateObject();
    bool ok = attach(reader, container);
    reader->open[reader->depth++] = container;
    return ok;
}

static int on_end(void *self)
{
    json_reader *reader = self;
    if (reader->depth == 0) {
        reader->in_long_list = false;
        return true;
    }
    return --reader->depth > 0 || end_record(reader, reader->open[0]);
}

static int on_object(void *self)
{
    return open_container(self, false);
}

static int on_list(void *self)
{
    return open_container(self, true);
}

static int on_key(void *self, const unsigned char *bytes, size_t count)
{
    json_reader *reader = self;
    copy_text(reader->depth == 0 ? &reader->record_key : &reader->key, bytes, count);
    return true;
}

static int on_null(void *self)
{
    return add_scalar(self, cJSON_CreateNull());
}

static int on_flag(void *self, int flag)
{
    return add_scalar(self, cJSON_CreateBool(flag));
}

static int on_number(void *self, const char *bytes, size_t count)
{
    json_reader *reader = self;
    double number = 0;
    const char *end = NULL;
    bool scanned = nv_scan_number(copy_text(&reader->scalar, bytes, count), &number, &end);
    return add_scalar(reader, scanned && isfinite(number) ? cJSON_CreateNumber(number) : cJSON_CreateNull());
}

static int on_string(void *self, const unsigned char *bytes, size_t count)
{
    json_reader *reader = self;
    return add_scalar(reader, cJSON_CreateString(copy_text(&reader->scalar, bytes, count)));
}

static uint64_t count_lines(const uint8_t *bytes, size_t count)
{
    uint64_t lines = 0;
    for (size_t i = 0; i < count; i++)
        lines += bytes[i] == '\n';
    return lines;
}

static void explain_failure(yajl_handle parser, yajl_status status, bool at_end, nv_error *error)
{
    if (status == yajl_status_client_canceled)
        return;
    unsigned char *cause = yajl_get_error(parser, false, NULL, 0);
    if (at_end)
        nv_fail(error, NV_BAD_INPUT, "the JSON is cut short; was the file still being written?");
    else
        nv_fail(error, NV_BAD_INPUT, "not valid JSON (%.*s)", (int)strcspn((char *)cause, "\n"), cause);
    yajl_free_error(parser, cause);
}

static bool feed(json_reader *reader, yajl_handle parser)
{
    nv_byte_stream *stream = reader->stream;
    for (uint64_t line = 1; nv_stream_fill(stream, 1, reader->error); nv_stream_take(stream, stream->count)) {
        bool at_end = stream->count == 0;
        yajl_status status =
            at_end ? yajl_complete_parse(parser) : yajl_parse(parser, stream->next, stream->count);
        bool ok = status == yajl_status_ok;
        line += count_lines(stream->next,
                            ok ? stream->count : NV_MIN(yajl_get_bytes_consumed(parser), stream->count));
        if (!ok)
            explain_failure(parser, status, at_end, reader->error);
        else if (stream->offset - reader->record_offset > NV_MAX_RECORD_BYTES)
            ok = nv_fail(reader->error, NV_BAD_INPUT, "one record is over the limit of %d MiB",
                         NV_MAX_TRACE_RECORD_MIB);
        if (!ok)
            return nv_fail_in(reader->error, "%s:%" PRIu64, stream->path, line);
        if (at_end)
            return true;
    }
    return false;
}

bool nv_stream_json(nv_byte_stream *stream, const char *const *long_lists, nv_record_visitor visit,
                    void *self, nv_error *error)
{
    static const yajl_callbacks callbacks = {on_null,   on_flag, NULL,   NULL,    on_number, on_string,
                                             on_object, on_key,  on_end, on_list, on_end};
    json_reader reader = {
        .stream = stream, .long_lists = long_lists, .visit = visit, .self = self, .error = error};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &reader);
    /* Profilers copy names from memory as they find them. What we write is escaped. */
    yajl_config(parser, yajl_dont_validate_strings, true);
    bool ok = feed(&reader, parser);
    yajl_free(parser);
    if (reader.depth > 0)
        cJSON_Delete(reader.open[0]);
    nv_text_free(&reader.record_key);
    nv_text_free(&reader.key);
    nv_text_free(&reader.scalar);
    return ok;
}
