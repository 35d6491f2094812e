/* Elementwise loops, and how they and reductions feed their inputs to a generated body. */
#include "loops.h"

MS_API ms_loop ms_start_loop(ms_thread *t, const ms_call *call, const ms_loop_attrs *attrs) {
  ms_loop loop = {t->scratch, attrs->inputs, call->operands, attrs->body[call->variant],
                  call->layer->functions};
  memset(loop.scratch->held, 0, sizeof loop.scratch->held);
  return loop;
}

/* Whether a whole block from `start` on lies along the last axis. */
MS_INLINE int loops_in_one_row(ms_tensor x, int64_t start) {
  int64_t size = ms_axis_at(x, -1).size;
  return (x.layout->rank > 1 ? start % size : start) + MS_BLOCK <= size;
}

MS_API void ms_loop_block(const ms_loop *loop, void *to, int64_t start, int64_t n) {
  ms_loop_scratch *s = loop->scratch;
  const void *blocks[MS_MAX_INPUTS];
  for (int i = 0; i < loop->count; i++) {
    ms_tensor x = loop->inputs[i];
    ms_axis last = ms_axis_at(x, -1);
    int item = x.layout->item;
    int one_row = loops_in_one_row(x, start);
    const void *first = ms_slice(x, 0, start);
    blocks[i] = s->inputs[i];
    if (one_row && last.stride == 1) {
      blocks[i] = first;
    } else if (one_row && last.stride == 0) {
      if (s->held[i] != first) ms_move(s->inputs[i], 1, first, 0, MS_BLOCK, item);
      s->held[i] = first;
    } else {
      ms_read(s->inputs[i], x, start, n);
      memset((char *)s->inputs[i] + n * item, 0, (MS_BLOCK - n) * item);
      s->held[i] = NULL;
    }
  }
  loop->body(to, blocks, loop->functions);
}

MS_API void ms_elementwise(ms_thread *t, const ms_call *call) {
  ms_loop loop = ms_start_loop(t, call, &call->step->attrs.elementwise);
  const ms_tensor *outs = call->operands + loop.count;
  int out_count = call->step->count - loop.count;
  int64_t total = ms_count(outs[0], outs[0].layout->rank);
  ms_range mine = ms_share(t, ms_ceil_div(total, MS_BLOCK));
  for (int64_t start = mine.begin * MS_BLOCK; start < mine.end * MS_BLOCK; start += MS_BLOCK) {
    int64_t n = ms_least(MS_BLOCK, total - start);
    if (out_count == 1 && ms_axis_at(outs[0], -1).stride == 1 && loops_in_one_row(outs[0], start)) {
      ms_loop_block(&loop, ms_slice(outs[0], 0, start), start, n);
      continue;
    }
    ms_loop_block(&loop, loop.scratch->results, start, n);
    for (int k = 0; k < out_count; k++)
      ms_write(outs[k], loop.scratch->results + k * MS_BLOCK, start, n);
  }
}
