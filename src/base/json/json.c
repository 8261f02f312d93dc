/* Documents: parsing, walking and writing. The typed getters are in get.c. */
#include "base/json/json.h"

#include "base/json/scan.h"
#include "base/text/file.h"

#include <string.h>

typedef struct {
    nv_json root; /* first, so that a root leads to its document */
    nv_json *values;
    char *name;
    nv_text strings;
} document;

typedef struct {
    document *document;
    const char *source;
    const nv_json_mark *mark;
    nv_json *unused;
} builder;

/* The pool is sized beforehand, so what it hands out never moves. */
static const char *keep(builder *build, const char *string, size_t length)
{
    nv_text *pool = &build->document->strings;
    char *kept = pool->chars + pool->length;
    memcpy(kept, string, length);
    kept[length] = '\0';
    pool->length += length + 1;
    return kept;
}

/* Moves a parsed value into the document, where siblings are adjacent and each node has its place. */
static void place_value(builder *build, const cJSON *from, nv_json *value)
{
    const char *written = build->source + build->mark->offset;
    value->line = build->mark++->line;
    value->key = from->string ? keep(build, from->string, strlen(from->string)) : NULL;
    value->text = "";
    if (cJSON_IsString(from)) {
        value->type = NV_JSON_STRING;
        value->text = keep(build, from->valuestring, strlen(from->valuestring));
    } else if (cJSON_IsNumber(from)) {
        value->type = NV_JSON_NUMBER;
        value->text = keep(build, written, strspn(written, "0123456789+-.eE"));
        value->number = from->valuedouble;
    } else if (cJSON_IsBool(from)) {
        value->type = NV_JSON_FLAG;
        value->text = cJSON_IsTrue(from) ? "true" : "false";
        value->number = cJSON_IsTrue(from);
    } else if (cJSON_IsNull(from)) {
        value->text = "null";
    } else {
        value->type = cJSON_IsArray(from) ? NV_JSON_ARRAY : NV_JSON_OBJECT;
        value->count = (uint32_t)cJSON_GetArraySize(from);
        nv_json *item = build->unused;
        value->items = item;
        value->node.child = from->child ? &item->node : NULL;
        build->unused += value->count;
        for (const cJSON *child = from->child; child; child = child->next, item++) {
            item->parent = value;
            item->node.next = child->next ? &item[1].node : NULL;
            place_value(build, child, item);
        }
    }
    value->node.type = from->type;
    value->node.string = (char *)value->key;
    value->node.valuestring = cJSON_IsString(from) ? (char *)value->text : NULL;
    value->node.valuedouble = from->valuedouble;
    value->node.valueint = from->valueint;
}

static int compare_members(const void *a, const void *b, void *members)
{
    uint32_t left = *(const uint32_t *)a;
    uint32_t right = *(const uint32_t *)b;
    int order = strcmp(((const nv_json *)members)[left].key, ((const nv_json *)members)[right].key);
    return order != 0 ? order : NV_COMPARE(left, right);
}

static bool check_duplicates(const nv_json *value, nv_error *error)
{
    bool unique = true;
    if (value->type == NV_JSON_OBJECT && value->count > 1) {
        uint32_t *order = NV_NEW(uint32_t, value->count);
        for (uint32_t i = 0; i < value->count; i++)
            order[i] = i;
        qsort_r(order, value->count, sizeof *order, compare_members, (void *)value->items);
        for (uint32_t i = 1; unique && i < value->count; i++) {
            const nv_json *first = &value->items[order[i - 1]];
            const nv_json *second = &value->items[order[i]];
            if (strcmp(first->key, second->key) == 0)
                unique =
                    nv_json_fail(second, error, "duplicate key '%.80s', first given on line %u; keep one",
                                 first->key, first->line);
        }
        free(order);
    }
    for (uint32_t i = 0; unique && i < value->count; i++)
        unique = check_duplicates(&value->items[i], error);
    return unique;
}

