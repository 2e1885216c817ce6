/* The way from one panel's sums to memory: gate, addends, scale and activation. */

/* The job's own fields would be read again after every store, since a store might change them. */
typedef struct {
    const float *addends[2]; /* each at the panel's first column, in the row `start` */
    float *outputs[2];
    int64_t addend_strides[2], stride, start, stop;
    int64_t columns; /* of this panel */
    int gate, activation;
    vec scale, restores[2], slope_or_alpha[2], gain[2];
} Sink;

INLINE Sink open_sink(const Conv *job, int64_t panel) {
    const int64_t column = panel * panel_columns(job);
    Sink sink = {.stride = job->columns, .start = job->start, .stop = job->stop};
    sink.scale = splat((float)job->scale);
    sink.columns = min64(job->columns - column, panel_columns(job));
    sink.gate = (int)job->gate, sink.activation = (int)job->activation;
    for (int n = 0; n < 2; n++) {
        const View *view = &job->addends[n];
        sink.addend_strides[n] = view->stride;
        sink.restores[n] = splat(job->restores[n] ? (float)job->restores[n] : 1.0f);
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

INLINE vec activate(const int activation, const Sink *sink, vec y, int v) {
    switch (activation) {
    case ACTIVATION_LEAKY_RELU:
        return FMA(MIN(splat(0.0f), y), sink->slope_or_alpha[v], MAX(splat(0.0f), y));
    case ACTIVATION_SNAKE:
        return FMA(sine_squared(y * sink->slope_or_alpha[v]), sink->gain[v], y);
    case ACTIVATION_ELU:
        return elu(y);
    case ACTIVATION_GELU:
        return gelu(y);
    case ACTIVATION_TANH_GELU:
        return gelu_tanh(y);
    case ACTIVATION_CLAMP:
        return MIN(splat(1.0f), MAX(splat(-1.0f), y));
    default:
        return hyperbolic_tangent(y);
    }
}

INLINE vec through_gate(int gate, vec first, vec second) {
    if (gate == GATE_SWIGLU) return first * sigmoid(first) * second;
    return hyperbolic_tangent(first) * sigmoid(second);
}

/* One row. `vectors` is a constant, and where it matters so are the next two arguments. */
INLINE void emit_vectors(const int vectors, const int64_t columns, const int activation,
                         const Sink *sink, int64_t row, vec first, vec second) {
#define EACH_VECTOR UNROLLED for (int v = 0, at = 0; v < vectors; v++, at += LANES)
    vec y[2] = {first, second};
    row -= sink->start;
    UNROLLED for (int n = 0; n < 2; n++) {
        if (!sink->addends[n]) break;
        EACH_VECTOR {
            const vec addend = load_some(sink->addends[n] + row * sink->addend_strides[n] + at,
                                         columns - at);
            y[v] += MIN(addend, addend * sink->restores[n]);
        }
    }
    EACH_VECTOR y[v] *= sink->scale;
    if (sink->outputs[0])
        EACH_VECTOR store_some(sink->outputs[0] + row * sink->stride + at, y[v], columns - at);
    if (!sink->outputs[1]) return;
    EACH_VECTOR y[v] = activate(activation, sink, y[v], v);
    EACH_VECTOR store_some(sink->outputs[1] + row * sink->stride + at, y[v], columns - at);
#undef EACH_VECTOR
}

INLINE void emit_each(const int vectors, const int64_t columns, const int activation,
                      const Sink *shared, const int64_t *rows, int64_t shift, int height,
                      Sums sums) {
    const Sink sink = *shared;
    for (int r = 0; r < height; r++) {
        const int64_t row = rows[r] + shift;
        if (row < sink.start || row >= sink.stop) continue;
        vec first = sums[r][0];
        if (vectors == 1 && sink.gate) first = through_gate(sink.gate, first, sums[r][1]);
        emit_vectors(vectors, columns, activation, &sink, row, first, sums[r][vectors - 1]);
    }
}

/* A tile whose rows are `rows[r] + shift`. Those that the job does not want are left out. */
static TARGET __attribute__((noinline)) void emit(const Sink *sink, const int64_t *rows,
                                                  int64_t shift, int height, Sums sums) {
#define EMIT(vectors, columns, activation) \
    emit_each(vectors, columns, activation, sink, rows, shift, height, sums)
    if (sink->columns == PANEL && (sink->activation == ACTIVATION_LEAKY_RELU || !sink->outputs[1]))
        EMIT(2, PANEL, ACTIVATION_LEAKY_RELU);
    else if (sink->columns == PANEL && sink->activation == ACTIVATION_SNAKE)
        EMIT(2, PANEL, ACTIVATION_SNAKE);
    else if (sink->columns == PANEL && sink->activation == ACTIVATION_ELU)
        EMIT(2, PANEL, ACTIVATION_ELU);
    else if (sink->columns == PANEL) EMIT(2, PANEL, sink->activation);
    else if (sink->columns > LANES) EMIT(2, sink->columns, sink->activation);
    else if (sink->columns == LANES) EMIT(1, LANES, sink->activation);
    else EMIT(1, sink->columns, sink->activation);
#undef EMIT
}
