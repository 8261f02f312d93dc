/* The rows of the option table that `nvsim run` and a job's operations share. Each fills `member` of the
 * struct `owner`, and takes further members of the row. */
#ifndef NV_COLLECTIVE_OPTIONS_H
#define NV_COLLECTIVE_OPTIONS_H

#include "base/option/option.h"
#include "collective/collective.h"

#define NV_ALGO_ROW(owner, member, ...)                                                                      \
    {                                                                                                        \
        "algo", NV_FIELD(choice, owner, member), .choices = nv_algo_names, __VA_ARGS__                       \
    }
#define NV_PROTO_ROW(owner, member, ...)                                                                     \
    {                                                                                                        \
        "proto", NV_FIELD(choice, owner, member), .choices = nv_proto_names, __VA_ARGS__                     \
    }
#define NV_SKEW_ROW(owner, member, ...)                                                                      \
    {                                                                                                        \
        "skew", NV_FIELD(number, owner, member), .max = NV_MAX_SKEW, __VA_ARGS__                             \
    }

#endif
