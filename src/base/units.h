/* Quantities as people write them. A space before the unit is optional, and letter case matters only
 * between bits and bytes. Failures are NV_BAD_INPUT and quote the text; the caller adds the place with
 * nv_fail_in. The result is written only on success. */
#ifndef NV_BASE_UNITS_H
#define NV_BASE_UNITS_H

#include "base/error.h"
#include "base/memory.h"

/* Finite, of either sign, with no unit: "2.5", "1e-12". Only this parser accepts a negative value. */
bool nv_parse_number(const char *text, double *number, nv_error *error);

/* A whole number from `min` to `max`: "8", "1e6", "16.0". */
bool nv_parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *count, nv_error *error);

/* true, on, yes or 1; false, off, no or 0. */
bool nv_parse_flag(const char *text, bool *flag, nv_error *error);

/* "4096", "8K", "1.5 MiB", "8GB". Every prefix is binary, as in nccl-tests. */
bool nv_parse_size(const char *text, uint64_t *size_bytes, nv_error *error);

/* "10us", "1.5 ms", "3 days", "1h30m". Only 0 needs no unit. nv_parse_time stays below NV_NEVER. */
bool nv_parse_time(const char *text, int64_t *time_ps, nv_error *error);
bool nv_parse_long_time(const char *text, double *time_s, nv_error *error);

/* "25 GB/s", "200Gb/s", "1.6 Tbps", or a bare number in the result's unit. Prefixes are decimal. */
bool nv_parse_gbs(const char *text, double *rate_gbs, nv_error *error);
bool nv_parse_gbps(const char *text, double *rate_gbps, nv_error *error);

/* "2%" or "0.02". A bare 1 or more could be either, and is refused. */
bool nv_parse_percent(const char *text, double *share, nv_error *error);

/* "3 m", "50cm", or a bare number of metres. */
bool nv_parse_length(const char *text, double *length_m, nv_error *error);

/* Appends "0-3,6" in the order written. Each index is below `limit` and appears once. */
bool nv_parse_indices(const char *text, uint32_t limit, nv_indices *indices, nv_error *error);

/* The number at the start of `text`, whatever the locale, or false. It may be infinite if too large. */
bool nv_scan_number(const char *text, double *number, const char **end);

/* Short text by value, for use within one statement: printf("%s", nv_show_size(size).text). */
typedef struct {
    char text[40];
} nv_shown;

/* Exact forms: parsing one gives back the value. */
nv_shown nv_show_number(double number);       /* "0.1", "1e-12" */
nv_shown nv_show_size(uint64_t size_bytes);   /* "8 GiB", "1000 B" */
nv_shown nv_show_exact_time(int64_t time_ps); /* "1.234567 us" */

/* Rounded forms, with four significant digits. */
nv_shown nv_show_rough_size(double size_bytes); /* "1.234 GiB" */
nv_shown nv_show_time(int64_t time_ps);         /* "1.235 us" */
nv_shown nv_show_long_time(double time_s);      /* "3.5 h" */
nv_shown nv_show_gbs(double rate_gbs);          /* "450 GB/s", "57.6 TB/s" */

/* "0-3,6", for the caller to free. */
char *nv_format_indices(const uint32_t *indices, uint32_t count);

#endif
