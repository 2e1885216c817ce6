/* The jobs of post_norm.h and dots.h. post_norm.py and dots.py mirror them field for field. */
#pragma once

#include <stdint.h>

enum { AFTER_NOTHING, AFTER_RELU, AFTER_GELU };

typedef struct {
    const char *weights; /* [panel][depth][panel width], in whole groups of panels */
    const float *scales; /* one a column if the weights are int8, or null if they are halves */
    const float *bias;
    int64_t depth, columns, activation;
} Matrix;

/* y = activation(bias + x @ weights) + addend? */
typedef struct {
    Matrix matrix;
    const float *x, *addend;
    float *y; /* may be the addend */
    int64_t rows;
} Product;

enum { FLOAT32, FLOAT16, BFLOAT16, INT8 };

/* y = x @ weights.T */
typedef struct {
    const float *x;
    const char *weights; /* [columns][depth], of `type` */
    float *y;
    int64_t rows, columns, depth, type;
} Dots;

/* One post-norm transformer layer, for tokens whose sequences live in a paged cache. */
typedef struct {
    Matrix qkv, out, up, down;
    const float *gammas[2], *betas[2];
    float *x;       /* [rows][width], changed in place */
    float *scratch; /* [rows][4 * width + up's columns] */
    float *cache;   /* this layer's part of page 0: [head][keys, transposed; values] */
    const int32_t *table;                     /* [slot][table_stride]: a sequence's pages */
    const int32_t *slots, *positions, *seen; /* by row; it attends to the first `seen` tokens */
    int64_t rows, heads, page_stride, table_stride;
    int64_t keys_only; /* nothing is wanted but what the cache takes */
    double epsilon;
} PostNorm;
