/* 0, 1, 2 and so on. */
#include "../runtime/tensor.h"

MS_API void ms_iota(ms_thread *t, const ms_call *call) {
  ms_range mine = ms_share(t, ms_count(call->operands[0], 1));
  for (int64_t i = mine.begin; i < mine.end; i++) ((int64_t *)call->operands[0].data)[i] = i;
}
