/* libFuzzer's entry point. The environment variable HARNESS names the harness. */
#include "fuzz/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const fuzz_harness *choose(const char *name)
{
    for (const fuzz_harness *harness = fuzz_harnesses; name && harness->name; harness++)
        if (strcmp(harness->name, name) == 0)
            return harness;
    fputs("Set HARNESS to one of the names in tests/fuzz/harness.c.\n", stderr);
    _Exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    choose(getenv("HARNESS"))->feed(bytes, count);
    return 0;
}
