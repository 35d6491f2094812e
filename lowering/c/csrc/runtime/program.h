/* A model as data: a table of kernel calls, and tables of the sizes and places that they refer to.
 *
 * The steps hold no size. The ops of the kernel dialect state what each kernel means, and a step
 * lists that op's operands in order, and its attributes by name. */
#ifndef MS_PROGRAM_H
#define MS_PROGRAM_H

#include "cpu.h"

/* ---- Layouts ---- */

typedef enum {
  MS_I1, MS_I8, MS_I16, MS_I32, MS_I64, MS_UI8, MS_UI16, MS_UI32, MS_UI64,
  MS_BF16, MS_F16, MS_F32, MS_F64
} ms_type;

typedef struct {
  int64_t size, stride; /* in elements; the stride may be zero or negative */
} ms_axis;

typedef struct {
  ms_type type;
  int item;       /* the bytes of one element */
  int64_t offset; /* of the first element in its buffer, in elements */
  int rank;
  const ms_axis *axes;
} ms_layout;

#define MS_COUNT(type, ...) (int)(sizeof((const type[]){__VA_ARGS__}) / sizeof(type))
#define MS_AXES(...) MS_COUNT(ms_axis, __VA_ARGS__), (const ms_axis[]){__VA_ARGS__}

/* ---- Loop bodies ---- */

/* A function of f32 arrays; y may be x. */
typedef void ms_function(float *y, const float *x, int64_t n);

typedef enum {
  MS_NONE, MS_EXP, MS_ERF, MS_TANH, MS_SQRT, MS_SIGMOID, MS_RELU, MS_RELU6, MS_HARD_SWISH,
  MS_SILU, MS_GELU, MS_GELU_TANH, MS_QUICK_GELU, MS_SIN, MS_COS, MS_FUNCTIONS
} ms_function_name;

typedef union {
  double f64;
  int64_t i64;
  uint64_t ui64;
} ms_wide;

/* A loop body maps MS_BLOCK elements of each input to MS_BLOCK results. The fixed count lets
 * the C compiler vectorise it at -O2, with no tail. Output k starts k * MS_BLOCK ms_wides on. */
enum { MS_BLOCK = 128, MS_MAX_INPUTS = 16, MS_MAX_OUTPUTS = 8 };
#define MS_EACH(i) for (int i = 0; i < MS_BLOCK; i++)
#define MS_BODY_PARAMETERS \
  void *restrict out, const void *const *in, __attribute__((unused)) ms_function *const *functions
typedef void ms_body(MS_BODY_PARAMETERS);

#if defined(MS_STANDALONE) && defined(MS_ABOVE_AVX2)
#define MS_IF_AVX2(...) __VA_ARGS__
#else
#define MS_IF_AVX2(...)
#endif
#if defined(MS_STANDALONE) && defined(MS_ABOVE_AVX512)
#define MS_IF_AVX512(...) __VA_ARGS__
#else
#define MS_IF_AVX512(...)
#endif

/* Defines a body once, and has it compiled for each variant. Its statements follow. */
#define MS_BODY(name)                                                                       \
  MS_INLINE ms_body name;                                                                   \
  MS_VARIANT(name, baseline, unused)                                                        \
  MS_IF_AVX2(MS_VARIANT(name, avx2, target(MS_AVX2_FEATURES)))                              \
  MS_IF_AVX512(MS_VARIANT(name, avx512, target(MS_AVX512_FEATURES)))                        \
  static ms_body *const name##_variants[MS_VARIANTS] = {                                    \
      name##_baseline, MS_IF_AVX2([MS_AVX2] = name##_avx2, )                                \
                           MS_IF_AVX512([MS_AVX512] = name##_avx512)};                      \
  MS_INLINE void name(MS_BODY_PARAMETERS)
#define MS_VARIANT(name, variant, attribute)                                    \
  static __attribute__((attribute)) void name##_##variant(MS_BODY_PARAMETERS) { \
    name(out, in, functions);                                                   \
  }

/* ---- Attributes ---- */

typedef enum {
  MS_REPLACE, MS_ADD, MS_MUL, MS_MIN, MS_MAX, MS_REDUCTIONS, MS_SUM = MS_ADD, MS_PROD = MS_MUL
} ms_reduction;

/* How the bits of an element sort. */
typedef enum { MS_UNSIGNED_KEY, MS_SIGNED_KEY, MS_FLOAT_KEY, MS_BFLOAT_KEY } ms_key_name;

/* The first `inputs` operands are read, and the rest written. */
typedef struct {
  int inputs;
  ms_body *const *body; /* by variant */
  ms_reduction fold;
} ms_loop_attrs;

/* A window on NHWC images: its taps, their spacing, and where the first lies. */
typedef struct {
  int64_t taps_h, taps_w, stride_h, stride_w, dilation_h, dilation_w, top, left;
  ms_function_name activation, last;
} ms_window_attrs;

typedef struct {
  int64_t taps_h, taps_w, stride_h, stride_w, dilation_h, dilation_w, top, left;
  ms_function_name expand_activation, activation, project_activation, last;
} ms_inverted_residual_attrs;

