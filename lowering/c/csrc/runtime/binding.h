/* A program's symbolic sizes at the values of one call, and all that follows from them. */
#ifndef MS_BINDING_H
#define MS_BINDING_H

#include "program.h"

typedef struct {
  int64_t *sizes;      /* the value of each formula */
  int64_t *peaks;      /* the largest that it takes, whatever symbols the steps bind */
  int64_t *capacities; /* the most of each size that follows from data; set before ms_bind */
  int64_t arena_bytes;
  int64_t lacking, needed; /* the last capacity that was too small, and the size that showed it */
  int64_t *lows;       /* scratch, for working out the peaks */
  int64_t *slots;      /* where each starts in the arena */
  ms_layout *layouts;
  const ms_program *program;
  char message[512];
} ms_binding;

/* For a program that has a `sizing`. Returns NULL when out of memory. */
MS_API ms_binding *ms_binding_create(const ms_program *program);
MS_API void ms_binding_destroy(ms_binding *binding);
/* Takes a value for each given symbol. Returns NULL, or why the program cannot run with them. */
MS_API const char *ms_bind(ms_binding *binding, const int64_t *given);
/* Sets the symbol with that formula, and says whether the arena has room for its value. */
MS_API int ms_bind_symbol(ms_binding *binding, int formula, int64_t value);

#endif
