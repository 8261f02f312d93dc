#include "report/chart/svg.h"
#include "report/page/page.h"
#include "study/run/report/states.h"
#include "support/suite.h"

#include <expat.h>
#include <float.h>
#include <string.h>

static const char hostile[] =
    "</text><script>alert('&')</script>\"\x01\xff and a tail of éééééééééééééééééééééééééé";

static uint32_t occurrences(const nv_text *text, const char *part)
{
    uint32_t count = 0;
    for (const char *at = strstr(text->chars, part); at; at = strstr(at + 1, part))
        count++;
    return count;
}

/* Frees `svg`. */
static void assert_sound(nv_text *svg)
{
    XML_Parser parser = XML_ParserCreate(NULL);
    ck_assert_msg(XML_Parse(parser, svg->chars, (int)svg->length, 1) == XML_STATUS_OK, "%s on line %lu",
                  XML_ErrorString(XML_GetErrorCode(parser)), XML_GetCurrentLineNumber(parser));
    XML_ParserFree(parser);
    ck_assert_uint_eq(occurrences(svg, "<script"), 0);
    for (const char *tag = strchr(svg->chars, '<'); tag; tag = strchr(tag + 1, '<')) {
        size_t length = strcspn(tag, ">");
        if (memmem(tag, length, "nan", 3) || memmem(tag, length, "inf", 3))
            ck_abort_msg("%.*s", (int)length, tag);
    }
    nv_text_free(svg);
}

static nv_ruler ruler_over(const nv_axis *axis, double low, double high, bool round_out)
{
    nv_ruler ruler = nv_ruler_start(axis);
    nv_ruler_include(&ruler, low);
    nv_ruler_include(&ruler, high);
    nv_ruler_finish(&ruler, 0, 400, round_out);
    return ruler;
}

START_TEST(a_linear_axis_runs_from_zero_to_a_round_number)
{
    nv_axis axis = {.scale = NV_SCALE_LINEAR};
    nv_ruler ruler = ruler_over(&axis, 120, 482, true);
    ck_assert_uint_eq(ruler.tick_count, 6);
    assert_near(ruler.ticks[5], 500, 1e-12);
    assert_near(nv_ruler_place(&ruler, 450), 360, 1e-12);
}

START_TEST(a_size_axis_marks_powers_of_two)
{
    nv_axis axis = {.scale = NV_SCALE_BYTES};
    nv_ruler ruler = ruler_over(&axis, 8, 0x1p33, false);
    assert_near(nv_ruler_place(&ruler, 0x1p18), 200, 1e-12);
    nv_text label = {0};
    nv_ruler_label(&ruler, ruler.ticks[ruler.tick_count - 1], NULL, &label);
    ck_assert_str_eq(label.chars, "1 GiB");
    nv_text_free(&label);
}

START_TEST(any_values_and_names_give_well_formed_charts)
{
    static const double values[] = {0, 1, -1, 1e-15, 1 + 1e-13, 1e99, DBL_MAX, DBL_MIN, NAN, INFINITY};
    for (size_t i = 0; i < NV_COUNT(values) * NV_COUNT(values); i++) {
        double a = values[i / NV_COUNT(values)];
        double b = values[i % NV_COUNT(values)];
        nv_axis axis = {hostile, hostile, (nv_scale)_i, NULL, 0};
        nv_series series = {hostile, (nv_point[]){{a, b, a, hostile, 1, a, b}, {b, a, 0, NULL, 0, b, a}}, 2,
                            NV_STROKE_SOLID, 0};
        nv_bar bars[] = {{hostile, a, hostile}, {"change", b, NULL}, {"end", a + b, NULL}};
        nv_text svg = {0};
        nv_draw_lines(&(nv_line_chart){hostile, axis, axis, &series, 1, &(nv_level){hostile, b}, 1}, &svg);
        assert_sound(&svg);
        if (_i > 0)
            continue;
        nv_draw_waterfall(&(nv_bar_chart){hostile, hostile, bars, 3}, &svg);
        assert_sound(&svg);
        nv_draw_timeline(
            &(nv_timeline_chart){hostile, hostile, b, &(nv_chart_span){hostile, hostile, a, b, hostile}, 1},
            &svg);
        assert_sound(&svg);
    }
}

START_TEST(charts_of_nothing_are_well_formed)
{
    nv_text svg = {0};
    nv_draw_lines(&(nv_line_chart){.title = "", .x.scale = NV_SCALE_BYTES}, &svg);
    assert_sound(&svg);
    nv_draw_bars(&(nv_bar_chart){.title = ""}, &svg);
    assert_sound(&svg);
    nv_draw_timeline(&(nv_timeline_chart){.title = ""}, &svg);
    assert_sound(&svg);
}

