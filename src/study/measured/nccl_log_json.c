/* Prints the arguments, variables, devices and rows of nccl-tests' JSON as the lines of a log. */
#include "study/measured/nccl_log_json.h"

#include "base/json/json.h"
#include "base/text/lines.h"
#include "hardware/nccl_env.h"

#include <ctype.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define ROWS_KEY "\"results\""
#define FENCE "```"

typedef struct {
    nv_text *text;
    nv_indices *lines;
    size_t line_start;
} printer;

static bool opens_object(const char *text)
{
    text += strspn(text, BLANKS);
    return *text == '{' && text[1 + strspn(text + 1, BLANKS)] == '"';
}

bool nv_nccl_isolate_json(char *text)
{
    if (strstr(text, "(elements)"))
        return false;
    if (opens_object(text))
        return true;
    for (char *fence = text; (fence = strstr(fence, FENCE)) != NULL;) {
        fence += strcspn(fence, "\n");
        char *end = strstr(fence, FENCE);
        if (!end || !opens_object(fence) || !memmem(fence, (size_t)(end - fence), ROWS_KEY, strlen(ROWS_KEY)))
            continue;
        /* A second one would be lost in silence, so it is left in, for the parser to refuse. */
        if (!strstr(end, ROWS_KEY))
            *end = '\0';
        for (; text < fence; text++)
            *text = *text == '\n' ? '\n' : ' ';
        return true;
    }
    return false;
}

/* A string may hold a line break, which must not start another line. */
static void end_line(printer *out, const nv_json *source)
{
    for (size_t i = out->line_start; i < out->text->length; i++)
        if (iscntrl((unsigned char)out->text->chars[i]))
            out->text->chars[i] = ' ';
    nv_text_add(out->text, "\n");
    out->line_start = out->text->length;
    NV_PUSH(*out->lines, source->line);
}

/* A member as it was written, or what nccl-tests prints for a missing value. */
static const char *text_of(const nv_json *object, const char *key)
{
    const nv_json *value = nv_json_get(object, key);
    return value && value->type != NV_JSON_NULL ? value->text : "N/A";
}

static void print_command(printer *out, const nv_json *root)
{
    NV_JSON_EACH (variable, nv_json_get(root, "env")) {
        const char *value = strchr(variable->text, '=');
        if (value && nv_env_is_variable(variable->text))
            nv_text_add(out->text, "%.*s=\"%s\"", (int)(value - variable->text), variable->text, value + 1);
        else if (nv_after(variable->text, "CUDA_VISIBLE_DEVICES="))
            nv_text_add(out->text, "%s", variable->text);
        end_line(out, variable);
    }
    NV_JSON_EACH (argument, nv_json_get(root, "args")) {
        nv_text_add(out->text, "%s ", argument->text);
    }
    nv_text_add(out->text, "# nccl-library=%s", text_of(root, "nccl_version"));
    end_line(out, root);
}

static void print_devices(printer *out, const nv_json *config)
{
    nv_text_add(out->text, "# nGpus %s graph: %s", text_of(config, "ngpus"), text_of(config, "graph"));
    end_line(out, config);
    NV_JSON_EACH (device, nv_json_get(config, "devices")) {
        nv_text_add(out->text, "# Rank %s Group %s on %s device %s [] %s", text_of(device, "rank"),
                    text_of(device, "group"), text_of(device, "hostname"), text_of(device, "device"),
                    text_of(device, "device_info"));
        end_line(out, device);
    }
}

static void print_row(printer *out, const nv_json *row)
{
    static const char *const halves[] = {"out_of_place", "in_place"};
    nv_text_add(out->text, "%s %s %s %s %s", text_of(row, "size"), text_of(row, "count"),
                text_of(row, "type"), text_of(row, "redop"), text_of(row, "root"));
    for (size_t i = 0; i < NV_COUNT(halves); i++) {
        const nv_json *half = nv_json_get(row, halves[i]);
        const char *wrong = text_of(half, "nwrong");
        nv_text_add(out->text, " %s %s %s %.*s", text_of(half, "time"), text_of(half, "alg_bw"),
                    text_of(half, "bus_bw"), (int)strcspn(wrong, "."), wrong);
    }
    end_line(out, row);
}

bool nv_nccl_json_to_text(const char *json, const char *name, nv_text *text, nv_indices *lines,
                          nv_error *error)
{
    nv_json *root = nv_json_parse(json, name, error);
    const nv_json *rows = nv_json_get(root, "results"), *config = nv_json_get(root, "config");
    bool ok = root && ((rows && config && !nv_json_get(root, "format")) ||
                       nv_json_fail(root, error,
                                    "this is not the JSON that nccl-tests writes with -J; give that, or the "
                                    "table that a test prints"));
    if (ok) {
        printer out = {text, lines, text->length};
        print_command(&out, root);
        print_devices(&out, config);
        NV_JSON_EACH (row, rows) {
            print_row(&out, row);
        }
        NV_JSON_EACH (message, nv_json_get(root, "errors")) {
            nv_text_add(text, "# NCCL WARN %s", message->text);
            end_line(&out, message);
        }
        const nv_json *bounds = nv_json_get(root, "out_of_bounds");
        bool wrong = strtod(text_of(bounds, "count"), NULL) > 0;
        nv_text_add(text, "# Out of bounds values : %s", wrong ? "FAILED" : "OK");
        end_line(&out, bounds ? bounds : root);
    }
    nv_json_free(root);
    return ok;
}
