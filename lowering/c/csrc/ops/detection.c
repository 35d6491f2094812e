/* Box decoding and non-maximum suppression, which one thread does. */
#include "../runtime/tensor.h"

typedef struct {
  float low[2], high[2], score;
  int32_t index;
} detection_box;

typedef struct {
  const float *codes, *anchors, *scales;
  float least, overlap;
  detection_box *candidates;
  int64_t count;
} detection_search;

/* Makes a box a candidate, if its score is high enough. */
static void detection_offer(detection_search *s, int64_t index, float score) {
  if (!(score >= s->least)) return;
  const float *code = s->codes + 4 * index, *anchor = s->anchors + 4 * index;
  detection_box box = {.score = score, .index = (int32_t)index};
  for (int i = 0; i < 2; i++) {
    float centre = code[i] / s->scales[3 - i] * anchor[2 + i] + anchor[i];
    float half = expf(code[2 + i] / s->scales[i]) * anchor[2 + i] / 2;
    box.low[i] = centre - half;
    box.high[i] = centre + half;
  }
  s->candidates[s->count++] = box;
}

static float detection_area(const detection_box *box) {
  return (box->high[0] - box->low[0]) * (box->high[1] - box->low[1]);
}

static float detection_overlap(const detection_box *a, const detection_box *b) {
  float shared = 1;
  for (int i = 0; i < 2; i++)
    shared *= fmaxf(fminf(a->high[i], b->high[i]) - fmaxf(a->low[i], b->low[i]), 0);
  return shared / (detection_area(a) + detection_area(b) - shared);
}

/* Takes the best candidate, and drops those that overlap it too much. */
static detection_box detection_take(detection_search *s) {
  detection_box *boxes = s->candidates;
  int64_t at = 0, left = 0;
  for (int64_t i = 1; i < s->count; i++)
    if (boxes[i].score > boxes[at].score) at = i;
  detection_box best = boxes[at];
  for (int64_t i = 0; i < s->count; i++)
    if (i != at && !(detection_overlap(&boxes[i], &best) > s->overlap)) boxes[left++] = boxes[i];
  s->count = left;
  return best;
}

/* Whether class i ranks before class j. NaN ranks last. */
static int detection_outranks(const float *scores, int64_t i, int64_t j) {
  float a = scores[i], b = scores[j];
  return !isnan(a) != !isnan(b) ? !isnan(a) : a > b || (!(a < b) && i < j);
}

/* The class that ranks next after `previous`, or first if that is -1. */
static int64_t detection_next_class(const float *scores, int64_t classes, int64_t previous) {
  int64_t best = -1;
  for (int64_t i = 0; i < classes; i++)
    if ((previous < 0 || detection_outranks(scores, previous, i)) &&
        (best < 0 || detection_outranks(scores, i, best)))
      best = i;
  return best;
}

typedef struct {
  float corners[4], label, score;
} detection_row;

static detection_row detection_listed(detection_box box, int64_t label, float score) {
  return (detection_row){{box.low[0], box.low[1], box.high[0], box.high[1]}, (float)label, score};
}

MS_API void ms_detect(ms_thread *t, const ms_call *call) {
  if (t->id) return;
  const ms_tensor *x = call->operands;
  ms_tensor codes = x[0], scores = x[1], anchors = x[2], work = x[3], count = x[4], out = x[5];
  const ms_detect_attrs *o = &call->step->attrs.detect;
  int64_t boxes = ms_count(scores, 1), classes = ms_axis_at(scores, -1).size, found = 0;
  detection_search s = {codes.data,       anchors.data, o->scales, o->score_threshold,
                        o->iou_threshold, work.data,    0};
  detection_row *rows = out.data;
  memset(rows, 0, ms_count(out, 1) * sizeof *rows);
  if (o->regular) {
    for (int64_t label = 0; label < classes; label++, s.count = 0) {
      for (int64_t i = 0; i < boxes; i++)
        detection_offer(&s, i, ((const float *)ms_slice(scores, 1, i))[label]);
      for (int64_t kept = 0; s.count && kept < o->detections_per_class; kept++) {
        detection_box box = detection_take(&s);
        if (found == o->max_detections && box.score <= rows[found - 1].score) break;
        int64_t at = found < o->max_detections ? found++ : found - 1;
        for (; at && rows[at - 1].score < box.score; at--) rows[at] = rows[at - 1];
        rows[at] = detection_listed(box, label, box.score);
      }
    }
  } else {
    for (int64_t i = 0; i < boxes; i++) {
      const float *own = ms_slice(scores, 1, i);
      detection_offer(&s, i, own[detection_next_class(own, classes, -1)]);
    }
    for (int64_t kept = 0; s.count && kept < o->max_detections; kept++) {
      detection_box box = detection_take(&s);
      const float *own = ms_slice(scores, 1, box.index);
      for (int64_t i = 0, label = -1; i < ms_least(o->classes_per_detection, classes); i++) {
        label = detection_next_class(own, classes, label);
        rows[found++] = detection_listed(box, label, own[label]);
      }
    }
  }
  *(float *)count.data = (float)found;
}
