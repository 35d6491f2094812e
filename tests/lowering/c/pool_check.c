/* Checks the pool on its own. Prints the default number of threads, then that on one CPU. */
#include "runtime/pool.c"

#include <assert.h>
#include <sys/wait.h>

enum { TASKS = 100, ROUNDS = 5 };
static atomic_int hold, held;

static void count_tasks(ms_thread *t, const void *argument) {
  atomic_int *counts = (atomic_int *)argument;
  memset(t->scratch, 1, 4096);
  for (int round = 0; round < ROUNDS; round++) {
    for (int64_t task; (task = ms_next_task(t, 0)) < TASKS;) assert(counts[task]++ == round);
    for (; t->id == 1 && hold; sched_yield()) held = 1;
    ms_barrier(t);
  }
}

static void *run(void *pool) {
  atomic_int *counts = ms_pool_arena(pool, TASKS * sizeof *counts);
  for (int i = 0; i < TASKS; i++) counts[i] = 0;
  assert(!ms_pool_run(pool, count_tasks, counts));
  for (int i = 0; i < TASKS; i++) assert(counts[i] == ROUNDS);
  return NULL;
}

static int team(int threads) {
  ms_pool *pool = ms_pool_create(threads);
  run(pool);
  int count = ms_pool_threads(pool);
  ms_pool_destroy(pool);
  return count;
}

static void run_in_child(ms_pool *pool) {
  int status, child = fork();
  if (!child) {
    alarm(60);
    hold = 0;
    run(pool);
    assert(ms_pool_threads(pool) == 3);
    ms_pool_destroy(pool);
    _exit(0);
  }
  assert(waitpid(child, &status, 0) == child && !status);
}

static int asks_for_huge_pages(void) {
  char line[512];
  int found = 0;
  FILE *file = fopen("/proc/self/smaps", "r");
  while (fgets(line, sizeof line, file)) found |= !strncmp(line, "VmFlags", 7) && strstr(line, " hg");
  fclose(file);
  return found;
}

int main(void) {
  ms_pool *pool = ms_pool_create(3);
  run(pool);
  run_in_child(pool);

  pthread_t other;
  hold = 1;
  assert(!pthread_create(&other, NULL, run, pool));
  while (!held) sched_yield();
  run_in_child(pool); /* The other thread is in the middle of a run. */
  hold = 0;
  pthread_join(other, NULL);

  assert(!asks_for_huge_pages());
  char *arena = ms_pool_arena(pool, 5 << 20);
  memset(arena, 1, 5 << 20);
  assert(asks_for_huge_pages() == !access("/sys/kernel/mm/transparent_hugepage", F_OK));
  assert(!ms_pool_arena(pool, SIZE_MAX) && ms_pool_arena(pool, 100) == arena);
  run(pool);
  ms_pool_destroy(pool);

  printf("%d ", team(0));
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  assert(!sched_setaffinity(0, sizeof one, &one));
  assert(team(9) == 9);
  printf("%d", team(0));
}
