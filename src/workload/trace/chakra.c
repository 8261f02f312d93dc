/* Reads one rank's Chakra execution trace: a run of protobuf messages, each after its length. The few fields
 * that matter are decoded here, so no protobuf library is needed. */
#include "base/text/lines.h"
#include "workload/trace/reader.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    WIRE_VARINT = 0,
    WIRE_64_BITS = 1,
    WIRE_BYTES = 2,
    WIRE_32_BITS = 5
};
enum {
    FIELD_ID = 1,
    FIELD_NAME,
    FIELD_TYPE,
    FIELD_CONTROL,
    FIELD_DATA,
    FIELD_DURATION = 7,
    FIELD_ATTRIBUTE = 10
};
enum {
    VALUE_DOUBLE = 3,
    VALUE_FLOAT = 5,
    VALUE_SINT32 = 15,
    VALUE_SINT64 = 17,
    VALUE_STRING = 29
};
enum {
    NODE_METADATA = 1,
    NODE_LOAD,
    NODE_STORE,
    NODE_COMPUTE,
    NODE_SEND,
    NODE_RECEIVE,
    NODE_COLLECTIVE
};
enum {
    LONGEST_VARINT_BYTES = 10,
    DEFAULT_ELEMENT_BYTES = 2,
    BARRIER_BYTES = 4
};

/* The attributes that are numbers. */
enum {
    IS_CPU_OP,
    THREAD,
    COMM_TYPE,
    COMM_SIZE,
    COMM_SOURCE,
    COMM_DESTINATION,
    COMM_TAG,
    NUM_OPS,
    NUMBER_COUNT
};
static const char *const number_names[] = {"is_cpu_op", "tid",      "comm_type", "comm_size",
                                           "comm_src",  "comm_dst", "comm_tag",  "num_ops"};
/* By comm_type. */
static const char *const collective_names[] = {"all_reduce",     "reduce",    "all_gather", "gather",
                                               "scatter",        "broadcast", "alltoall",   "reduce_scatter",
                                               "reduce_scatter", "barrier"};

typedef struct {
    const uint8_t *bytes;
    size_t count;
} span;

typedef struct {
    uint64_t number, wire;
    uint64_t value; /* unless it is WIRE_BYTES */
    span content;
} field;

typedef struct {
    uint64_t id, type, duration_us;
    span name, group, schema;
    double numbers[NUMBER_COUNT]; /* NAN if absent */
} node;

/* A dependency may name a later node, so all are looked up at the end of the file. */
typedef struct {
    uint64_t id;
    bool is_control;
} reference;

typedef struct {
    nv_trace_reader *reader;
    nv_map operations; /* by id */
    NV_ARRAY(reference) references;
    double size_unit_bytes;
    bool is_recorded; /* its nodes name their threads */
} chakra_file;

/* ---- Protobuf. These return false for bytes that are not a message. ---- */

static bool take_bytes(span *from, uint64_t count, span *taken)
{
    if (count > from->count)
        return false;
    *taken = (span){from->bytes, count};
    *from = (span){from->bytes + count, from->count - count};
    return true;
}

static bool take_varint(span *from, uint64_t *value)
{
    span byte;
    *value = 0;
    for (uint32_t shift = 0; shift < 64 && take_bytes(from, 1, &byte); shift += 7) {
        *value |= (uint64_t)(*byte.bytes & 0x7f) << shift;
        if (*byte.bytes < 0x80)
            return true;
    }
    return false;
}

static bool take_field(span *from, field *taken)
{
    uint64_t key = 0, length = 0;
    if (!take_varint(from, &key) || key >> 3 == 0)
        return false;
    *taken = (field){.number = key >> 3, .wire = key & 7};
    if (taken->wire == WIRE_VARINT)
        return take_varint(from, &taken->value);
    if (taken->wire == WIRE_BYTES)
        return take_varint(from, &length) && take_bytes(from, length, &taken->content);
    span fixed;
    if ((taken->wire != WIRE_64_BITS && taken->wire != WIRE_32_BITS) ||
        !take_bytes(from, taken->wire == WIRE_64_BITS ? 8 : 4, &fixed))
        return false;
    for (size_t i = 0; i < fixed.count; i++)
        taken->value |= (uint64_t)fixed.bytes[i] << 8 * i;
    return true;
}

