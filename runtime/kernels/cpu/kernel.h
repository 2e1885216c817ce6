/* What the kernel's files share. records.py mirrors these structs field for field. */
#pragma once

#include <stdint.h>

#include "pool.h"
#include "rowwise_jobs.h"
#include "whole_jobs.h"

/* Time-major steps. Those outside [0, length) read as zeros, which is a layer's padding. */
typedef struct {
    const float *data; /* step `origin` */
    int64_t stride, origin, length;
} View;

enum {
    ACTIVATION_NONE, ACTIVATION_LEAKY_RELU, ACTIVATION_SNAKE, ACTIVATION_TANH,
    ACTIVATION_ELU, ACTIVATION_GELU, ACTIVATION_TANH_GELU, ACTIVATION_CLAMP
};
enum { GATE_NONE, GATE_WAVENET, GATE_SWIGLU };
enum {
    METHOD_DIRECT, METHOD_PAIRED, METHOD_COLUMN, METHOD_DEPTHWISE, METHOD_NORM, METHOD_ATTENTION
};

/* An op of networks/ops.py, for the rows [start, stop).
 * The first three methods give y = scale * (gate(bias + conv(source)) + addends).
 */
typedef struct {
    const float *weights; /* [panel][tap or product][depth][panel width], or [tap][depth] */
    const float *bias;    /* [panel][panel width] */
    const float *alpha, *gain; /* Snake's, one a column */
    const float *zeros;        /* `depth` of them */
    int64_t taps, first_tap, dilation, depth, columns, gate, activation, method;
    int64_t spans[2]; /* paired.h takes the first and the last taps in groups this long, or 0 */
    double slope, scale;
    double restores[2]; /* for an addend stored after a leaky ReLU, one over its slope; else 0 */
    View source, addends[2];
    float *outputs[2]; /* y and activation(y), from row `origin`; either may be null */
    float *rings[2];   /* the last `capacity` rows of each output, or null */
    int64_t capacity, origin, start, stop;
    int64_t centres; /* a norm's, as is the next */
    double epsilon;
    int64_t heads, lookback, slots; /* attention's, whose `weights` are a channel's turns a step */
    float *keys;                    /* and values, which the stream keeps */
} Conv;

/* y = gelu?(layer_norm(depthwise?(x))) + addend?, row by row. */
typedef struct {
    const float *x, *addend;
    const float *gamma, *beta;
    const float *weights, *bias; /* the depthwise convolution's: [tap][channel] and [channel] */
    float *y;
    int64_t rows, channels, taps, dilation, gelu;
    double epsilon;
} Norm;

/* Self-attention with learned embeddings for offsets up to `window` steps away. */
typedef struct {
    const float *qkv;                             /* [rows][3][heads][width]; queries are scaled */
    const float *relative_keys, *relative_values; /* [2 * window + 1][width] */
    float *y;                                     /* [rows][heads][width] */
    int64_t rows, heads, width, window;
} Attention;

/* One instruction set's build of the kernels. They return 0, or -1 if memory ran out. */
typedef struct {
    const char *name;
    int lanes;
    int (*convolve)(const Conv *job, int threads);
    void (*normalize)(const Norm *job, int threads);
    int (*attend)(const Attention *job, int threads);
    int (*convolve_whole)(const WholeConv *job, int threads);
    int (*fit)(const Fit *job, int threads);
    int (*recur)(const Recurrence *job, int threads);
    void (*transform)(const Operation *job, int threads);
    void (*dot)(const Dots *job, int threads);
} Isa;

extern const Isa isa_avx512vnni, isa_avx512, isa_avx2, isa_portable;
