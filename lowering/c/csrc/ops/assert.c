/* The check that a model makes as it runs. */
#include "../runtime/tensor.h"

MS_API void ms_assert(ms_thread *t, const ms_call *call) {
  ms_tensor condition = call->operands[0];
  ms_range mine = ms_share(t, ms_count(condition, condition.layout->rank));
  if (!memchr((const char *)condition.data + mine.begin, 0, mine.end - mine.begin)) return;
  if (call->step->attrs.assert.misfit)
    ms_fail(t, MS_BAD_SIZE, "%.500s", call->step->place);
  else
    ms_fail(t, MS_FALSE_ASSERTION, "%.400s: the condition is false", call->step->place);
}