static bool equals(span text, const char *word)
{
    return text.count == strlen(word) && memcmp(text.bytes, word, text.count) == 0;
}

static double number_of(const field *value)
{
    union {
        uint64_t bits;
        double number;
    } wide = {value->value};
    union {
        uint32_t bits;
        float number;
    } narrow = {(uint32_t)value->value};
    if (value->wire == WIRE_BYTES)
        return NAN;
    if (value->number == VALUE_SINT32 || value->number == VALUE_SINT64)
        return (double)(int64_t)(value->value >> 1 ^ -(value->value & 1));
    return value->number == VALUE_DOUBLE  ? wide.number
           : value->number == VALUE_FLOAT ? narrow.number
                                          : (double)(int64_t)value->value;
}

static bool decode_attribute(span message, node *decoded)
{
    span name = {0};
    field value = {0}, next;
    while (message.count > 0) {
        if (!take_field(&message, &next))
            return false;
        if (next.number == 1)
            name = next.content;
        else if (next.number >= VALUE_DOUBLE)
            value = next;
    }
    for (uint32_t i = 0; i < NUMBER_COUNT; i++)
        if (equals(name, number_names[i]))
            decoded->numbers[i] = number_of(&value);
    if (equals(name, "pg_name") && value.number == VALUE_STRING)
        decoded->group = value.content;
    if (equals(name, "schema"))
        decoded->schema = value.content;
    return true;
}

/* A list of numbers is either packed into one field, or a field for each. */
static bool decode_references(chakra_file *file, field *list)
{
    bool is_packed = list->wire == WIRE_BYTES;
    for (bool more = !is_packed || list->content.count > 0; more; more = list->content.count > 0) {
        if (is_packed && !take_varint(&list->content, &list->value))
            return false;
        NV_PUSH(file->references, (reference){list->value, list->number == FIELD_CONTROL});
        NV_PUSH(file->reader->trace->dependencies, NV_NONE);
    }
    return true;
}

static bool decode_node(chakra_file *file, span message, node *decoded)
{
    *decoded = (node){.name.bytes = message.bytes, .group.bytes = message.bytes};
    for (uint32_t i = 0; i < NUMBER_COUNT; i++)
        decoded->numbers[i] = NAN;
    for (field next; message.count > 0;) {
        if (!take_field(&message, &next))
            return false;
        if (next.number == FIELD_ID)
            decoded->id = next.value;
        else if (next.number == FIELD_NAME && next.wire == WIRE_BYTES)
            decoded->name = next.content;
        else if (next.number == FIELD_TYPE)
            decoded->type = next.value;
        else if (next.number == FIELD_DURATION)
            decoded->duration_us = next.value;
        else if (next.number == FIELD_CONTROL || next.number == FIELD_DATA
                     ? !decode_references(file, &next)
                     : next.number == FIELD_ATTRIBUTE && !decode_attribute(next.content, decoded))
            return false;
    }
    return true;
}

/* The first message is a header, unless the file is older than headers: it has a version, and attributes. */
static bool decode_header(span message, node *decoded)
{
    for (field next; message.count > 0;)
        if (!take_field(&message, &next) || next.wire != WIRE_BYTES || next.number > 2 ||
            (next.number == 2 && !decode_attribute(next.content, decoded)))
            return false;
    return true;
}

/* ---- From nodes to operations ---- */

/* Returns what the node lacks to be simulated, or NULL. */
static const char *describe_call(chakra_file *file, const node *given, nv_trace_operation *operation,
                                 double *size_bytes)
{
    const double *numbers = given->numbers;
    *size_bytes = numbers[COMM_SIZE] * file->size_unit_bytes;
    if (given->type == NODE_COLLECTIVE) {
        if (!(numbers[COMM_TYPE] >= 0 && numbers[COMM_TYPE] < (int)NV_COUNT(collective_names)))
            return "a known comm_type";
        const char *name = collective_names[(int)numbers[COMM_TYPE]];
        char *group = nv_format("%.*s", (int)given->group.count, given->group.bytes);
        operation->kind = NV_TRACE_COLLECTIVE;
        operation->collective = nv_reader_collective(name);
        operation->group = nv_reader_group(file->reader, group, &(nv_indices){0});
        *size_bytes = strcmp(name, "barrier") == 0 ? BARRIER_BYTES : *size_bytes;
        free(group);
    } else {
        double peer = numbers[given->type == NODE_SEND ? COMM_DESTINATION : COMM_SOURCE];
        if (!(peer >= 0 && peer < NV_MAX_GPUS))
            return given->type == NODE_SEND ? "a rank in comm_dst" : "a rank in comm_src";
        operation->kind = given->type == NODE_SEND ? NV_TRACE_SEND : NV_TRACE_RECEIVE;
        operation->group = (uint32_t)peer;
        operation->tag = fabs(numbers[COMM_TAG]) < 0x1p63 ? (uint32_t)(int64_t)numbers[COMM_TAG] : 0;
    }
    return isnan(*size_bytes) ? "a comm_size" : NULL;
}

