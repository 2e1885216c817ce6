/* Fetches what a thread's next task will touch, a few lines in each turn of this one's loop.
 *
 * A core can have only about ten lines on their way. Asked for more at once it stalls, so the
 * requests are spread over all of a task's arithmetic.
 */

#define LINE 16 /* floats */
/* The least by which weights are asked for before their use. */
#define WEIGHTS_AHEAD_BYTES 8192
/* Weights as small as this stay in the second-level cache from one block of rows to the next. */
#define RESIDENT_BYTES (256 * 1024)

typedef struct {
    struct {
        uintptr_t at, end;
    } ranges[6]; /* weights, source, two addends and two outputs */
    int count, current;
    int64_t pace; /* bytes a turn */
} Fetch;

INLINE void fetch_range(Fetch *fetch, uintptr_t at, int64_t bytes) {
    fetch->ranges[fetch->count].at = at;
    fetch->ranges[fetch->count++].end = at + bytes;
    fetch->pace += bytes;
}

/* The task multiplies `tiles` tiles by one panel's `size` weights, for the rows [first, stop). */
INLINE Fetch plan_fetch(const Conv *job, int64_t panel, int64_t size, int64_t tiles, int64_t first,
                        int64_t stop) {
    Fetch fetch;
    fetch.count = fetch.current = fetch.pace = 0;
    const int64_t panels = ceil_div(job->columns, panel_columns(job));
    const int64_t bytes = sizeof(float) * size;
    /* The first tile reads the whole panel, so the task before has fetched all but its share. */
    const uintptr_t weights = (uintptr_t)(job->weights + panel * size) + WEIGHTS_AHEAD_BYTES;
    if (first <= job->start || panels * bytes > RESIDENT_BYTES) {
        const int wraps = panel + 1 == panels && stop < job->stop;
        const uintptr_t at = wraps ? (uintptr_t)job->weights : weights + bytes - bytes / tiles;
        fetch_range(&fetch, at, bytes);
    }

    /* Each panel's task fetches its share of the next block's rows. */
    const int64_t next = min64(stop - first, job->stop - stop);
    const int64_t skipped = next * panel / panels, rows = next * (panel + 1) / panels - skipped;
    const View views[] = {job->source, job->addends[0], job->addends[1],
                          {job->outputs[0], job->columns, job->origin},
                          {job->outputs[1], job->columns, job->origin}};
    for (int n = 0; n < 5 && rows > 0; n++) {
        const View *view = &views[n];
        if (!view->data || (n && view->data == job->source.data)) continue;
        const int64_t spacing = sizeof(float) * view->stride;
        const int64_t step = stop + skipped + (n ? 0 : last_tap(job)) - view->origin;
        fetch_range(&fetch, (uintptr_t)view->data + step * spacing, rows * spacing);
    }
    fetch.pace = whole_lines(ceil_div(fetch.pace, tiles * ceil_div(size, TURN * PANEL)));
    return fetch;
}

/* Where the next `turns` turns fetch from, and through `pace` how much each of them does. */
INLINE uintptr_t claim_fetch(Fetch *fetch, int64_t turns, int64_t *pace) {
    *pace = 0;
    if (fetch->current == fetch->count) return 0;
    const uintptr_t at = fetch->ranges[fetch->current].at;
    *pace = fetch->pace;
    fetch->ranges[fetch->current].at += turns * *pace;
    fetch->current += at + turns * *pace >= fetch->ranges[fetch->current].end;
    return at;
}

INLINE uintptr_t fetch_turn(uintptr_t at, int64_t pace) {
    for (const uintptr_t end = at + pace; at < end; at += LINE * sizeof(float))
        __builtin_prefetch((const void *)at, 0, 2);
    return at;
}
