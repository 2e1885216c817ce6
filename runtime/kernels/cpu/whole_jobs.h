/* The jobs of whole.h. whole.py mirrors these structs field for field. */
#pragma once

#include <stdint.h>

enum { BEFORE_NOTHING, BEFORE_LEAKY_RELU, BEFORE_SNAKE, BEFORE_GELU };

/* y = scale * (bias + conv(activation(x * gain + shift)) + addends), for one part of the rows. */
typedef struct {
    const char *weights; /* [product][panel][group of taps][chunk of channels] */
    const float *bias;
    const float *alpha, *inverse_alpha; /* Snake's */
    const float *affine;                /* gains and then shifts, or null */
    const float *x, *addends[2];
    float *y; /* may be one of the addends */
    int64_t x_rows, x_stride, rows, depth, columns;
    int64_t taps, first_tap, dilation, winograd, activation;
    int64_t nested;       /* the groups of taps, 2 or 3, if tiles go in pairs; else 0 */
    int64_t weight_bytes; /* 4 for floats, or 2 or 3 for fixed point */
    int64_t chunk_depth;  /* the channels that share a scale */
    int64_t integers;     /* whether integers.h multiplies them, which takes 2 bytes */
    int64_t part, parts;
    double slope, scale;
} WholeConv;

/* The gains and shifts that give each channel of x a wanted deviation and mean. */
typedef struct {
    const float *x;
    const float *wanted; /* deviations and then means */
    float *affine;
    int64_t rows, stride, channels;
} Fit;

/* The steps [first, stop) of both directions of an LSTM. */
typedef struct {
    const float *gates;   /* from the input: [row][direction][i, f, g, o][width] */
    const float *weights; /* [direction][vector of outputs][width][i, f, g, o][lanes] */
    float *cells;         /* [direction][width] */
    float *y;             /* [row][direction][width] */
    int64_t rows, width, first, stop;
} Recurrence;
