/* Reports how much of some work is done, and what it is expected to take. A zeroed nv_progress reports to
 * nobody. */
#ifndef NV_BASE_PROGRESS_H
#define NV_BASE_PROGRESS_H

typedef struct {
    void (*show)(void *self, double done_share);
    void *self;
    double start, width;                               /* the stretch of what is shown that this work fills */
    void (*forewarn)(void *self, const char *message); /* of long work, before it begins; or NULL */
} nv_progress;

static inline void nv_progress_report(nv_progress progress, double done_share)
{
    if (progress.show)
        progress.show(progress.self, progress.start + progress.width * done_share);
}

/* For a part of the work, which takes it from the share `from` to the share `to`. */
static inline nv_progress nv_progress_part(nv_progress whole, double from, double to)
{
    whole.start += whole.width * from;
    whole.width *= to - from;
    return whole;
}

#endif
