/* What elementwise loops and reductions share. */
#ifndef MS_LOOPS_H
#define MS_LOOPS_H

#include "../runtime/tensor.h"

typedef struct {
  ms_wide inputs[MS_MAX_INPUTS][MS_BLOCK], results[MS_MAX_OUTPUTS * MS_BLOCK];
  const void *held[MS_MAX_INPUTS]; /* the element that fills inputs[i], if one does */
} ms_loop_scratch;

typedef struct {
  ms_loop_scratch *scratch;
  int count;
  const ms_tensor *inputs;
  ms_body *body;
  ms_function *const *functions;
} ms_loop;

/* The loop takes the start of the thread's scratch memory. */
MS_API ms_loop ms_start_loop(ms_thread *t, const ms_call *call, const ms_loop_attrs *attrs);

/* Runs the body on elements [start, start + n). Dense blocks are read in place. */
MS_API void ms_loop_block(const ms_loop *loop, void *to, int64_t start, int64_t n);

#endif
