/* Feeds each harness its seeds and all that fuzzing has found. A harness aborts on a broken contract. */
#include "base/text/text.h"
#include "fuzz/harness.h"
#include "support/suite.h"

#include <glob.h>
#include <stdio.h>
#include <unistd.h>

static void replay(const fuzz_harness *harness, const char *path)
{
    static uint8_t bytes[1 << 16];
    FILE *file = fopen(path, "rb");
    ck_assert_msg(file, "cannot read %s", path);
    size_t count = fread(bytes, 1, sizeof bytes, file);
    ck_assert_msg(feof(file), "%s is too long", path);
    fclose(file);
    harness->feed(bytes, count);
}

START_TEST(no_kept_input_breaks_a_parser)
{
    char scratch[] = "/tmp/nvsim-replay-XXXXXX";
    ck_assert(mkdtemp(scratch) && chdir(scratch) == 0);
    size_t replayed = 0;
    for (const fuzz_harness *harness = fuzz_harnesses; harness->name; harness++) {
        char *pattern = nv_format(NVSIM_SOURCE_DIR "/tests/fuzz/*/%s/*", harness->name);
        glob_t found = {0};
        (void)glob(pattern, 0, NULL, &found);
        for (size_t i = 0; i < found.gl_pathc; i++, replayed++)
            replay(harness, found.gl_pathv[i]);
        globfree(&found);
        free(pattern);
    }
    ck_assert_uint_gt(replayed, 0);
    unlink(FUZZ_INPUT_FILE);
    ck_assert_int_eq(rmdir(scratch), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, no_kept_input_breaks_a_parser);
}
