#include "base/json/json.h"
#include "base/text/file.h"
#include "support/suite.h"

#include <string.h>

static nv_error error;

static const struct {
    const char *text, *message;
} refusals[] = {
    {"", "f: the file is empty"},
    {"{\"a\": 1,\n \"a\": 2}", "f:2: a: duplicate key 'a', first given on line 1"},
    {"{\"a\": 1,\n}", "f:1: a trailing comma"},
    {"[1,\n2,\n]", "f:2: a trailing comma"},
    {"{\n// why\n}", "f:2: JSON has no comments"},
    {"{}\nmore", "f:2: not JSON: expected nothing after"},
    {"{\"a\": 1e999}", "f:1: a number is too large"},
    {"{\"a\": 1,5}", "f:1: a number has a decimal comma"},
    {"{\"a\": 10us}", "f:1: a number with a unit must be in double quotes"},
    {"{\"a\": 01}", "f:1: not JSON: expected a number"},
    {"{\"a\": NaN}", "f:1: NaN and Infinity"},
    {"{\"a\": gpu}", "f:1: not JSON: expected a value"},
    {"{'a': 1}", "f:1: single quotes"},
    {"{“a”: 1}", "f:1: curly quotes"},
    {"{\"a\": \"c:\\dir\"}", "f:1: a string has a backslash"},
    {"{\"a\": \"x\\u0000y\"}", "f:1: a string holds \\u0000"},
    {"\n\"\\ud800\"", "f:2: a string has half"},
    {"{\"a\": 1\n\"b\": 2}", "f:2: not JSON: expected a comma"},
    {"{\"a\": [1", "f:1: the file ends"},
};

START_TEST(what_is_not_json_is_refused_with_cause_and_line)
{
    ck_assert_ptr_null(nv_json_parse(refusals[_i].text, "f", &error));
    ck_assert_msg(strstr(error.message, refusals[_i].message) == error.message, "%s", error.message);
}
END_TEST

START_TEST(values_know_their_place)
{
    nv_json *root = nv_json_parse(
        "{\"list\": [true,\r\n {\"size\": \"8K\",\r\n \"time\": 5}],\r\n\"seed\": 9007199254740993}", "f",
        &error);
    const nv_json *inner = &nv_json_get(root, "list")->items[1];
    uint64_t number = 7;
    ck_assert(nv_json_size(nv_json_get(inner, "Size"), &number, &error) && number == 7);
    ck_assert(nv_json_size(nv_json_get(inner, "size"), &number, &error) && number == 8192);
    ck_assert(nv_json_count64(nv_json_get(root, "seed"), 0, UINT64_MAX, &number, &error));
    ck_assert_uint_eq(number, 9007199254740993);
    ck_assert(!nv_json_time(nv_json_get(inner, "time"), &(int64_t){0}, &error));
    ck_assert_ptr_eq(strstr(error.message, "f:3: list[1].time: '5' needs a unit"), error.message);
    ck_assert(!nv_json_check_keys(inner, (const char *const[]){"size", "times", NULL}, &error));
    ck_assert_str_eq(error.message, "f:3: list[1].time: unknown key 'time'; did you mean 'times'?");
    nv_text text = {0};
    nv_json_add_value(&text, nv_json_get(root, "list"));
    ck_assert_str_eq(text.chars, "[true, {\"size\": \"8K\", \"time\": 5}]");
    nv_text_free(&text);
    nv_json_free(root);
}
END_TEST

START_TEST(other_formats_and_newer_versions_are_named)
{
    nv_json *root = nv_json_parse("{\"format\": \"mine\", \"version\": 2}", "f", &error);
    ck_assert(nv_json_check_format(root, "mine", 2, &error));
    ck_assert(!nv_json_check_format(root, "mine", 1, &error) &&
              strstr(error.message, "version 2 of mine is newer"));
    ck_assert(!nv_json_check_format(root, "yours", 2, &error) && strstr(error.message, "a 'mine' file"));
    nv_json_free(root);
}
END_TEST

START_TEST(nesting_is_limited)
{
    for (size_t depth = NV_MAX_JSON_DEPTH; depth <= NV_MAX_JSON_DEPTH + 1; depth++) {
        char text[2 * NV_MAX_JSON_DEPTH + 3] = "";
        memset(text, '[', depth);
        memset(text + depth, ']', depth);
        nv_json *root = nv_json_parse(text, "f", &error);
        ck_assert((root != NULL) == (depth == NV_MAX_JSON_DEPTH));
        nv_json_free(root);
    }
    ck_assert_ptr_nonnull(strstr(error.message, "limit of 64 levels"));
}
END_TEST

#define BYTES(literal) literal, sizeof(literal) - 1

START_TEST(every_encoding_gives_the_same_text)
{
    static const struct {
        const char *bytes;
        size_t count;
    } files[] = {
        {BYTES("x\xc2\xb5\n")},
        {BYTES("\xef\xbb\xbfx\xc2\xb5\r\n")},
        {BYTES("x\xb5\r")},
        {BYTES("\xff\xfex\0\xb5\0\r\0\n\0")},
        {BYTES("x\0\xb5\0\n\0")},
        {BYTES("\xfe\xff\0x\0\xb5\0\n")},
        {BYTES("\xff\xfe\0\0x\0\0\0\xb5\0\0\0\n\0\0\0")},
    };
    for (size_t i = 0; i < NV_COUNT(files); i++) {
        char *text = nv_decode_text(files[i].bytes, files[i].count, "f", &error);
        ck_assert_pstr_eq(text, "xµ\n");
        free(text);
    }
    ck_assert(!nv_decode_text(BYTES("\xff\xfex\0y"), "f", &error) && strstr(error.message, "cut short"));
    ck_assert(!nv_decode_text(BYTES("text\n\0"), "f", &error) && strstr(error.message, "f:2: a zero byte"));
    ck_assert(!nv_read_text("/dev/zero", &error) && strstr(error.message, "limit of 32 MiB"));
    ck_assert(!nv_read_text("/", &error) && strstr(error.message, "folder"));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, what_is_not_json_is_refused_with_cause_and_line, 0, NV_COUNT(refusals));
    tcase_add_test(tests, values_know_their_place);
    tcase_add_test(tests, other_formats_and_newer_versions_are_named);
    tcase_add_test(tests, nesting_is_limited);
    tcase_add_test(tests, every_encoding_gives_the_same_text);
}
