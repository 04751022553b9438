#include "harness/result/result.h"

#include "harness/common/memory.h"
#include "harness/common/text.h"
#include "harness/result/schema.h"

#include <inttypes.h>

const char *const verdict_names[] = {"pass", "fail",  "reproduced", "missed",
                                     "skip", "error", "untested",   NULL};
#define FAILURE_KINDS "none", "crash", "exit", "deadlock", "timeout", "sanitizer", "leak"
const char *const failure_kind_names[] = {FAILURE_KINDS, NULL};
const char *const finding_kind_names[] = {FAILURE_KINDS, "timing", "unfinished",
                                          "neighbours",  "child",  "use-after-free",
                                          "data-race",   NULL};
const char *const step_kind_names[] = {"pause", "resume", "action", "failure", NULL};
const char *const novelty_names[] = {"unknown", "new", "known", NULL};
const char *const comparison_verdict_names[] = {"fixed", "still-fails", "inconclusive", NULL};

void frame_release(struct frame *frame)
{
    record_release(&frame_record, frame);
}

void reported_pause_release(struct reported_pause *pause)
{
    record_release(&pause_record, pause);
}

void finding_release(struct finding *finding)
{
    record_release(&finding_record, finding);
}

void cell_result_release(struct cell_result *cell)
{
    record_release(&cell_record, cell);
}

void result_release(struct result *result)
{
    record_release(&result_record, result);
}

void frames_free(struct frame *frames)
{
    EACH (frame, frames)
        frame_release(frame);
    arrfree(frames);
}

struct frame frame_copy(const struct frame *frame)
{
    struct frame copy;
    record_copy(&frame_record, &copy, frame);
    return copy;
}

const struct frame *frames_culprit(const struct frame *frames)
{
    EACH (frame, frames)
        if (!frame->system)
            return frame;
    return arrlen(frames) ? frames : NULL;
}

bool frame_is_known(const struct frame *frame)
{
    return frame->function || frame->file || frame->module;
}

char *frame_describe(const struct frame *frame)
{
    char *place = frame->file && frame->line ? string_format("%s:%d", frame->file, frame->line)
                  : frame->module ? string_format("%s+0x%" PRIx64, frame->module, frame->offset)
                                  : NULL;
    if (!frame->function)
        return place ? place : string_copy("an unknown place");
    char *text = string_copy(frame->function);
    if (place)
        string_append(&text, " (%s)", place);
    free(place);
    return text;
}

int result_exit_status(const struct result *result)
{
    static const int of_comparison[] = {
        [COMPARISON_FIXED] = 0, [COMPARISON_STILL_FAILS] = 1, [COMPARISON_INCONCLUSIVE] = 125};
    bool failed = false, tested = false, trouble = arrlen(result->problems) || result->interrupted;
    EACH (cell, result->cells) {
        failed |= cell->verdict == VERDICT_FAIL || cell->verdict == VERDICT_MISSED;
        tested |= cell->verdict != VERDICT_SKIP;
        trouble |= cell->verdict == VERDICT_ERROR || cell->verdict == VERDICT_UNTESTED;
    }
    if (result->comparison) {
        int status = of_comparison[result->comparison->verdict];
        return status == 0 && trouble ? 125 : status;
    }
    return failed ? 1 : trouble || !tested ? 125 : 0;
}

char *result_key(const char *scenario, const char *variant, const char *name)
{
    AUTO_FREE char *key = string_format("%s\n%s\n%s", scenario ?: "", variant ?: "", name ?: "");
    return text_clean(key);
}