static nv_json *build_document(const char *text, const char *name, const nv_json_marks *marks,
                               nv_error *error)
{
    const char *end = text;
    cJSON *tree = cJSON_ParseWithOpts(text, &end, true);
    if (!tree) { /* after the scan, only this is left for cJSON to find */
        uint32_t line = 1;
        for (const char *at = text; at < end; at++)
            line += *at == '\n';
        nv_fail(error, NV_BAD_INPUT, "%s:%u: a string has half of a \\u surrogate pair; remove it", name,
                line);
        return NULL;
    }
    document *made = NV_NEW(document, 1);
    made->name = nv_strdup(name);
    made->values = NV_NEW(nv_json, marks->count);
    made->strings.chars = NV_NEW(char, strlen(text) + 1);
    place_value(&(builder){made, text, marks->items, made->values}, tree, &made->root);
    cJSON_Delete(tree);
    if (check_duplicates(&made->root, error))
        return &made->root;
    nv_json_free(&made->root);
    return NULL;
}

/* Takes over `text`, which may be NULL after a failure. */
static nv_json *parse_decoded(char *text, const char *name, nv_error *error)
{
    nv_json_marks marks = {0};
    nv_json *root = NULL;
    if (text && nv_json_scan(text, name, &marks, error))
        root = build_document(text, name, &marks, error);
    free(marks.items);
    free(text);
    return root;
}

nv_json *nv_json_parse(const char *text, const char *name, nv_error *error)
{
    return parse_decoded(nv_decode_text(text, strlen(text), name, error), name, error);
}

nv_json *nv_json_read(const char *path, nv_error *error)
{
    return parse_decoded(nv_read_text(path, error), nv_file_name(path), error);
}

void nv_json_free(nv_json *root)
{
    document *owner = (document *)root;
    if (!owner)
        return;
    free(owner->values);
    free(owner->name);
    nv_text_free(&owner->strings);
    free(owner);
}

const nv_json *nv_json_get(const nv_json *object, const char *key)
{
    bool is_object = object && object->type == NV_JSON_OBJECT;
    return is_object ? (const nv_json *)cJSON_GetObjectItemCaseSensitive(&object->node, key) : NULL;
}

const char *nv_json_file(const nv_json *value)
{
    while (value->parent)
        value = value->parent;
    return ((const document *)value)->name;
}

void nv_json_place(const nv_json *value, nv_text *place)
{
    const nv_json *chain[NV_MAX_JSON_DEPTH + 1];
    uint32_t depth = 0;
    for (const nv_json *step = value; step->parent; step = step->parent)
        chain[depth++] = step;
    nv_text_add(place, "%s:%u%s", nv_json_file(value), value->line, depth > 0 ? ": " : "");
    while (depth-- > 0) {
        const nv_json *step = chain[depth];
        if (step->key)
            nv_text_add(place, "%s%.60s", step->parent->parent ? "." : "", step->key);
        else
            nv_text_add(place, "[%td]", step - step->parent->items);
    }
}

bool nv_json_fail_in(const nv_json *value, nv_error *error)
{
    nv_text place = {0};
    nv_json_place(value, &place);
    nv_fail_in(error, "%s", place.chars);
    nv_text_free(&place);
    return false;
}

void nv_json_add_string(nv_text *text, const char *string)
{
    cJSON *value = cJSON_CreateStringReference(string);
    char *printed = cJSON_PrintUnformatted(value);
    if (!printed)
        nv_out_of_memory();
    nv_text_add_bytes(text, printed, strlen(printed));
    cJSON_free(printed);
    cJSON_Delete(value);
}

void nv_json_add_value(nv_text *text, const nv_json *value)
{
    if (value->type == NV_JSON_STRING) {
        nv_json_add_string(text, value->text);
        return;
    }
    if (value->type != NV_JSON_ARRAY && value->type != NV_JSON_OBJECT) {
        nv_text_add(text, "%s", value->text);
        return;
    }
    nv_text_add(text, value->type == NV_JSON_ARRAY ? "[" : "{");
    for (uint32_t i = 0; i < value->count; i++) {
        if (i > 0)
            nv_text_add(text, ", ");
        if (value->items[i].key) {
            nv_json_add_string(text, value->items[i].key);
            nv_text_add(text, ": ");
        }
        nv_json_add_value(text, &value->items[i]);
    }
    nv_text_add(text, value->type == NV_JSON_ARRAY ? "]" : "}");
}
