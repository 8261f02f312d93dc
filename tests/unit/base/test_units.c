#include "base/clock.h"
#include "base/random.h"
#include "base/text/suggest.h"
#include "base/units.h"
#include "support/suite.h"

#include <string.h>

static nv_error error;

#define assert_refused(parsed, cause)                                                                        \
    do {                                                                                                     \
        ck_assert(!(parsed));                                                                                \
        ck_assert_int_eq(error.status, NV_BAD_INPUT);                                                        \
        ck_assert_msg(strstr(error.message, cause), "%s", error.message);                                    \
    } while (0)

START_TEST(sizes_are_binary_in_every_spelling)
{
    static const char *const spellings[] = {"1572864",       "1536K",           "1536 kB", "1.5M",
                                            "1.5m",          "1.5 MB",          "1.5mb",   "1.5MiB",
                                            " 1.5\u00a0Mi ", "1.572864e6 bytes"};
    uint64_t size_bytes = 0;
    for (size_t i = 0; i < NV_COUNT(spellings); i++) {
        ck_assert_msg(nv_parse_size(spellings[i], &size_bytes, &error), "%s", error.message);
        ck_assert_uint_eq(size_bytes, 1572864);
    }
    ck_assert(nv_parse_size("80G", &size_bytes, &error));
    ck_assert_uint_eq(size_bytes, UINT64_C(80) << 30);
    assert_refused(nv_parse_size("1Gb", &size_bytes, &error), "ambiguous");
    assert_refused(nv_parse_size("1,5G", &size_bytes, &error), "comma");
    assert_refused(nv_parse_size("-1", &size_bytes, &error), "negative");
    assert_refused(nv_parse_size("1.5", &size_bytes, &error), "whole");
    assert_refused(nv_parse_size("1e30", &size_bytes, &error), "too large");
    assert_refused(nv_parse_size("0x10", &size_bytes, &error), "not a size");
    assert_refused(nv_parse_size("", &size_bytes, &error), "not a size");
}
END_TEST

START_TEST(times_need_a_unit)
{
    static const char *const spellings[] = {"1500us", "1500 µs",  "1500μs",    "1.5ms",
                                            "1.5 MS", "0.0015 s", "1ms 500us", "1.5e6 nanoseconds"};
    int64_t time_ps = 0;
    for (size_t i = 0; i < NV_COUNT(spellings); i++) {
        ck_assert_msg(nv_parse_time(spellings[i], &time_ps, &error), "%s", error.message);
        ck_assert_int_eq(time_ps, 1500 * NV_US);
    }
    double time_s = 0;
    ck_assert(nv_parse_long_time("1h30m", &time_s, &error) && time_s == 5400);
    ck_assert(nv_parse_long_time("3030000h", &time_s, &error) && time_s == 3030000 * 3600.0);
    ck_assert(nv_parse_long_time("2000 days", &time_s, &error));
    assert_near(time_s, 2000 * 86400.0, 1e-15);
    ck_assert(nv_parse_time("0", &time_ps, &error) && time_ps == 0);
    assert_refused(nv_parse_time("5", &time_ps, &error), "needs a unit");
    assert_refused(nv_parse_time("5 GB", &time_ps, &error), "not a time");
    assert_refused(nv_parse_time("1h30", &time_ps, &error), "not a time");
    assert_refused(nv_parse_time("27d", &time_ps, &error), "too long");
}
END_TEST

START_TEST(rates_tell_bits_from_bytes)
{
    static const char *const spellings[] = {"25",      "25GB/s",  "25 GBps",    "25 GByte/s", "200 Gb/s",
                                            "200Gbps", "200gbps", "200 Gbit/s", "0.2 Tb/s",   "25000 MB/s"};
    double rate = 0;
    for (size_t i = 0; i < NV_COUNT(spellings); i++) {
        ck_assert_msg(nv_parse_gbs(spellings[i], &rate, &error), "%s", error.message);
        assert_near(rate, 25, 1e-12);
    }
    ck_assert(nv_parse_gbps("25 GB/s", &rate, &error) && rate == 200);
    assert_refused(nv_parse_gbs("25 gb/s", &rate, &error), "ambiguous");
    assert_refused(nv_parse_gbs("25 GBPS", &rate, &error), "ambiguous");
    assert_refused(nv_parse_gbs("25 GB", &rate, &error), "not a rate");
    assert_refused(nv_parse_gbs("25 ns", &rate, &error), "not a rate");
}
END_TEST

