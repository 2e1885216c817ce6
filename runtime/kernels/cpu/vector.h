/* Vector arithmetic for the instruction set that the including file has chosen.
 *
 * That file defines LANES, TILE_ROWS, TARGET, `vec` and the macros FMA, MIN and MAX. Every lane
 * runs the same instructions and a partial vector is padded to a whole one, so a number's result
 * never depends on its position.
 */
#include <string.h>

#define INLINE static inline __attribute__((always_inline)) TARGET
/* Given a count, Clang unrolls before inlining has made the bounds constant, and then spills. */
#if defined(__clang__)
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

typedef int32_t ivec __attribute__((vector_size(4 * LANES)));
typedef uint32_t uvec __attribute__((vector_size(4 * LANES)));

/* Subtracting zero changes no value, not even -0, so this compiles to a bare broadcast. */
INLINE vec splat(float x) { return x - (vec){0}; }

INLINE vec load(const float *from) {
    vec v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void store(float *to, vec v) { memcpy(to, &v, sizeof v); }

INLINE vec load_some(const float *from, int64_t count) {
    if (count >= LANES) return load(from);
    float padded[LANES] = {0};
    for (int64_t n = 0; n < count; n++) padded[n] = from[n];
    return load(padded);
}

INLINE void store_some(float *to, vec v, int64_t count) {
    if (count >= LANES) return store(to, v);
    float padded[LANES];
    store(padded, v);
    for (int64_t n = 0; n < count; n++) to[n] = padded[n];
}

/* Adding this rounds a float to an integer and leaves that integer in its low bits. */
#define ROUNDER 12582912.0f

/* e^x = power * (1 + rest), with a power of two. The split keeps e^x - 1 accurate near zero. */
INLINE vec exp_split(vec x, vec *power) {
    x = MIN(splat(80.0f), MAX(splat(-80.0f), x));
    vec shifted = FMA(x, splat(1.44269504f), splat(ROUNDER));
    vec whole = shifted - ROUNDER;
    vec r = FMA(whole, splat(2.12194440e-4f), FMA(whole, splat(-0.693359375f), x));
    vec series = FMA(r, splat(1.0f / 5040), splat(1.0f / 720));
    series = FMA(r, series, splat(1.0f / 120));
    series = FMA(r, series, splat(1.0f / 24));
    series = FMA(r, series, splat(1.0f / 6));
    series = FMA(r, series, splat(0.5f));
    *power = (vec)(((ivec)shifted - (ivec)splat(ROUNDER) + 127) << 23);
    return FMA(r * r, series, r);
}

INLINE vec exponential(vec x) {
    vec power, rest = exp_split(x, &power);
    return FMA(power, rest, power);
}

/* The same to 2e-7 of itself, in half of the time, for x that is known to be within ±80. */
INLINE vec bounded_exponential(vec x) {
    vec shifted = FMA(x, splat(1.44269504f), splat(ROUNDER));
    vec r = FMA(x, splat(1.44269504f), ROUNDER - shifted), square = r * r;
    vec high = FMA(r, splat(0.00132647274f), splat(0.00967151297f));
    vec middle = FMA(r, splat(0.0555073375f), splat(0.240222421f));
    vec low = FMA(r, splat(0.693146978f), splat(1.0f));
    return (vec)((uvec)FMA(square, FMA(square, high, middle), low) + ((uvec)shifted << 23));
}

INLINE vec hyperbolic_tangent(vec x) {
    vec power, rest = exp_split(x + x, &power);
    vec grown = FMA(power, rest, power - 1.0f);
    return grown / (grown + 2.0f);
}

INLINE vec sigmoid(vec x) { return 1.0f / (1.0f + exponential(-x)); }

/* For angles from -π/2 to π/2. */
INLINE vec sine(vec r) {
    vec square = r * r;
    vec series = FMA(square, splat(-1.0f / 39916800), splat(1.0f / 362880));
    series = FMA(square, series, splat(-1.0f / 5040));
    series = FMA(square, series, splat(1.0f / 120));
    series = FMA(square, series, splat(-1.0f / 6));
    return FMA(square * r, series, r);
}

/* sin² has period π, so the sign that reduction by π loses does not matter. */
INLINE vec sine_squared(vec x) {
    vec turns = FMA(x, splat(0.318309886f), splat(ROUNDER)) - ROUNDER;
    vec r = FMA(turns, splat(-3.140625f), x);
    r = FMA(turns, splat(-9.67502594e-4f), r);
    vec y = sine(FMA(turns, splat(-1.50995799e-7f), r));
    return MIN(splat(1.0f), y * y);
}

/* The same to a millionth of itself, in two thirds of the time. */
INLINE vec rough_sine_squared(vec x) {
    vec turns = FMA(x, splat(0.318309886f), splat(ROUNDER)) - ROUNDER;
    vec rest = FMA(x, splat(0.318309886f), -turns), square = rest * rest, fourth = square * square;
    vec low = FMA(square, splat(-32.4679933f), splat(9.86959453f));
    vec high = FMA(square, splat(-29.5957762f), splat(42.6786651f));
    return MIN(splat(1.0f), square * FMA(fourth, FMA(fourth, splat(10.8608641f), high), low));
}

/* x Φ(x), with erfc from Abramowitz and Stegun 7.1.26 (absolute error 1.5e-7). */
INLINE vec gelu(vec x) {
    vec size = MAX(-x, x), z = size * 0.707106781f;
    vec t = 1.0f / FMA(z, splat(0.3275911f), splat(1.0f));
    vec series = FMA(t, splat(1.061405429f), splat(-1.453152027f));
    series = FMA(t, series, splat(1.421413741f));
    series = FMA(t, series, splat(-0.284496736f));
    series = FMA(t, series, splat(0.254829592f));
    vec tail = 0.5f * t * series * exponential(-z * z);
    return FMA(-size, tail, MAX(splat(0.0f), x));
}

/* GELU in its tanh form, since (1 + tanh u) / 2 is the sigmoid of 2 u. */
INLINE vec gelu_tanh(vec x) {
    vec near = MIN(splat(9.0f), MAX(splat(-9.0f), x));
    vec exponent = near * FMA(near * near, splat(-0.0713548163f), splat(-1.59576912f));
    return x / (1.0f + bounded_exponential(exponent));
}

INLINE vec elu(vec x) {
    return MAX(bounded_exponential(MIN(splat(0.0f), MAX(splat(-80.0f), x))) - 1.0f, x);
}

INLINE float sum_lanes(vec v) {
    typedef float quad __attribute__((vector_size(16)));
    quad sum = {v[0], v[1], v[2], v[3]};
    UNROLLED for (int n = 4; n < LANES; n += 4) sum += (quad){v[n], v[n + 1], v[n + 2], v[n + 3]};
    sum += (quad){sum[2], sum[3], sum[2], sum[3]};
    return sum[0] + sum[1];
}
