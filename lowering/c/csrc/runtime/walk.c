/* The loop that runs a program. */
#include "kernels.h"

static const ms_layout *walk_layout(const ms_frame *frame, ms_operand x) {
  return (frame->binding ? frame->binding->layouts : frame->program->layouts) + x.layout;
}

static ms_tensor walk_resolve(const ms_frame *frame, ms_operand x) {
  const void *buffer;
  switch (x.memory) {
    case MS_INPUT: buffer = frame->inputs[x.index]; break;
    case MS_OUTPUT: buffer = frame->outputs[x.index]; break;
    case MS_WEIGHT: buffer = frame->weights[x.index]; break;
    case MS_TEMPORARY: buffer = (char *)frame->arena + frame->program->temporaries[x.index]; break;
    case MS_SLOT: buffer = (char *)frame->arena + frame->binding->slots[x.index]; break;
    case MS_SIZE: buffer = &frame->binding->sizes[x.index]; break;
    default: return (ms_tensor){NULL, NULL};
  }
  const ms_layout *layout = walk_layout(frame, x);
  return (ms_tensor){(char *)buffer + layout->offset * layout->item, layout};
}

static int walk_is_empty(const ms_frame *frame, ms_operand x) {
  const ms_layout *layout = walk_layout(frame, x);
  for (int axis = 0; x.memory != MS_ABSENT && axis < layout->rank; axis++)
    if (layout->axes[axis].size <= 0) return 1;
  return 0;
}

/* Whether a kernel can reduce no terms. Integer extremes cannot: they work on a wider type. */
static int walk_has_identity(const ms_frame *frame, const ms_step *step) {
  if (step->opcode != MS_REDUCE) return 0;
  int is_float = walk_layout(frame, step->operands[step->count - 1])->type == MS_F64;
  return is_float || step->attrs.reduce.fold == MS_SUM || step->attrs.reduce.fold == MS_PROD;
}

/* Other kernels take nothing empty. Says whether symbolic sizes have left a step anything to do,
 * and fails the run if it would have to make something of nothing. */
static int walk_has_work(ms_thread *t, const ms_frame *frame, const ms_step *step) {
  int extent = step->opcode == MS_SCATTER ? 0 : step->count - 1;
  for (int i = 0; i < step->count; i++) {
    if (!walk_is_empty(frame, step->operands[i])) continue;
    if (walk_is_empty(frame, step->operands[extent])) return 0;
    if (walk_has_identity(frame, step)) return 1;
    ms_fail(t, MS_BAD_SIZE, "%.400s: with these sizes an operand is empty", step->place);
    return 0;
  }
  return 1;
}

/* No thread may be reading the layouts while they change. */
static void walk_bind_symbol(ms_thread *t, const ms_frame *frame, const ms_call *call) {
  ms_barrier(t);
  if (t->id) return;
  ms_tensor x = call->operands[0];
  int formula = call->step->attrs.bind_symbol.formula;
  int64_t value = x.layout->type == MS_I1 ? *(const char *)x.data != 0 : *(const int64_t *)x.data;
  if (!ms_bind_symbol(frame->binding, formula, value))
    ms_fail(t, MS_BAD_SIZE, "%.400s must be from 0 to %lld, but is %lld", call->step->place,
            (long long)frame->binding->peaks[formula], (long long)value);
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
    int has_work = !frame->binding || walk_has_work(t, frame, step);
    for (int i = 0; has_work && i < step->count; i++)
      call.operands[i] = walk_resolve(frame, step->operands[i]);
    next = at + 1;
    if (step->opcode == MS_JUMP) {
      next = step->attrs.jump.to;
      continue;
    }
    if (step->opcode == MS_BIND_SYMBOL)
      walk_bind_symbol(t, frame, &call);
    else if (step->opcode == MS_JUMP_UNLESS)
      next = *(const char *)call.operands[0].data ? next : step->attrs.jump_unless.to;
    else if (has_work)
      call.layer->kernels[step->opcode](t, &call);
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