START_TEST(a_missing_value_leaves_a_gap)
{
    nv_point points[] = {{.x = 1, .y = 1}, {.x = 2, .y = NAN}, {.x = 3, .y = 3}};
    nv_series series = {.name = "s", .points = points, .count = 3};
    nv_text svg = {0};
    nv_draw_lines(&(nv_line_chart){.title = "", .series = &series, .series_count = 1}, &svg);
    ck_assert_uint_eq(occurrences(&svg, "class=\"point\""), 2);
    const char *last_series = strstr(strstr(svg.chars, "<g stroke=") + 1, "<g stroke=");
    ck_assert_ptr_null(strchr(last_series, 'L'));
    assert_sound(&svg);
}

static double label_x(double first_y)
{
    nv_point points[] = {{.x = 0, .y = first_y}, {.x = 1, .y = first_y}, {.x = 1.1}, {.x = 10}};
    nv_series series = {.points = points, .count = NV_COUNT(points)};
    nv_text svg = {0};
    nv_draw_lines(&(nv_line_chart){"", .series = &series, 1, &(nv_level){"ceiling", 100}, 1}, &svg);
    const char *element = strstr(svg.chars, ">ceiling<");
    ck_assert_ptr_nonnull(element);
    while (*element != '<')
        element--;
    double x = strtod(element + strlen("<text x=\""), NULL);
    nv_text_free(&svg);
    return x;
}

START_TEST(a_levels_label_moves_clear_of_the_points)
{
    /* The plot spans x = 74 to 534, so the points that lie just above the level end at 120. */
    ck_assert_double_lt(label_x(50), 120);
    ck_assert_double_gt(label_x(104), 120);
}

START_TEST(a_timeline_says_what_it_left_out)
{
    nv_strings tracks = {0};
    nv_chart_span spans[50];
    for (uint32_t i = 0; i < NV_COUNT(spans); i++) {
        NV_PUSH(tracks, nv_format("link%u", i));
        spans[i] = (nv_chart_span){tracks.items[i], "down", 0, 1, NULL};
    }
    nv_text svg = {0};
    nv_draw_timeline(&(nv_timeline_chart){"", "s", 1, spans, NV_COUNT(spans)}, &svg);
    ck_assert_uint_eq(occurrences(&svg, "10 of 50 events left out"), 1);
    assert_sound(&svg);
    nv_strings_free(&tracks);
}

START_TEST(a_tables_numbers_share_their_decimals)
{
    cJSON *rows = cJSON_Parse("[{\"a\": 1, \"<b>\": \"<i>\", \"c\": []}, {\"a\": 2.25}, {\"a\": 1e-12}]");
    nv_text html = {0};
    nv_page_table(&html, rows, NULL);
    ck_assert_uint_eq(
        occurrences(&html, ">1.00<") + occurrences(&html, ">2.25<") + occurrences(&html, ">1e-12<"), 3);
    ck_assert_uint_eq(occurrences(&html, "</th>"), 2);
    ck_assert_uint_eq(occurrences(&html, "<b>") + occurrences(&html, "<i>"), 0);
    nv_text_free(&html);
    cJSON_Delete(rows);
}

START_TEST(a_state_lasts_until_its_elements_next)
{
    nv_log_entry log[] = {{.at_ps = -5, .element = "a", .what = "recovering"},
                          {.at_ps = 10, .element = "b", .what = "down"},
                          {.at_ps = 20, .element = "a", .what = "alarm"},
                          {.at_ps = 30, .element = "a", .what = "active"}};
    static const nv_stretch expected[] = {{0, 30}, {10, 100}, {20, 20}, {30, 30}};
    nv_stretch *stretches = nv_log_stretches(&(nv_row){.time_ps = 100, .log = {log, NV_COUNT(log), 0}});
    ck_assert_mem_eq(stretches, expected, sizeof expected);
    free(stretches);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_linear_axis_runs_from_zero_to_a_round_number);
    tcase_add_test(tests, a_size_axis_marks_powers_of_two);
    tcase_add_loop_test(tests, any_values_and_names_give_well_formed_charts, NV_SCALE_LINEAR,
                        NV_SCALE_BYTES + 1);
    tcase_add_test(tests, charts_of_nothing_are_well_formed);
    tcase_add_test(tests, a_missing_value_leaves_a_gap);
    tcase_add_test(tests, a_levels_label_moves_clear_of_the_points);
    tcase_add_test(tests, a_timeline_says_what_it_left_out);
    tcase_add_test(tests, a_tables_numbers_share_their_decimals);
    tcase_add_test(tests, a_state_lasts_until_its_elements_next);
}
