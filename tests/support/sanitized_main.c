/* Runs ms_main on an image of its memory, in which only the listed buffers may be touched.
 *
 *   a.out THREADS IMAGE BYTES ARENA WEIGHTS INPUTS NUMBERS [START SIZE]...
 *
 * The buffers are the weights, the inputs, the outputs, and then those in the arena. NUMBERS are
 * the values of the symbols, the capacities, and then where the slots start. The program also
 * defines `tamper`, where a test may plant a fault that each thread then commits. */
#include "runtime/kernels.h"

#include <assert.h>
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

extern const ms_program ms_main;
void tamper(ms_thread *t, ms_frame *frame);

/* The pool's scratch areas touch each other and the arena. This one has bounds, and holds NaN. */
static void with_own_scratch(ms_thread *t, const void *argument) {
  ms_thread own = *t;
  ms_frame frame = *(const ms_frame *)argument;
  own.scratch = memset(aligned_alloc(MS_ALIGN, MS_SCRATCH), 0xFF, MS_SCRATCH);
  tamper(&own, &frame);
  ms_walk(&own, &frame);
  free(own.scratch);
}

static void touch_the_ends(ms_thread *t, const void *argument) {
  char *scratch = t->scratch, *last = (char *)argument;
  scratch[0] = scratch[MS_SCRATCH - 1] = last[-t->id] = 1;
}

/* A pool that has been in use: its workers have slept and woken, and its arena has moved. */
static ms_pool *used_pool(int threads) {
  ms_pool *pool = ms_pool_create(threads);
  for (size_t bytes = 64; bytes < 1 << 24; bytes <<= 8, usleep(2000)) {
    char *last = (char *)ms_pool_arena(pool, bytes) + bytes - 1;
    assert(!ms_pool_run(pool, touch_the_ends, last));
  }
  return pool;
}

int main(int argc, char **argv) {
  enum { FIRST = 8 };
  size_t bytes = atoll(argv[3]);
  char *image = aligned_alloc(MS_ALIGN, bytes);
  FILE *file = fopen(argv[2], "r+b");
  assert(file && fread(image, 1, bytes, file) == bytes);

  void *buffers[argc];
  ASAN_POISON_MEMORY_REGION(image, bytes);
  for (int i = FIRST; i < argc; i += 2) {
    buffers[(i - FIRST) / 2] = image + atoll(argv[i]);
    ASAN_UNPOISON_MEMORY_REGION(image + atoll(argv[i]), atoll(argv[i + 1]));
  }
  void **inputs = buffers + atoi(argv[5]), **outputs = inputs + atoi(argv[6]);
  ms_frame frame = {.program = &ms_main,
                    .layer = ms_this_layer(),
                    .weights = (const void **)buffers,
                    .inputs = (const void **)inputs,
                    .outputs = outputs,
                    .arena = image + atoll(argv[4])};

  const char *error = NULL;
  if (ms_main.sizing) {
    char *numbers = argv[7];
    int64_t given[ms_main.sizing->given_count + 1];
    for (int i = 0; i < ms_main.sizing->given_count; i++) given[i] = strtoll(numbers, &numbers, 10);
    frame.binding = ms_binding_create(&ms_main);
    for (int i = 0; i < ms_main.sizing->counted_count; i++)
      frame.binding->capacities[i] = strtoll(numbers, &numbers, 10);
    error = ms_bind(frame.binding, given);
    for (int i = 0; i < ms_main.sizing->slot_count; i++)
      frame.binding->slots[i] = strtoll(numbers, &numbers, 10);
  }

  ms_pool *pool = used_pool(atoi(argv[1]));
  if (!error) error = ms_pool_run(pool, with_own_scratch, &frame);
  fputs(error ? error : "", stdout);
  ms_pool_destroy(pool);

  ASAN_UNPOISON_MEMORY_REGION(image, bytes);
  rewind(file);
  assert(fwrite(image, 1, bytes, file) == bytes && !fclose(file));
  free(image);
}
