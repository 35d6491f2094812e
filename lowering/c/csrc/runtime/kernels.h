/* How kernels are called.
 *
 * Every thread of a team calls every kernel with the same arguments. The kernel takes that
 * thread's share of the work, and ms_walk puts a barrier between kernels. */
#ifndef MS_KERNELS_H
#define MS_KERNELS_H

#include "binding.h"
#include "pool.h"

/* `data` points at the first element. An absent operand has no layout. */
typedef struct {
  void *data;
  const ms_layout *layout;
} ms_tensor;

typedef struct ms_call ms_call;
typedef void ms_kernel(ms_thread *t, const ms_call *call);

/* The kernels as they were built for one instruction set. */
typedef struct {
  const char *name;
  ms_kernel *kernels[MS_OPCODES];
  ms_function *functions[MS_FUNCTIONS];
} ms_layer;

struct ms_call {
  const ms_step *step;
  const ms_layer *layer;
  ms_variant variant;
  ms_tensor operands[MS_MAX_INPUTS + MS_MAX_OUTPUTS];
};

/* These use no vector layer, so all layers share them. */
MS_API ms_kernel ms_assert, ms_copy, ms_cumsum, ms_detect, ms_elementwise, ms_gather;
MS_API ms_kernel ms_gather_columns, ms_iota, ms_reduce, ms_scatter, ms_top_k;

typedef struct {
  int64_t nanoseconds, calls;
} ms_account;

/* One inference. */
typedef struct {
  const ms_program *program;
  const ms_layer *layer;
  const void *const *weights;
  const void *const *inputs;
  void *const *outputs;
  void *arena;
  ms_binding *binding;  /* NULL if all shapes are static */
  ms_account *accounts; /* NULL, or by step, where each kernel adds its time */
  ms_variant variant;   /* of the loop bodies */
  /* With `patience_ns`, a run interrupts itself after that long, so that Python can handle its
   * signals. It leaves in `step` where the next one has to start. */
  int step;
  int64_t patience_ns;
} ms_frame;

/* Runs the program of the ms_frame that is its argument. */
MS_API ms_job ms_walk;

#endif
