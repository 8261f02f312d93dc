/* The fuzzing harnesses. Each feeds bytes to a family of parsers, and aborts if one breaks its contract. */
#ifndef NV_TESTS_FUZZ_HARNESS_H
#define NV_TESTS_FUZZ_HARNESS_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *name;
    /* May write a file in the current folder, and reads none outside it. */
    void (*feed)(const uint8_t *bytes, size_t count);
} fuzz_harness;

/* Ends with a NULL name. */
extern const fuzz_harness fuzz_harnesses[];

#define FUZZ_INPUT_FILE "input.json"

#endif
