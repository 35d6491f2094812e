/* Embeds sentences of any length with a BERT-like encoder and one weights file:
 *
 *   ms-compile model.onnx --dim batch_size=1 --dim sequence_length=1:256 -o out
 *   cc -O2 -pthread -Iout examples/embed.c out/model.c -lm -o embed
 *   echo 101 7592 2088 102 | ./embed out/model.weights
 *
 * Each line of the input is a sentence's token ids. Each line of the output is the mean of its
 * tokens' states, scaled to unit length. */
#define _POSIX_C_SOURCE 200809L

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

_Static_assert(MODEL_DIM_COUNT == 1, "only the length may vary: fix the batch with --dim NAME=1");

static void check(int holds, const char *cause) {
  if (holds) return;
  fprintf(stderr, "embed: %s\n", cause);
  exit(1);
}

/* A tensor is described at its largest, so this serves every sentence. */
static void *allocate(const model_tensor *tensor) {
  void *data = calloc(tensor->bytes, 1);
  check(data != NULL, "out of memory");
  return data;
}

/* Stores as many ids as there is room for, and counts them all. */
static int64_t read_ids(char *line, int64_t *ids, int64_t room) {
  int64_t count = 0;
  for (char *word = strtok(line, " \t\r\n"), *end; word; word = strtok(NULL, " \t\r\n"), count++) {
    int64_t id = strtoll(word, &end, 10);
    check(!*end, "a token id must be an integer");
    if (count < room) ids[count] = id;
  }
  return count;
}

/* Adds the other tokens' states to the first one's. */
static void print_embedding(float *states, const model_tensor *described) {
  int64_t tokens = described->shape[1], width = described->shape[2];
  double squares = 0;
  for (int64_t i = width; i < tokens * width; i++) states[i % width] += states[i];
  for (int64_t i = 0; i < width; i++) squares += states[i] * states[i];
  for (int64_t i = 0; i < width; i++) printf("%s%.7f", i ? " " : "", states[i] / sqrt(squares));
  printf("\n");
}

int main(int argc, char **argv) {
  model_context *context;
  model_status status = model_create(&context, argc > 1 ? argv[1] : "model.weights", 0);
  check(status == MODEL_OK, model_status_text(status));

  void *inputs[MODEL_INPUT_COUNT], *outputs[MODEL_OUTPUT_COUNT];
  int64_t *ids = NULL, longest = model_dim(0)->most;
  for (int i = 0; i < MODEL_INPUT_COUNT; i++) {
    check(model_input(i)->type == MODEL_INT64, "the inputs must be int64");
    int64_t *input = inputs[i] = allocate(model_input(i));
    if (!strcmp(model_input(i)->name, "input_ids")) ids = input;
    if (!strcmp(model_input(i)->name, "attention_mask"))
      for (int64_t token = 0; token < longest; token++) input[token] = 1;
  }
  check(ids != NULL, "the model has no input_ids");
  for (int i = 0; i < MODEL_OUTPUT_COUNT; i++) outputs[i] = allocate(model_output(i));

  char *line = NULL;
  for (size_t room = 0; getline(&line, &room, stdin) > 0;) {
    int64_t length = read_ids(line, ids, longest);
    status = model_resize(context, &length);
    if (status == MODEL_OK) status = model_run(context, (const void *const *)inputs, outputs);
    check(status == MODEL_OK, model_last_error(context));
    print_embedding(outputs[0], model_current_output(context, 0));
  }

  free(line);
  for (int i = 0; i < MODEL_INPUT_COUNT; i++) free(inputs[i]);
  for (int i = 0; i < MODEL_OUTPUT_COUNT; i++) free(outputs[i]);
  model_destroy(context);
  return 0;
}
