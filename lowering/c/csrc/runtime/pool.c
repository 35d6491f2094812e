/* The team of threads. The caller of ms_pool_run is thread 0; with MS_NO_THREADS it is alone. */
#include "pool.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#ifndef MS_NO_THREADS
#include <pthread.h>
#include <sched.h>
#include <unistd.h>
#endif

typedef struct {
  /* Between two barriers one of these counts the tasks, while its owner clears the other. */
  _Alignas(MS_ALIGN) atomic_llong taken[2];
  _Alignas(MS_ALIGN) ms_thread thread;
#ifndef MS_NO_THREADS
  pthread_t handle;
#endif
} pool_member;

struct ms_pool {
  _Alignas(MS_ALIGN) atomic_int arrived;
  _Alignas(MS_ALIGN) atomic_uint barriers; /* how many have been passed */
  int failed;                              /* `failing`, as it was at the last barrier */
  _Alignas(MS_ALIGN) atomic_uint runs;     /* how many have been started */
  ms_job *job;                             /* NULL tells the workers to leave */
  const void *argument;
  atomic_int failing; /* an ms_failure */
  char message[512];
  int wanted, count;
  pool_member *members;
  char *_Atomic mapping; /* each thread's scratch, and then the arena */
  char *arena;
  size_t mapped_bytes, arena_bytes;
#ifndef MS_NO_THREADS
  pid_t process; /* where the workers live; 0 before they start */
  atomic_int sleepers;
  pthread_mutex_t mutex;
  pthread_cond_t wake;
#endif
};

MS_API int64_t ms_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

#ifndef MS_NO_THREADS

enum { SPINS = 64, PATIENCE_NS = 500000, MAX_THREADS = 1024 };

#ifndef MS_CGROUPS
#define MS_CGROUPS "/sys/fs/cgroup"
#endif
#ifndef MS_OWN_CGROUPS
#define MS_OWN_CGROUPS "/proc/self/cgroup"
#endif

/* Reads up to two numbers from a file of a cgroup. */
static void pool_read(const char *mount, const char *group, const char *name, long long *numbers) {
  char path[sizeof MS_CGROUPS + 600];
  snprintf(path, sizeof path, MS_CGROUPS "%s%s/%s", mount, group, name);
  FILE *file = fopen(path, "re");
  if (file && fscanf(file, "%lld %lld", &numbers[0], &numbers[1]) < 1) numbers[0] = 0;
  if (file) fclose(file);
}

/* Lowers `cpus` to the quota, rounded up, of a cgroup and of those above it. */
static int pool_within_group(int cpus, int version, char *group) {
  for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
    *end = 0;
    long long limit[3] = {0}; /* the quota, then the period */
    if (version == 2) {
      pool_read("", group, "cpu.max", limit);
    } else {
      pool_read("/cpu", group, "cpu.cfs_quota_us", limit);
      pool_read("/cpu", group, "cpu.cfs_period_us", limit + 1);
    }
    if (limit[0] > 0 && limit[1] > 0 && limit[0] / limit[1] < cpus)
      cpus = (int)((limit[0] - 1) / limit[1] + 1);
  }
  return cpus;
}

/* A line is "0::GROUP" for cgroup v2, and "N:CONTROLLERS:GROUP" for v1. */
static int pool_within_quota(int cpus) {
  char line[600], controllers[64], group[512];
  FILE *file = fopen(MS_OWN_CGROUPS, "re");
  while (file && fgets(line, sizeof line, file)) {
    if (sscanf(line, "0::%511[^\n]", group) == 1) {
      cpus = pool_within_group(cpus, 2, group);
    } else if (sscanf(line, "%*d:%63[^:]:%511[^\n]", controllers, group) == 2) {
      for (char *rest = controllers, *name; (name = strsep(&rest, ","));)
        if (!strcmp(name, "cpu")) cpus = pool_within_group(cpus, 1, group);
    }
  }
  if (file) fclose(file);
  return cpus;
}

static int pool_allowed_cpus(void) {
#ifdef CPU_COUNT
  cpu_set_t allowed;
  if (!sched_getaffinity(0, sizeof allowed, &allowed)) return CPU_COUNT(&allowed);
#endif
  long online = sysconf(_SC_NPROCESSORS_ONLN);
  return online > 0 ? (int)online : 1;
}

