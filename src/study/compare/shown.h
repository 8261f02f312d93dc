/* Causes that the inputs pin to a part of the real machine, and so need no guess at their place. */
#ifndef NV_STUDY_COMPARE_SHOWN_H
#define NV_STUDY_COMPARE_SHOWN_H

#include "study/compare/compare.h"
#include "study/measured/link_errors.h"

/* Each gives the text, the place and the change of a cause for the caller to free, or one that is all zero if
 * the inputs show none. */
nv_cause nv_shown_gpus_off(const nv_measured *measured);
nv_cause nv_shown_links(const nv_measured *measured, nv_link_trouble trouble);
/* NICs that one host of a lagging run lists and another, left with too few, does not. */
nv_cause nv_shown_dead_nics(const nv_comparison *comparison, nv_link_kind network);

#endif
