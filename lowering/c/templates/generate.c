/* An example that continues a sequence of token ids, choosing the likeliest each time:
 *
 *   cc -O2 -pthread *.c -lm
 *   ./a.out COUNT TOKEN... [-- SOURCE...]
 *
 * It prints up to COUNT more. An encoder of text gets the token ids after the --. Any other reads
 * its first input, at its largest shape, as raw elements from standard input. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "generator.h"

static void check(const char *error) {
  if (!error) return;
  fprintf(stderr, "error: %s\n", error);
  exit(1);
}

static int64_t number(const char *word) {
  char *end;
  int64_t value = strtoll(word, &end, 10);
  check(*word && !*end ? NULL : "each argument must be an integer");
  return value;
}

#if ${PREFIX}_HAS_INPUTS
/* The first input is the source, and any others are masks that hide nothing. */
static void start(${prefix}_generator *generator, int count, char **source) {
  void *inputs[${FIRST}_INPUT_COUNT];
  int64_t sizes[${FIRST}_DIM_COUNT + 1];
  int is_text = ${prefix}_${first}_input(0)->type == ${FIRST}_INT64;
  for (int i = 0; i < ${FIRST}_DIM_COUNT; i++) sizes[i] = is_text ? count : ${prefix}_${first}_dim(i)->most;
  for (int i = 0; i < ${FIRST}_INPUT_COUNT; i++) {
    const ${prefix}_${first}_tensor *input = ${prefix}_${first}_input(i);
    int64_t *ids = inputs[i] = calloc(input->bytes + 1, 1);
    check(ids ? NULL : "out of memory");
    for (size_t j = 0; input->type == ${FIRST}_INT64 && j < input->bytes / sizeof *ids; j++)
      ids[j] = i || j >= (size_t)count ? 1 : number(source[j]);
    if (!i && !is_text)
      check(fread(ids, 1, input->bytes, stdin) == input->bytes ? NULL : "the input is too short");
  }
  check(${prefix}_start(generator, (const void *const *)inputs, sizes));
  for (int i = 0; i < ${FIRST}_INPUT_COUNT; i++) free(inputs[i]);
}
#else
static void start(${prefix}_generator *generator, int count, char **source) {
  (void)source;
  check(count > 0 ? "this model has no encoder" : ${prefix}_start(generator, NULL, NULL));
}
#endif

int main(int argc, char **argv) {
  check(argc > 2 ? NULL : "the arguments are COUNT TOKEN... [-- SOURCE...]");
  int64_t tokens[argc], count = 0;
  int next = 2;
  while (next < argc && strcmp(argv[next], "--")) tokens[count++] = number(argv[next++]);
  next += next < argc;

  ${prefix}_generator *generator;
  check(${prefix}_create(&generator, ".", 0));
  start(generator, argc - next, argv + next);
  for (int64_t left = number(argv[1]); left > 0; left--, count = 1) {
    const float *logits;
    check(${prefix}_feed(generator, tokens, count, &logits));
    tokens[0] = 0;
    for (int64_t i = 1; i < ${PREFIX}_VOCABULARY; i++)
      if (logits[i] > logits[tokens[0]]) tokens[0] = i;
    if (${prefix}_is_end(tokens[0])) break;
    printf("%lld ", (long long)tokens[0]);
    fflush(stdout);
  }
  printf("\n");
  ${prefix}_destroy(generator);
  return 0;
}