START_TEST(numbers_counts_shares_and_lengths)
{
    double number = 0;
    uint64_t count = 0;
    ck_assert(nv_parse_number("-12", &number, &error) && number == -12);
    ck_assert(nv_parse_count("1e3", 0, 1000, &count, &error) && count == 1000);
    ck_assert(nv_parse_count("18446744073709551615", 0, UINT64_MAX, &count, &error) && count == UINT64_MAX);
    ck_assert(nv_parse_percent("2 %", &number, &error) && number == 0.02);
    ck_assert(nv_parse_length("50cm", &number, &error) && number == 0.5);
    assert_refused(nv_parse_count("18446744073709551616", 0, UINT64_MAX, &count, &error), "out of range");
    assert_refused(nv_parse_count("2.5", 0, 9, &count, &error), "whole");
    assert_refused(nv_parse_number("nan", &number, &error), "not a number");
    assert_refused(nv_parse_number("1e999", &number, &error), "too large");
    assert_refused(nv_parse_percent("2", &number, &error), "write 2% or 200%");
}
END_TEST

START_TEST(index_lists_keep_their_order)
{
    nv_indices indices = {0};
    ck_assert(nv_parse_indices("6, 0-3", 8, &indices, &error));
    assert_refused(nv_parse_indices("0-8", 8, &indices, &error), "out of range");
    assert_refused(nv_parse_indices("1,0-2", 8, &indices, &error), "1 twice");
    assert_refused(nv_parse_indices("3-1", 8, &indices, &error), "backwards");
    assert_refused(nv_parse_indices("1,", 8, &indices, &error), "not a list");
    char *text = nv_format_indices(indices.items, indices.count);
    ck_assert_str_eq(text, "6,0-3");
    free(text);
    free(indices.items);
}
END_TEST

START_TEST(exact_forms_read_back)
{
    nv_random random = nv_random_stream(1, "units", 0);
    for (int i = 0; i < 2000; i++) {
        uint64_t whole = nv_random_bits(&random) >> (14 + nv_random_below(&random, 50));
        double real = nv_random_exponential(&random, 1e-7);
        uint64_t size_bytes = 0;
        int64_t time_ps = 0;
        double number = 0;
        ck_assert(nv_parse_size(nv_show_size(whole).text, &size_bytes, &error) && size_bytes == whole);
        ck_assert(nv_parse_time(nv_show_exact_time((int64_t)whole).text, &time_ps, &error) &&
                  time_ps == (int64_t)whole);
        ck_assert(nv_parse_number(nv_show_number(real).text, &number, &error) && number == real);
    }
    ck_assert(strcmp(nv_show_size(UINT64_C(8) << 30).text, "8 GiB") == 0);
    ck_assert(strcmp(nv_show_time(1234567).text, "1.235 us") == 0);
    ck_assert(strcmp(nv_show_gbs(57600).text, "57.6 TB/s") == 0);
}
END_TEST

START_TEST(only_close_names_are_suggested)
{
    static const char *const names[] = {"lanes", "lane_gbps", "ber", NULL};
    ck_assert_str_eq(nv_nearest("lane_gbs", names), "lane_gbps");
    ck_assert_str_eq(nv_nearest("bre", names), "ber");
    ck_assert_ptr_null(nv_nearest("colour", names));
    uint32_t index = 0;
    ck_assert(nv_parse_choice("Lane-Gbps", "key", names, &index, &error) && index == 1);
    assert_refused(nv_parse_choice("colour", "key", names, &index, &error),
                   "choose from lanes, lane_gbps, ber");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, sizes_are_binary_in_every_spelling);
    tcase_add_test(tests, times_need_a_unit);
    tcase_add_test(tests, rates_tell_bits_from_bytes);
    tcase_add_test(tests, numbers_counts_shares_and_lengths);
    tcase_add_test(tests, index_lists_keep_their_order);
    tcase_add_test(tests, exact_forms_read_back);
    tcase_add_test(tests, only_close_names_are_suggested);
}
