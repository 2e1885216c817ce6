/* The way from one panel's sums to memory: gate, addends, scale and activation. */

/* The job's own fields would be read again after every store, since a store might change them. */
typedef struct {
    const float *addends[2]; /* each at the panel's first column, in the row `start` */
    float *outputs[2];
    int64_t addend_strides[2], stride, start;
    int64_t columns; /* of this panel */
    int gated, activation;
    vec scale, slope_or_alpha[2], gain[2];
} Sink;

INLINE Sink open_sink(const Conv *job, int64_t panel) {
    const int64_t column = panel * panel_columns(job);
    Sink sink = {.stride = job->columns, .start = job->start, .scale = splat((float)job->scale)};
    sink.columns = min64(job->columns - column, panel_columns(job));
    sink.gated = (int)job->gated, sink.activation = (int)job->activation;
    for (int n = 0; n < 2; n++) {
        const View *view = &job->addends[n];
        sink.addend_strides[n] = view->stride;
        if (view->data)
            sink.addends[n] = view->data + (job->start - view->origin) * view->stride + column;
        if (job->outputs[n])
            sink.outputs[n] = job->outputs[n] + (job->start - job->origin) * job->columns + column;
    }
    for (int v = 0; v < 2; v++) {
        const int64_t at = v * LANES;
        sink.slope_or_alpha[v] = splat((float)job->slope);
        if (job->activation != ACTIVATION_SNAKE || at >= sink.columns) continue;
        sink.slope_or_alpha[v] = load_some(job->alpha + column + at, sink.columns - at);
        sink.gain[v] = load_some(job->gain + column + at, sink.columns - at);
    }
    return sink;
}

/* Asks for what `emit` will touch, so that it arrives while the tile is being multiplied. */
INLINE void prefetch_row(const Sink *sink, int64_t row) {
    row -= sink->start;
    for (int at = 0; at < PANEL; at += LINE)
        for (int n = 0; n < 2; n++) {
            if (sink->outputs[n]) __builtin_prefetch(sink->outputs[n] + row * sink->stride + at, 1);
            if (sink->addends[n])
                __builtin_prefetch(sink->addends[n] + row * sink->addend_strides[n] + at);
        }
}

INLINE vec activate(const Sink *sink, vec y, int v) {
    switch (sink->activation) {
    case ACTIVATION_LEAKY_RELU:
        return FMA(MIN(splat(0.0f), y), sink->slope_or_alpha[v], MAX(splat(0.0f), y));
    case ACTIVATION_SNAKE:
        return FMA(sine_squared(y * sink->slope_or_alpha[v]), sink->gain[v], y);
    default:
        return hyperbolic_tangent(y);
    }
}

/* `vectors` is a constant, and so is `columns` for a whole panel. */
INLINE void emit_vectors(const int vectors, const int64_t columns, const Sink *sink, int64_t row,
                         vec first, vec second) {
#define EACH_VECTOR for (int v = 0, at = 0; v < vectors; v++, at += LANES)
    vec y[2] = {first, second};
    row -= sink->start;
    for (int n = 0; n < 2 && sink->addends[n]; n++) {
        const float *addend = sink->addends[n] + row * sink->addend_strides[n];
        EACH_VECTOR y[v] += load_some(addend + at, columns - at);
    }
    EACH_VECTOR y[v] *= sink->scale;
    if (sink->outputs[0])
        EACH_VECTOR store_some(sink->outputs[0] + row * sink->stride + at, y[v], columns - at);
    if (!sink->outputs[1]) return;
    EACH_VECTOR y[v] = activate(sink, y[v], v);
    EACH_VECTOR store_some(sink->outputs[1] + row * sink->stride + at, y[v], columns - at);
#undef EACH_VECTOR
}

static TARGET __attribute__((noinline)) void emit_narrow(const Sink *sink, int64_t row, vec first,
                                                         vec second) {
    if (sink->gated) first = hyperbolic_tangent(first) * sigmoid(second);
    if (sink->columns > LANES) emit_vectors(2, sink->columns, sink, row, first, second);
    else emit_vectors(1, sink->columns, sink, row, first, second);
}

INLINE void emit(const Sink *sink, int64_t row, vec first, vec second) {
    if (sink->columns == PANEL) emit_vectors(2, PANEL, sink, row, first, second);
    else emit_narrow(sink, row, first, second);
}