static int pool_size(int threads) {
  if (threads <= 0) threads = pool_within_quota(pool_allowed_cpus());
  return threads < MAX_THREADS ? threads : MAX_THREADS;
}

/* Waits for a counter to move on from `seen`: spinning, though giving way to any thread that
 * needs this core, and then asleep. */
static void pool_await(ms_pool *pool, atomic_uint *counter, unsigned seen) {
  for (int64_t deadline = 0;; sched_yield()) {
    for (int spin = 0; spin < SPINS; spin++) {
      if (atomic_load(counter) != seen) return;
#if defined(__x86_64__) || defined(__i386__)
      __builtin_ia32_pause();
#elif defined(__aarch64__) || (defined(__arm__) && __ARM_ARCH >= 7)
      __asm__ volatile("yield");
#endif
    }
    if (!deadline)
      deadline = ms_nanoseconds() + PATIENCE_NS;
    else if (ms_nanoseconds() > deadline)
      break;
  }
  pthread_mutex_lock(&pool->mutex);
  atomic_fetch_add(&pool->sleepers, 1);
  while (atomic_load(counter) == seen) pthread_cond_wait(&pool->wake, &pool->mutex);
  atomic_fetch_sub(&pool->sleepers, 1);
  pthread_mutex_unlock(&pool->mutex);
}

static void pool_advance(ms_pool *pool, atomic_uint *counter) {
  atomic_fetch_add(counter, 1);
  if (!atomic_load(&pool->sleepers)) return;
  pthread_mutex_lock(&pool->mutex);
  pthread_cond_broadcast(&pool->wake);
  pthread_mutex_unlock(&pool->mutex);
}

static void *pool_work(void *argument) {
  ms_thread *t = argument;
  for (unsigned seen = 0;; seen++) {
    pool_await(t->pool, &t->pool->runs, seen);
    if (!t->pool->job) return NULL;
    t->pool->job(t, t->pool->argument);
    ms_barrier(t);
  }
}

/* Starts the workers on first use, and again in a forked child, which inherits none. If the
 * system refuses some, the team is smaller. */
static void pool_start(ms_pool *pool) {
  if (pool->process == getpid()) return;
  pool->process = getpid();
  pool->arrived = pool->sleepers = 0;
  for (int i = 0; i < pool->wanted; i++) pool->members[i].taken[0] = pool->members[i].taken[1] = 0;
  pool->runs = 0;
  pthread_mutex_init(&pool->mutex, NULL);
  pthread_cond_init(&pool->wake, NULL);
  int count = 1;
  for (; count < pool->wanted; count++) {
    pool_member *member = &pool->members[count];
    if (pthread_create(&member->handle, NULL, pool_work, &member->thread)) break;
  }
  pool->count = count;
  for (int i = 0; i < count; i++) pool->members[i].thread.count = count;
}

static void pool_stop(ms_pool *pool) {
  if (pool->process != getpid()) return;
  pool->job = NULL;
  pool_advance(pool, &pool->runs);
  for (int i = 1; i < pool->count; i++) pthread_join(pool->members[i].handle, NULL);
  pthread_cond_destroy(&pool->wake);
  pthread_mutex_destroy(&pool->mutex);
}

#else

#define pool_size(threads) ((void)(threads), 1)
#define pool_await(pool, counter, seen) ((void)(seen))
#define pool_advance(pool, counter) ((void)++*(counter))
#define pool_start(pool) ((void)0)
#define pool_stop(pool) ((void)0)

#endif

enum { POOL_HUGE_PAGE = 2 << 20 };

