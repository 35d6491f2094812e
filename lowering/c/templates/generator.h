/* A decoder with a key/value cache, compiled by ms-opt. Build all the .c files of this folder but
 * main.c into your program, with -O2 -pthread, and link with -lm.
 *
 * A generator continues one sequence, and runs one call at a time. */
#ifndef ${PREFIX}_GENERATOR_H
#define ${PREFIX}_GENERATOR_H

#include "step.h"
$includes
#ifdef __cplusplus
extern "C" {
#endif

#define ${PREFIX}_VOCABULARY $vocabulary
#define ${PREFIX}_POSITIONS $positions
/* If so, ${prefix}_start takes the inputs and the sizes that $first.h describes. */
#define ${PREFIX}_HAS_INPUTS $has_context

typedef struct ${prefix}_generator ${prefix}_generator;

/* Each function that can fail returns NULL, or else why it did. That text is valid until the next
 * call. */

/* Maps the .weights files in `folder`, and reserves the cache, of which only the filled part takes
 * memory. `threads` is as for ${prefix}_step_create. On failure *generator is NULL. */
const char *${prefix}_create(${prefix}_generator **generator, const char *folder, int threads);

/* Begins a sequence, and runs the encoder if there is one. If not, pass NULL twice. */
const char *${prefix}_start(${prefix}_generator *generator, const void *const inputs[],
                        const int64_t sizes[]);

/* Appends tokens, and allocates nothing. *logits then points at the ${PREFIX}_VOCABULARY logits that
 * follow the last one, until the next call. A failure appends none. */
const char *${prefix}_feed(${prefix}_generator *generator, const int64_t *tokens, int64_t count,
                       const float **logits);

/* Whether the model's configuration names this token as one that ends a text. */
int ${prefix}_is_end(int64_t token);

void ${prefix}_destroy(${prefix}_generator *generator);

#ifdef __cplusplus
}
#endif

#endif
