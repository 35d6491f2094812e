/* A team of threads, and the memory that it works in. */
#ifndef MS_POOL_H
#define MS_POOL_H

#include "base.h"

typedef struct ms_pool ms_pool;

typedef struct {
  ms_pool *pool;
  int id, count;
  void *scratch; /* MS_SCRATCH bytes of this thread's own, aligned to MS_ALIGN */
  void *shared;  /* thread 0's scratch, for what threads hand to each other across a barrier */
} ms_thread;

enum { MS_ALIGN = 64, MS_SCRATCH = 768 << 10 };

typedef void ms_job(ms_thread *t, const void *argument);

/* threads = 0 takes the CPUs that the process may use. Returns NULL when out of memory. */
MS_API ms_pool *ms_pool_create(int threads);
MS_API void ms_pool_destroy(ms_pool *pool);
/* How many threads the last run had. */
MS_API int ms_pool_threads(const ms_pool *pool);
/* An arena of at least `bytes`, or NULL. It is the pool's, and moves only when it has to grow. */
MS_API void *ms_pool_arena(ms_pool *pool, size_t bytes);
/* Runs the job on every thread. Returns NULL, or what went wrong. One call at a time. */
MS_API const char *ms_pool_run(ms_pool *pool, ms_job *job, const void *argument);
/* Waits for the team. Tells all its threads alike whether a kernel has failed. */
MS_API int ms_barrier(ms_thread *t);
/* Hands out 0, 1, 2... from the queue of the thread `owner`, starting again at each barrier. Any
 * thread may take from any queue, but from its own most cheaply. */
MS_API int64_t ms_next_task(ms_thread *t, int owner);

/* Ends the run that is under way at its next barrier, unless a kernel fails before that. Any thread
 * may call it, and so may a signal handler. */
MS_API void ms_pool_interrupt(ms_pool *pool);

typedef enum {
  MS_NO_FAILURE, MS_INTERRUPTED, MS_BAD_INDEX, MS_FALSE_ASSERTION, MS_BAD_SIZE
} ms_failure;
MS_API void ms_fail(ms_thread *t, ms_failure kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Why the last run failed. */
MS_API ms_failure ms_pool_failure(const ms_pool *pool);

MS_API int64_t ms_nanoseconds(void);

#endif
