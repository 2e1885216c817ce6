/* The most multiply-adds that one core can issue: independent chains that never touch memory. */
#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif
#define CHAINS 12

typedef float vec __attribute__((vector_size(4 * LANES)));
volatile float sink;

/* Returns how many floating-point operations it did. */
double burn(long rounds) {
    vec chains[CHAINS], scale = (vec){0} + sink + 0.5f, shift = scale + 1.0f;
    for (int n = 0; n < CHAINS; n++) chains[n] = scale * (float)n;
    for (long round = 0; round < rounds; round++)
#pragma GCC unroll 12
        for (int n = 0; n < CHAINS; n++) chains[n] = chains[n] * scale + shift;
    for (int n = 1; n < CHAINS; n++) chains[0] += chains[n];
    for (int lane = 0; lane < LANES; lane++) sink = chains[0][lane] * 0.0f;
    return 2.0 * LANES * CHAINS * rounds;
}
