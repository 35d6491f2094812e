/* The loop that runs a program. */
#include "kernels.h"

static ms_tensor walk_resolve(const ms_frame *frame, ms_operand x) {
  const void *buffer;
  switch (x.memory) {
    case MS_INPUT: buffer = frame->inputs[x.index]; break;
    case MS_OUTPUT: buffer = frame->outputs[x.index]; break;
    case MS_WEIGHT: buffer = frame->weights[x.index]; break;
    case MS_TEMPORARY: buffer = (char *)frame->arena + frame->program->temporaries[x.index]; break;
    default: return (ms_tensor){NULL, NULL};
  }
  const ms_layout *layout = &frame->program->layouts[x.layout];
  return (ms_tensor){(char *)buffer + layout->offset * layout->item, layout};
}

/* A barrier follows a condition too, so every thread has read it before a kernel writes it. */
MS_API void ms_walk(ms_thread *t, const void *argument) {
  ms_frame *frame = (ms_frame *)argument;
  const ms_step *steps = frame->program->steps;
  ms_account *accounts = t->id ? NULL : frame->accounts;
  ms_call call = {.layer = frame->layer, .variant = frame->variant};
  int64_t deadline = t->id || !frame->patience_ns ? 0 : ms_nanoseconds() + frame->patience_ns;
  for (int at = frame->step, next; steps[at].opcode != MS_RETURN; at = next) {
    const ms_step *step = call.step = &steps[at];
    int64_t start = accounts ? ms_nanoseconds() : 0;
    for (int i = 0; i < step->count; i++) call.operands[i] = walk_resolve(frame, step->operands[i]);
    next = at + 1;
    if (step->opcode == MS_JUMP) {
      next = step->attrs.jump.to;
      continue;
    }
    if (step->opcode != MS_JUMP_UNLESS)
      call.layer->kernels[step->opcode](t, &call);
    else if (!*(const char *)call.operands[0].data)
      next = step->attrs.jump_unless.to;
    if (deadline && ms_nanoseconds() > deadline) ms_pool_interrupt(t->pool);
    int stops = ms_barrier(t);
    if (accounts && step->opcode != MS_JUMP_UNLESS) {
      accounts[at].nanoseconds += ms_nanoseconds() - start;
      accounts[at].calls++;
    }
    if (stops && !t->id) frame->step = next;
    if (stops) return;
  }
}
