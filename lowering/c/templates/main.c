/* An example of calling the model:
 *
 *   cc -O2 -pthread *.c -lm
 *   ./a.out [SIZE=N...] [WEIGHTS [INPUT... [OUTPUT...]]]
 *
 * Inputs and outputs are files of raw elements. Inputs that are not given are zeros, and dynamic
 * sizes that are not given are the largest. */
#include "model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(int holds, const char *place, const char *cause) {
  if (holds) return;
  fprintf(stderr, "%s: %s\n", place, cause);
  exit(1);
}

static void *allocate(const ${prefix}_tensor *tensor) {
  void *data = calloc(tensor->bytes + 1, 1);
  check(data != NULL, tensor->name, "out of memory");
  return data;
}

static void read_file(const char *path, void *data, size_t bytes) {
  FILE *file = fopen(path, "rb");
  check(file != NULL, path, "cannot be read");
  check(fread(data, 1, bytes, file) == bytes && fgetc(file) == EOF, path, "has the wrong size");
  fclose(file);
}

static void write_file(const char *path, const void *data, size_t bytes) {
  FILE *file = fopen(path, "wb");
  check(file && fwrite(data, 1, bytes, file) == bytes && !fclose(file), path, "cannot be written");
}

static void print(const ${prefix}_tensor *tensor, const void *data) {
  printf("%s [", tensor->name);
  for (int i = 0; i < tensor->rank; i++) printf("%s%lld", i ? ", " : "", (long long)tensor->shape[i]);
  printf("]");
  if (tensor->type == ${PREFIX}_FLOAT32)
    for (size_t i = 0; i < 4 && i < tensor->bytes / sizeof(float); i++)
      printf(" %g", ((const float *)data)[i]);
  printf("\n");
}

/* Takes an argument such as length=12, and says whether it was one. */
static int read_size(const char *argument, int64_t *sizes) {
  for (int i = 0; i < ${PREFIX}_DIM_COUNT; i++) {
    size_t length = strlen(${prefix}_dim(i)->name);
    if (strncmp(argument, ${prefix}_dim(i)->name, length) || argument[length] != '=') continue;
    char *end;
    sizes[i] = strtoll(argument + length + 1, &end, 10);
    check(argument[length + 1] && !*end, argument, "the size must be a number");
    return 1;
  }
  return 0;
}

int main(int argc, char **argv) {
  int next = 1;
  int64_t sizes[${PREFIX}_DIM_COUNT + 1] = {0};
  for (int i = 0; i < ${PREFIX}_DIM_COUNT; i++) sizes[i] = ${prefix}_dim(i)->most;
  while (next < argc && read_size(argv[next], sizes)) next++;
  const char *weights = next < argc ? argv[next++] : "model.weights";
  ${prefix}_context *context;
  ${prefix}_status status = ${prefix}_create(&context, weights, 0);
  if (status == ${PREFIX}_OK) status = ${prefix}_verify_weights(context); /* optional */
  check(status == ${PREFIX}_OK, weights, ${prefix}_status_text(status));
  printf("kernels: %s\n", ${prefix}_vector_layer());
  status = ${prefix}_resize(context, sizes);
  check(status == ${PREFIX}_OK, "error", ${prefix}_last_error(context));

  const void *inputs[${PREFIX}_INPUT_COUNT + 1] = {0};
  void *outputs[${PREFIX}_OUTPUT_COUNT + 1] = {0};
  for (int i = 0; i < ${PREFIX}_INPUT_COUNT; i++) {
    void *data = allocate(${prefix}_current_input(context, i));
    if (next < argc) read_file(argv[next++], data, ${prefix}_current_input(context, i)->bytes);
    inputs[i] = data;
  }
  for (int i = 0; i < ${PREFIX}_OUTPUT_COUNT; i++)
    outputs[i] = allocate(${prefix}_current_output(context, i));

  status = ${prefix}_run(context, inputs, outputs);
  check(status == ${PREFIX}_OK, "error", ${prefix}_last_error(context));

  for (int i = 0; i < ${PREFIX}_OUTPUT_COUNT; i++) {
    print(${prefix}_current_output(context, i), outputs[i]);
    if (next < argc) write_file(argv[next++], outputs[i], ${prefix}_current_output(context, i)->bytes);
    free(outputs[i]);
  }
  for (int i = 0; i < ${PREFIX}_INPUT_COUNT; i++) free((void *)inputs[i]);
  ${prefix}_destroy(context);
  return 0;
}
