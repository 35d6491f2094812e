/* The functions of f32 arrays, for kernels that call one by name. */
#ifndef MS_FUNCTIONS_H
#define MS_FUNCTIONS_H

#include "vec.h"

MS_API ms_function ms_exp, ms_erf, ms_tanh, ms_sigmoid, ms_relu, ms_relu6, ms_silu;
MS_API ms_function ms_gelu, ms_gelu_tanh, ms_quick_gelu, ms_hard_swish, ms_sqrt, ms_sin, ms_cos;

#endif