/* A huge page is resident as a whole. So a small arena gets none, and nor does a short tail. */
MS_API void *ms_pool_arena(ms_pool *pool, size_t bytes) {
  if (pool->mapping && bytes <= pool->arena_bytes) return pool->arena;
  size_t scratch = (size_t)pool->wanted * MS_SCRATCH, slack = 2 * POOL_HUGE_PAGE;
  if (bytes > SIZE_MAX - scratch - slack) return NULL;
  size_t mapped = scratch + bytes + slack;
  char *mapping = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return NULL;
  char *start = mapping;
#ifdef MADV_HUGEPAGE
  if (bytes >= POOL_HUGE_PAGE / 2) {
    start += -(uintptr_t)mapping % POOL_HUGE_PAGE;
    size_t pages = (scratch + bytes + POOL_HUGE_PAGE / 2) / POOL_HUGE_PAGE;
    madvise(start, pages * POOL_HUGE_PAGE, MADV_HUGEPAGE);
  }
#endif
  /* If another thread forks in here, the child finds no arena, and maps its own. */
  char *old = pool->mapping;
  pool->mapping = NULL;
  if (old) munmap(old, pool->mapped_bytes);
  pool->mapped_bytes = mapped;
  pool->arena_bytes = bytes;
  pool->arena = start + scratch;
  for (int i = 0; i < pool->wanted; i++) {
    pool->members[i].thread.scratch = start + (size_t)i * MS_SCRATCH;
    pool->members[i].thread.shared = start;
  }
  pool->mapping = mapping;
  return pool->arena;
}

MS_API ms_pool *ms_pool_create(int threads) {
  ms_pool *pool = aligned_alloc(MS_ALIGN, sizeof *pool);
  if (!pool) return NULL;
  memset(pool, 0, sizeof *pool);
  pool->wanted = pool_size(threads);
  pool->count = 1;
  pool->members = aligned_alloc(MS_ALIGN, pool->wanted * sizeof *pool->members);
  for (int i = 0; pool->members && i < pool->wanted; i++)
    pool->members[i] = (pool_member){.thread = {pool, i, 1, NULL, NULL}};
  if (pool->members && ms_pool_arena(pool, 0)) return pool;
  ms_pool_destroy(pool);
  return NULL;
}

MS_API int ms_pool_threads(const ms_pool *pool) { return pool->count; }

MS_API void ms_pool_destroy(ms_pool *pool) {
  if (!pool) return;
  pool_stop(pool);
  if (pool->mapping) munmap(pool->mapping, pool->mapped_bytes);
  free(pool->members);
  free(pool);
}

MS_API const char *ms_pool_run(ms_pool *pool, ms_job *job, const void *argument) {
  pool_start(pool);
  pool->job = job;
  pool->argument = argument;
  pool->failing = 0;
  pool_advance(pool, &pool->runs);
  job(&pool->members[0].thread, argument);
  if (!ms_barrier(&pool->members[0].thread)) return NULL;
  return pool->failed == MS_INTERRUPTED ? "the run was interrupted" : pool->message;
}

MS_API void ms_pool_interrupt(ms_pool *pool) {
  int running = MS_NO_FAILURE;
  atomic_compare_exchange_strong(&pool->failing, &running, MS_INTERRUPTED);
}

MS_API int ms_barrier(ms_thread *t) {
  ms_pool *pool = t->pool;
  unsigned seen = atomic_load(&pool->barriers);
  atomic_store_explicit(&pool->members[t->id].taken[~seen & 1], 0, memory_order_relaxed);
  if (atomic_fetch_add(&pool->arrived, 1) + 1 < t->count) {
    pool_await(pool, &pool->barriers, seen);
  } else {
    atomic_store_explicit(&pool->arrived, 0, memory_order_relaxed);
    pool->failed = atomic_load(&pool->failing);
    pool_advance(pool, &pool->barriers);
  }
  return pool->failed;
}

MS_API int64_t ms_next_task(ms_thread *t, int owner) {
  unsigned phase = atomic_load_explicit(&t->pool->barriers, memory_order_relaxed) & 1;
  return atomic_fetch_add_explicit(&t->pool->members[owner].taken[phase], 1, memory_order_relaxed);
}

MS_API ms_failure ms_pool_failure(const ms_pool *pool) { return (ms_failure)pool->failed; }

MS_API void ms_fail(ms_thread *t, ms_failure kind, const char *format, ...) {
  if (atomic_exchange(&t->pool->failing, kind) > MS_INTERRUPTED) return;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(t->pool->message, sizeof t->pool->message, format, arguments);
  va_end(arguments);
}
