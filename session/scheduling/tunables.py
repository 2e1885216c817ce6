"""The chosen numbers of scheduling and admission. Costs are measured. Times are in seconds."""

# Chunks.

# The first, if that much is ready. It never waits for more than SHORTEST_CHUNK on an idle engine.
FIRST_CHUNK = 0.08
SHORTEST_CHUNK = 0.04
# Hurrying in smaller ones than this would waste the very time that is short.
SMALL_CHUNK = 0.3
# The least for a stream that is far ahead, however slow the machine.
FULL_CHUNK = 0.75
# Chunks that can wait get this much of a round, so it is how long a newcomer waits for them.
DECODE_TIME = 0.02
# A listener with less audio in hand than this, and time for two steps, is about to hear a gap.
MARGIN = 0.1

# Steps on a GPU.

# A listener with less than CUSHION generated is owed a place in each step, which nobody new is
# admitted to. That covers most whole replies, so no work is put off to come back as a wave.
# With less than DANGER, they come even before newcomers who have been admitted.
CUSHION, DANGER = 8.0, 2.0
# What a crowd may add to the time that a lone stream's round takes: so long, or this part of a
# frame if that is more. Longer frames need fewer rounds for a start, so each round may be longer.
CROWD_TIME, CROWD_FRAMES = 0.015, 3 / 8
# Work that nobody needs yet fills a step only to this part of its width, so that starts are quick.
EARLY_SHARE = 1 / 3
# The least width of a step that has no frame to keep up with, and the crowd that measures a device
# at start-up.
NARROWEST, REHEARSED = 32, 256
# From so many streams on, a step's time grows in line with them, so it tells what a crowd costs.
# Were more needed, an estimate that admits too few would never meet the step that corrects it.
TELLING = 64

# Looking ahead.

# Audio that may lie unread in a front end.
CREDIT = 4.0
# No segment is begun with so much undecoded, and one under way pauses at the second figure.
# An ordinary segment is finished by then: a paused one would keep its place in the model's cache.
BEGIN_WITHIN, PAUSE_AT = 8.0, 30.0
# What a segment of unknown length is taken to last: about 250 characters. And the shortest: a word.
LONG_SEGMENT, SHORT_SEGMENT = 15.0, 0.5
# The longest that a first chunk is held back for a next sentence whose text is still arriving.
TEXT_WAIT = 1.5
# The longest that a model waits, in the middle of a segment, for a caller who has stopped sending.
UNFINISHED_WAIT = 10.0

# Admission.

# Listeners may claim this part of the engine. The rest is for starts and for estimates that err.
LOAD_LIMIT = 0.8
# On a CPU, newcomers and listeners with less than DANGER in hand may claim this part.
DANGER_LIMIT = 0.6
# On a CPU, a newcomer is admitted if no more than this much work is to be done before its own.
LONGEST_QUEUE = 4.0
# A conversation under way may go this far past the limits that a new one meets.
UNDER_WAY_ALLOWANCE = 1.1
# How long an utterance waits for a place, and how many of either kind may wait in one front end.
PATIENCE, MOST_WAITING = 0.3, 256
# A newcomer whose team holds fewer places than another is ranked as if it had come so much sooner.
HEAD_START = 2.0
# A client that has sent and read nothing for this long, and has no audio left, is not listening.
ABANDONED = 2.0
# Costs are averaged over so much of the engine's work, so an idle server keeps what it learned.
AVERAGED_OVER = 3.0
