#include "report/escape.h"
#include "report/table.h"
#include "support/suite.h"

static void expect(void (*add)(nv_text *, const char *), const char *text, const char *expected)
{
    nv_text out = {0};
    add(&out, text);
    ck_assert_str_eq(nv_text_get(&out), expected);
    nv_text_free(&out);
}

static void expect_written(void (*write)(nv_text *, const cJSON *), const char *json, const char *expected)
{
    cJSON *value = cJSON_Parse(json);
    nv_text out = {0};
    write(&out, value);
    ck_assert_str_eq(nv_text_get(&out), expected);
    nv_text_free(&out);
    cJSON_Delete(value);
}

START_TEST(markup_stays_text)
{
    expect(nv_add_markup, "<b a=\"x\" c='y'>&", "&lt;b a=&#34;x&#34; c=&#39;y&#39;&gt;&amp;");
    expect(nv_add_markup, "a\x01z \xc3\xa9", "a\xef\xbf\xbdz \xc3\xa9");
    expect(nv_add_json_string, "</script>\"\\\n", "\"\\u003c/script>\\\"\\\\\\n\"");
    expect(nv_add_printable, "\x1b[2J\n\xc2\x9b", "\\x1b[2J\\x0a\\x9b");
}
END_TEST

START_TEST(broken_utf8_is_replaced)
{
    expect(nv_add_markup, "\xf0\x9f\x98\x80", "\xf0\x9f\x98\x80");
    expect(nv_add_markup, "x\xe2\x82", "x\xef\xbf\xbd\xef\xbf\xbd");               /* cut short */
    expect(nv_add_markup, "\xc0\xbc", "\xef\xbf\xbd\xef\xbf\xbd");                 /* an overlong '<' */
    expect(nv_add_markup, "\xed\xa0\x80", "\xef\xbf\xbd\xef\xbf\xbd\xef\xbf\xbd"); /* a surrogate */
}
END_TEST

START_TEST(csv_fields_are_never_formulas)
{
    expect(nv_add_csv_field, "=1+1", "'=1+1");
    expect(nv_add_csv_field, " @SUM(A1,A2)", "\"' @SUM(A1,A2)\"");
    expect(nv_add_csv_field, "-2+3", "'-2+3");
    expect(nv_add_csv_field, "-2.5e-3", "-2.5e-3");
    expect(nv_add_csv_field, "say \"hi\"", "\"say \"\"hi\"\"\"");
}
END_TEST

START_TEST(csv_is_flat_and_has_every_column)
{
    expect_written(nv_write_csv,
                   "[{\"a\": 1, \"counters\": {\"hops\": 2}, \"busy\": {\"pcie\": 0.5}, \"links\": [{}]},"
                   " {\"a\": null, \"gpus\": [0, 1], \"ok\": true}]",
                   "a,hops,busy_pcie,gpus,ok\n1,2,0.5,,\n,,,\"0;1\",true\n");
}
END_TEST

START_TEST(json_numbers_are_short_and_exact)
{
    expect_written(
        nv_write_json, "{\"n\": [0.1, 1e-12, 9007199254740991, 1e15, -0.0, 1e999], \"e\": {}}",
        "{\n  \"n\": [0.1, 1e-12, 9007199254740991, 1000000000000000, 0, null],\n  \"e\": {}\n}\n");
}
END_TEST

START_TEST(tables_align_by_characters)
{
    static const nv_column columns[] = {{"name", "name", 0}, {"gbs", "GB/s", 1}, {"note", "note", 0}, {0}};
    cJSON *rows = cJSON_Parse("[{\"name\": \"\xc3\xa9t\xc3\xa9\", \"gbs\": 1234.56, \"note\": \"\"},"
                              " {\"name\": \"winter\", \"note\": \"x\"}]");
    nv_text out = {0};
    nv_write_table(&out, rows, columns);
    ck_assert_str_eq(out.chars, "name      GB/s  note\n"
                                "\xc3\xa9t\xc3\xa9     1234.6\n"
                                "winter       -  x\n");
    nv_text_free(&out);
    cJSON_Delete(rows);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, markup_stays_text);
    tcase_add_test(tests, broken_utf8_is_replaced);
    tcase_add_test(tests, csv_fields_are_never_formulas);
    tcase_add_test(tests, csv_is_flat_and_has_every_column);
    tcase_add_test(tests, json_numbers_are_short_and_exact);
    tcase_add_test(tests, tables_align_by_characters);
}
