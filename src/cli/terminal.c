/* A study's console on stdout and stderr, with a progress bar. */
#include "cli/terminal.h"

#include "report/escape.h"
#include "report/output.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define QUIET_START_S 0.3
#define REDRAW_S 0.1
#define CLEAR_LINE "\r\033[K"

enum {
    BAR_WIDTH = 24
};

bool nv_print(const nv_text *text, nv_error *error)
{
    if (nv_output_to_descriptor(STDOUT_FILENO, text))
        return true;
    if (errno == EPIPE)
        return nv_fail(error, NV_SYSTEM_ERROR, "%s", "");
    return nv_fail(error, NV_SYSTEM_ERROR, "cannot write to standard output: %s", strerror(errno));
}

/* One write, so that lines from several processes do not mingle. */
static void say(const char *prefix, const char *message)
{
    nv_text lines = {0};
    nv_text_add(&lines, "%s", prefix);
    char *copy = nv_strdup(message);
    for (char *rest = copy; rest;) {
        nv_add_printable(&lines, strsep(&rest, "\n"));
        if (rest && !*rest)
            break;
        nv_text_add(&lines, "%s", rest ? "\n  " : "");
    }
    nv_text_add(&lines, "\n");
    (void)nv_output_to_descriptor(STDERR_FILENO, &lines);
    free(copy);
    nv_text_free(&lines);
}

void nv_print_error(const nv_error *error)
{
    if (error->message[0])
        say("nvsim: error: ", error->message);
}

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void begin_stage(void *self, const char *label)
{
    nv_terminal *bar = self;
    const char *name = getenv("TERM");
    nv_terminal_clear(bar);
    bar->enabled = isatty(STDERR_FILENO) && !(name && strcmp(name, "dumb") == 0);
    bar->started_s = now_s();
    snprintf(bar->label, sizeof bar->label, "%s", label);
}

static void add_time_left(nv_text *line, double left_s)
{
    long seconds = (long)NV_MIN(left_s + 1, 1e9);
    if (seconds >= 3600)
        nv_text_add(line, "  %ld h %02ld min left", seconds / 3600, seconds / 60 % 60);
    else if (seconds >= 60)
        nv_text_add(line, "  %ld min %02ld s left", seconds / 60, seconds % 60);
    else
        nv_text_add(line, "  %ld s left", seconds);
}

/* A line that wrapped could not be erased. */
static int terminal_width(void)
{
    struct winsize size = {0};
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

static void draw_progress(void *self, double done_share)
{
    nv_terminal *bar = self;
    double elapsed_s = now_s() - bar->started_s;
    if (!bar->enabled || elapsed_s < QUIET_START_S || (bar->visible && elapsed_s - bar->drawn_s < REDRAW_S))
        return;

    nv_text line = {0};
    nv_text_add(&line, "%s [", bar->label);
    for (int i = 0; i < BAR_WIDTH; i++)
        nv_text_add(&line, "%c", i + 1 <= done_share * BAR_WIDTH ? '#' : '-');
    nv_text_add(&line, "] %3.0f%%", 100 * done_share);
    if (done_share > 0 && done_share < 1)
        add_time_left(&line, elapsed_s * (1 - done_share) / done_share);
    fprintf(stderr, CLEAR_LINE "%.*s", terminal_width() - 1, line.chars);
    nv_text_free(&line);
    bar->visible = true;
    bar->drawn_s = elapsed_s;
}

void nv_terminal_clear(nv_terminal *terminal)
{
    if (terminal->visible)
        fputs(CLEAR_LINE, stderr);
    terminal->visible = false;
}

static bool print(void *self, const nv_text *text, nv_error *error)
{
    nv_terminal_clear(self);
    return nv_print(text, error);
}

static void remark(void *self, nv_remark_kind kind, const char *message)
{
    static const char *const prefixes[] = {[NV_REMARK_NOTE] = "nvsim: ",
                                           [NV_REMARK_WARNING] = "nvsim: warning: ",
                                           [NV_REMARK_ERROR] = "nvsim: error: "};
    nv_terminal_clear(self);
    say(prefixes[kind], message);
}

/* A command may simulate several batches. Only the first forecast of a long one is shown. */
static void forewarn(void *self, const char *message)
{
    nv_terminal *terminal = self;
    if (!terminal->forewarned)
        remark(self, NV_REMARK_NOTE, message);
    terminal->forewarned = true;
}

nv_console nv_terminal_console(nv_terminal *terminal)
{
    return (nv_console){terminal,
                        NV_FORMAT_TABLE,
                        print,
                        remark,
                        begin_stage,
                        .progress = draw_progress,
                        .forewarn = forewarn};
}
