/* A model compiled by ms-opt. Tensors are dense and row-major:
 *
$summary
 *
 * Build with `cc -O2 -pthread -c $stem.c`, and link with -lm. With -DMS_NO_THREADS
 * it needs no pthreads. Do not use -ffast-math: masks rely on infinities.
 *
 * There is no global state. A context runs one call at a time; separate contexts are independent. */
#ifndef ${PREFIX}_MODEL_H
#define ${PREFIX}_MODEL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ${PREFIX}_INPUT_COUNT $input_count
#define ${PREFIX}_OUTPUT_COUNT $output_count
/* The dynamic sizes, and where each stands in the array that ${prefix}_resize takes. */
#define ${PREFIX}_DIM_COUNT $dim_count
$dim_positions/* The size of $stem.weights, of a context's temporaries, and of the parameters that the model
 * assigns, which a context holds twice. */
#define ${PREFIX}_WEIGHTS_BYTES ${weights_bytes}u
#define ${PREFIX}_ARENA_BYTES ${arena_bytes}u
#define ${PREFIX}_STATE_BYTES ${state_bytes}u

typedef enum {
  ${PREFIX}_OK = 0,
  ${PREFIX}_ERROR_ARGUMENT = 1, /* a null or misaligned pointer, or a negative thread count */
  ${PREFIX}_ERROR_MEMORY = 2,
  ${PREFIX}_ERROR_FILE = 3,    /* the weights cannot be read; errno says why */
  ${PREFIX}_ERROR_WEIGHTS = 4, /* the weights were not written together with this code */
  ${PREFIX}_ERROR_INDEX = 5,   /* an index, such as a token id, is out of range */
  ${PREFIX}_ERROR_ASSERT = 6,  /* a condition that the model asserts is false */
  ${PREFIX}_ERROR_DAMAGED = 7, /* the weights have changed since they were written */
  ${PREFIX}_ERROR_INTERRUPTED = 8,
  ${PREFIX}_ERROR_SIZE = 9 /* a size is out of its range or above its bound, or the model cannot take it */
} ${prefix}_status;

/* A bool is one byte. The 16-bit floats are passed as their bits. */
typedef enum {
  ${PREFIX}_BOOL = 0,
  ${PREFIX}_INT8 = 1,
  ${PREFIX}_INT16 = 2,
  ${PREFIX}_INT32 = 3,
  ${PREFIX}_INT64 = 4,
  ${PREFIX}_UINT8 = 5,
  ${PREFIX}_UINT16 = 6,
  ${PREFIX}_UINT32 = 7,
  ${PREFIX}_UINT64 = 8,
  ${PREFIX}_BFLOAT16 = 9,
  ${PREFIX}_FLOAT16 = 10,
  ${PREFIX}_FLOAT32 = 11,
  ${PREFIX}_FLOAT64 = 12
} ${prefix}_type;

typedef struct {
  const char *name;
  ${prefix}_type type;
  int rank;
  const int64_t *shape;
  size_t bytes;
  const char *source_name; /* in the model's file */
  const char *const *axes; /* the name or the formula of each size, or NULL if it has none */
} ${prefix}_tensor;

typedef struct {
  const char *name;
  int64_t least, most;
} ${prefix}_range;

/* Describe a dynamic size, an input or an output, or give NULL if there is none at `index`. A tensor
 * has its largest shape here, so a buffer of those bytes serves every run. */
const ${prefix}_range *${prefix}_dim(int index);
const ${prefix}_tensor *${prefix}_input(int index);
const ${prefix}_tensor *${prefix}_output(int index);

typedef struct ${prefix}_context ${prefix}_context;

/* Maps the weights file and takes all the memory that runs need. `threads` counts the caller's;
 * 0 means one for each CPU that the process may use. On failure *context is NULL. */
${prefix}_status ${prefix}_create(${prefix}_context **context, const char *weights_path, int threads);

/* The same, for the contents of the file in memory. They are not copied, so they must outlive
 * the context. They must be aligned to 8 bytes; 64 is faster. */
${prefix}_status ${prefix}_create_from_memory(${prefix}_context **context, const void *weights,
                                      size_t bytes, int threads);

/* Creating a context checks only the size and the header of the weights. This reads them all, and
 * compares their CRC-32 with the one in the code. */
${prefix}_status ${prefix}_verify_weights(const ${prefix}_context *context);

/* Sets the dynamic sizes for the runs that follow. A model that has any needs this before its first
 * run. It takes microseconds, and allocates nothing. */
${prefix}_status ${prefix}_resize(${prefix}_context *context, const int64_t sizes[]);

/* Describe an input or an output at those sizes, until they change. Where the data decides an
 * output's shape, resizing gives the room that it needs, and a run gives the shape that it has. */
const ${prefix}_tensor *${prefix}_current_input(const ${prefix}_context *context, int index);
const ${prefix}_tensor *${prefix}_current_output(const ${prefix}_context *context, int index);

/* Runs the model. Each buffer is aligned for its type, and no output overlaps another buffer.
 * What a run assigns to parameters, the context's next run sees. After an error the outputs are
 * unspecified, the parameters are as they were, and the context can be used again. */
${prefix}_status ${prefix}_run(${prefix}_context *context, const void *const inputs[],
                       void *const outputs[]);

/* Has the run that is under way end after its current kernel, with ${PREFIX}_ERROR_INTERRUPTED. If
 * there is none, nothing happens. Another thread may call this, and so may a signal handler. */
void ${prefix}_interrupt(${prefix}_context *context);

/* Why the last run or resizing failed, or "" if it did not. Valid until the next. */
const char *${prefix}_last_error(const ${prefix}_context *context);

/* Stops the threads and frees the context, which may be NULL. */
void ${prefix}_destroy(${prefix}_context *context);

const char *${prefix}_status_text(${prefix}_status status);

/* The instructions that the kernels use on this CPU, such as "avx2". "plain" is the slowest. */
const char *${prefix}_vector_layer(void);

#ifdef __cplusplus
}
#endif

#endif