/* Compute runs one node at a time, even where no thread is named. */
static bool choose_stream(chakra_file *file, const node *given, nv_trace_operation *operation,
                          nv_error *error)
{
    bool on_host = given->numbers[IS_CPU_OP] > 0, has_thread = fabs(given->numbers[THREAD]) < 0x1p63;
    file->is_recorded |= has_thread;
    if (!has_thread && given->type != NODE_COMPUTE)
        return true;
    uint32_t thread = has_thread ? (uint32_t)(int64_t)given->numbers[THREAD] : NV_NONE;
    const char *label = on_host ? "host" : has_thread ? "stream" : "compute";
    operation->stream =
        nv_reader_stream(file->reader, (uint64_t)on_host << 32 | thread, label, thread, error);
    return operation->stream != NV_NONE;
}

static bool add_node(chakra_file *file, const node *given, nv_error *error)
{
    nv_trace_reader *reader = file->reader;
    nv_trace_operation operation = {
        .kind = NV_TRACE_HOST,
        .stream = NV_NONE,
        .tag = NV_NONE,
        .name = nv_reader_name(reader, (const char *)given->name.bytes, given->name.count)};
    if (!nv_reader_time((double)given->duration_us, &operation.duration_ps, error) ||
        !choose_stream(file, given, &operation, error))
        return false;
    const char *oddity = NULL, *lacks = NULL;
    bool on_host = given->numbers[IS_CPU_OP] > 0;
    double size_bytes = 0;
    if (given->type < NODE_METADATA || given->type > NODE_COLLECTIVE) {
        lacks = "a known type";
    } else if (given->type == NODE_LOAD || given->type == NODE_STORE) {
        oddity = "loads and stores of remote memory are not simulated, and take their recorded time, if any";
    } else if (given->type == NODE_COMPUTE && !on_host) {
        operation.kind = NV_TRACE_COMPUTE;
        operation.flops =
            given->duration_us == 0 && given->numbers[NUM_OPS] > 0 ? given->numbers[NUM_OPS] : 0;
    } else if (given->type >= NODE_SEND && !on_host) {
        lacks = describe_call(file, given, &operation, &size_bytes);
        if (!lacks && !nv_reader_size(size_bytes, &operation.size_bytes, error))
            return false;
    }
    if (lacks && given->duration_us == 0)
        return nv_fail(error, NV_BAD_INPUT, "it lacks %s, and has no recorded time to keep", lacks);
    if (lacks) {
        operation.kind = NV_TRACE_OPAQUE;
        oddity = "nodes of an unknown kind, size or peer keep their recorded time";
    }
    uint32_t index = reader->trace->operations.count;
    if (nv_map_get(&file->operations, given->id) != NV_NONE)
        return nv_fail(error, NV_BAD_INPUT, "an earlier node has the same id");
    nv_map_put(&file->operations, given->id, index);
    if (!nv_reader_add(reader, operation, error))
        return false;
    if (oddity)
        nv_reader_note(reader, index, oddity);
    return true;
}

/* In a recorded trace, control dependencies are the call stack, not an order. Each is kept as NV_NONE. */
static bool resolve_references(chakra_file *file, nv_error *error)
{
    nv_job_trace *trace = file->reader->trace;
    const reference *next = file->references.items;
    if (!next)
        return true;
    for (uint32_t i = nv_reader_file(file->reader)->first_operation; i < trace->operations.count; i++) {
        const nv_trace_operation *operation = &trace->operations.items[i];
        for (uint32_t k = 0; k < operation->dependency_count; k++, next++) {
            if (next->is_control && file->is_recorded)
                continue;
            uint32_t found = nv_map_get(&file->operations, next->id);
            trace->dependencies.items[operation->first_dependency + k] = found;
            if (found == NV_NONE)
                return nv_fail(error, NV_BAD_INPUT,
                               "node '%s' depends on node %" PRIu64 ", which is not in the file",
                               trace->names.items[operation->name], next->id);
        }
    }
    return true;
}

