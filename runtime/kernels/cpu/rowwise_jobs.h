/* The jobs of rowwise.h and dots.h. rowwise.py and dots.py mirror them field for field. */
#pragma once

#include <stdint.h>

enum { FLOAT32, FLOAT16, BFLOAT16, INT8 };
enum { AFTER_NOTHING, AFTER_RELU, AFTER_GELU, AFTER_TANH_GELU, AFTER_SILU };

typedef struct {
    const char *weights; /* [panel][depth][panel width], in whole groups of panels */
    const float *scales; /* one a column, if the weights are int8 */
    const float *bias;
    int64_t depth, columns, type, activation;
} Matrix;

/* Where a row stands in its sequence. It attends to the first `seen` tokens, and the token after
 * the first `prefix` begins a new page.
 */
typedef struct {
    int32_t slot, position, seen, prefix;
} Place;

/* One layer's part of a paged cache. */
typedef struct {
    float *cache;         /* in page 0: [key-value head][keys, transposed; values] */
    const float *turns;   /* [position][pair of channels][cosine, sine], or null */
    const int32_t *table; /* [slot][table_stride]: a sequence's pages */
    const Place *places;  /* by row */
    int64_t heads, kv_heads, head_width, page_stride, table_stride;
} Paged;

enum {
    DO_PRODUCT,      /* y = activation(bias + x @ weights) + addend? */
    DO_NORM,         /* y = layer_norm(x) * gamma + beta */
    DO_MULTIPLY_ADD, /* y = x * factor + addend */
    DO_STORE,        /* x is queries, keys and values, and the cache takes the last two */
    DO_ATTEND,       /* y = what x's queries find in the cache */
};

typedef struct {
    int64_t kind, rows, width;
    const float *x, *factor, *addend;
    float *y;
    int64_t factor_stride, addend_stride;
    const float *gamma, *beta;
    double epsilon;
    Matrix matrix;
    Paged paged;
} Operation;

/* y = x @ weights.T */
typedef struct {
    const float *x;
    const char *weights; /* [columns][depth], of `type` */
    float *y;
    int64_t rows, columns, depth, type;
} Dots;