/* Bytes from `least` on that stand for (byte - zero) * scale. With a scale of 0 there is none. */
typedef struct {
  float scale, zero, least, ties_away;
} ms_grid;

enum { MS_PER_TENSOR = 1, MS_PER_BLOCK };

typedef struct {
  int bits, zero, quantize_input;
  int64_t block, columns;
  ms_function_name activation, last;
  ms_grid round_grid, residual_grid, out_grid;
  int64_t taps_h, taps_w, stride_h, stride_w, dilation_h, dilation_w, top, left;
} ms_quantized_attrs;

typedef struct {
  float scale, fill, softcap;
  int nan_to_zero, causal;
  int64_t window;
} ms_attention_attrs;

typedef struct {
  float scales[4], score_threshold, iou_threshold;
  int64_t max_detections, classes_per_detection, detections_per_class;
  int regular;
} ms_detect_attrs;

typedef union {
  ms_loop_attrs elementwise, reduce;
  ms_window_attrs conv2d, winograd_conv2d, depthwise_conv2d, max_pool2d, avg_pool2d;
  ms_inverted_residual_attrs inverted_residual;
  ms_attention_attrs attention;
  ms_detect_attrs detect;
  ms_quantized_attrs quantized_conv2d, quantized_gather, quantized_matmul;
  struct { ms_function_name activation; int transposed; } matmul;
  struct { float epsilon; int centred; } norm;
  struct { int interleaved; } rotary;
  struct { int64_t columns; } gather_columns;
  struct { ms_key_name key; int largest; } top_k;
  struct { ms_reduction reduction; } scatter;
  struct { int exclusive, reverse; } cumsum;
  struct { int reverse; } lstm;
  struct { int misfit; } assert;
  struct { int formula; } bind_symbol;
  struct { int to; } jump, jump_unless;
} ms_attrs;

/* ---- Steps ---- */

typedef enum {
  MS_RETURN,
  MS_JUMP,
  MS_JUMP_UNLESS, /* its operand is true */
  MS_BIND_SYMBOL,
  MS_ASSERT, MS_ATTENTION, MS_AVG_POOL2D, MS_CONV2D, MS_COPY, MS_CUMSUM, MS_DEPTHWISE_CONV2D,
  MS_DETECT, MS_ELEMENTWISE, MS_GATHER, MS_GATHER_COLUMNS, MS_INVERTED_RESIDUAL, MS_IOTA, MS_LSTM,
  MS_MATMUL, MS_MAX_POOL2D, MS_NORM, MS_PACK, MS_QUANTIZED_CONV2D, MS_QUANTIZED_GATHER,
  MS_QUANTIZED_MATMUL, MS_REDUCE, MS_ROTARY, MS_SCATTER, MS_SOFTMAX, MS_TOP_K, MS_WINOGRAD_CONV2D,
  MS_OPCODES
} ms_opcode;

typedef enum {
  MS_ABSENT, MS_INPUT, MS_OUTPUT, MS_WEIGHT, MS_TEMPORARY,
  MS_SLOT, /* a temporary of symbolic size */
  MS_SIZE  /* the value of a formula */
} ms_memory;

/* The buffer `index` of that kind of memory, seen through one of the program's layouts. */
typedef struct {
  ms_memory memory;
  int index, layout;
} ms_operand;

typedef struct {
  ms_opcode opcode;
  int count;
  const ms_operand *operands;
  const char *place; /* what an error names, if the kernel can fail */
  ms_attrs attrs;
} ms_step;

#define MS_OPERANDS(...) \
  .count = MS_COUNT(ms_operand, __VA_ARGS__), .operands = (const ms_operand[]){__VA_ARGS__}
#define MS_NO_OPERAND {MS_ABSENT, 0, 0}

/* ---- Symbolic sizes ---- */

typedef enum {
  MS_SYMBOL, MS_COUNTED, MS_NUMBER, MS_PLUS, MS_TIMES, MS_FLOORDIV, MS_SMALLER
} ms_operation;

/* A symbol, the number `a`, or an operation on the earlier formulas `a` and `b`. MS_COUNTED is
 * the a-th size that follows from data, which never exceeds the formula `b`, unless that is -1. */
typedef struct {
  ms_operation operation;
  int64_t a, b;
} ms_formula;

/* left <= right, or left == right, must hold for two formulas. */
typedef struct {
  int left, right, is_equation;
  const char *demand;
} ms_guard;

/* A slot must have the bytes that a formula gives. */
typedef struct {
  int slot, bytes;
} ms_claim;

/* The first formulas are the symbols that a call gives, and then the flags that steps bind. */
typedef struct {
  const ms_formula *formulas;
  const ms_guard *guards;
  const ms_claim *claims;
  int formula_count, given_count, flag_count, counted_count;
  int guard_count, claim_count, slot_count, layout_count;
  int64_t fixed_bytes; /* of the temporaries, which the slots follow */
} ms_sizing;

typedef struct {
  const ms_step *steps;
  const ms_layout *layouts;
  const size_t *temporaries; /* where each starts in the arena */
  /* NULL if all shapes are static. Else each size, stride and offset in `layouts` is the number of
   * a formula, and a run takes its layouts from an ms_binding. */
  const ms_sizing *sizing;
} ms_program;

#endif