static void use_header(chakra_file *file, const node *header)
{
    if (!equals(header->schema, "symbolic_tensor_network"))
        return;
    uint32_t given_bytes = file->reader->options.element_bytes;
    file->size_unit_bytes = given_bytes > 0 ? given_bytes : DEFAULT_ELEMENT_BYTES;
    file->reader->counts_elements = true;
    if (given_bytes == 0)
        nv_strings_format_once(
            &file->reader->trace->warnings,
            "the trace's generator counts sizes in elements, which are taken to be of %d bytes; "
            "--element-bytes changes that",
            DEFAULT_ELEMENT_BYTES);
}

static bool read_messages(chakra_file *file, nv_byte_stream *stream, nv_error *error)
{
    for (bool first = true; nv_stream_fill(stream, LONGEST_VARINT_BYTES, error); first = false) {
        if (stream->count == 0)
            return resolve_references(file, error) || nv_fail_in(error, "%s", stream->path);
        span rest = {stream->next, stream->count};
        uint64_t length = 0, offset = stream->offset;
        if (!take_varint(&rest, &length) || length > NV_MAX_RECORD_BYTES)
            return nv_fail(error, NV_BAD_INPUT,
                           "%s: byte %" PRIu64 ": a node is damaged, or over the limit of %d MiB",
                           stream->path, offset, NV_MAX_TRACE_RECORD_MIB);
        nv_stream_take(stream, stream->count - rest.count);
        if (!nv_stream_fill(stream, length, error))
            return false;
        span message = {stream->next, length};
        node decoded = {0};
        if (stream->count < length)
            return nv_fail(error, NV_BAD_INPUT, "%s: byte %" PRIu64 ": the file is cut short inside a node",
                           stream->path, offset);
        bool is_header = first && decode_header(message, &decoded);
        if (first && !is_header)
            nv_strings_add_once(&file->reader->trace->warnings,
                                "the trace has no header, as those of early Chakra converters; its times are "
                                "read as microseconds, but some of those wrote nanoseconds");
        if (is_header)
            use_header(file, &decoded);
        else if (!decode_node(file, message, &decoded))
            return nv_fail(error, NV_BAD_INPUT, "%s: byte %" PRIu64 ": this is not a Chakra node",
                           stream->path, offset);
        else if (!add_node(file, &decoded, error))
            return nv_fail_in(error, "%s: node %" PRIu64 " '%.*s'", stream->path, decoded.id,
                              (int)NV_MIN(decoded.name.count, 60), decoded.name.bytes);
        nv_stream_take(stream, length);
    }
    return false;
}

/* The last number that stands alone in the file's name, as in NAME.RANK.et.gz; or NV_NONE. */
static uint32_t rank_in_name(const char *path)
{
    char *name = nv_strdup(strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
    nv_line_words words = {0};
    nv_split_words(name, "._-", &words);
    uint64_t rank = NV_NONE, number = 0;
    for (uint32_t i = 0; i < words.count; i++)
        if (nv_word_count(nv_after(words.items[i], "rank") ? nv_after(words.items[i], "rank")
                                                           : words.items[i],
                          &number) &&
            number < NV_MAX_GPUS)
            rank = number;
    free((void *)words.items);
    free(name);
    return (uint32_t)rank;
}

bool nv_read_chakra(nv_trace_reader *reader, nv_byte_stream *stream, nv_error *error)
{
    if (!nv_reader_begin_file(reader, NV_TRACE_CHAKRA, stream->path, error))
        return nv_fail_in(error, "%s", stream->path);
    nv_reader_file(reader)->rank = rank_in_name(stream->path);
    chakra_file file = {.reader = reader, .size_unit_bytes = 1};
    bool ok =
        read_messages(&file, stream, error) &&
        (file.operations.count > 0 || nv_fail(error, NV_BAD_INPUT, "%s: it has no nodes", stream->path));
    nv_map_free(&file.operations);
    free(file.references.items);
    return ok;
}
