"""Cuts, reads and prompts an utterance's text, a bounded amount at a time."""

import copy
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from ...errors import BadInputError
from ...models.description import Intake, Prompter, Reference
from ...text.controls.inserts import NOTATED, Insert
from ...text.controls.style import Style
from ...text.passages import Cutter, Gap, Passage
from ...text.phonetics import plain_ipa
from ...text.pronunciations import Pronunciations
from ...text.reading import Reader, Reading
from ...text.segmenter import Segmenter
from ...text.unreadable import advice, skip_unreadable
from ..events import Ignored
from .begun import Begun
from .halving import middle_of, part
from .joiner import Draft, Joiner, speech_seconds
from .settings import Settings
from .unspoken import Mark

# Seconds that a paragraph adds to a sentence's pause, at the usual speed.
_PARAGRAPH = 0.4
# The most that all the breaks between two words may add up to.
_LONGEST_SILENCE = 10.0
# A segment may grow so many times its model's limit when it is read out, before it is halved.
_GROWTH = 2


class Cue(NamedTuple):
    """A segment that is ready for the engine. With no prompt, it has nothing to say."""

    text: str
    # Its words' places count from the start of the utterance's text.
    reading: Reading
    prompt: Any | None
    phonemes: Sequence[Sequence[str]] | None
    settings: Settings
    # The seconds that its speech may be expected to last.
    length: float
    # Seconds of silence: before it, if there is speech on both sides, and after it in any case.
    pause: float = 0.0
    silence: float = 0.0
    ignored: tuple[Ignored, ...] = ()
    # If not, its text is still arriving, and the next cue is the same segment with more of it.
    is_whole: bool = True


@dataclass(frozen=True, slots=True)
class _Overflow(Passage):
    """What is left to say of a word or an insert that was more than the model could take."""

    left: Reading = field(kw_only=True)


class Script:
    """Making one is cheap. ``cut`` and ``next_cue`` are for a worker thread, one at a time."""

    def __init__(self, settings: Settings, pronunciations: Pronunciations | None) -> None:
        self._own = self._settings = settings
        self._style = Style()
        self._pronunciations = pronunciations
        self.upcoming: deque[Passage | Mark] = deque()
        self._joiner = Joiner()
        self._begun = Begun()
        # A silent segment was given out, after which the cutter may hold words to begin with.
        self._looks_again = False
        # No text has come since the caller paused, or fell behind the speech.
        self._stalled = False
        self._patience: float | None = None
        # For each voice, its latest prompter and the settings of that.
        self._prompters: dict[tuple[str, str], tuple[Prompter[Any], Settings]] = {}
        self._untold: list[Ignored] = []
        self._told: set[str] = set()
        # Since the last speech. A break takes the place of the pause that the gap would get.
        self._gap = Gap.NONE
        self._silence: float | None = None
        self._has_spoken = False
        # What a voice first could not read, in words for the caller.
        self._unreadable: str | None = None

    @property
    def is_empty(self) -> bool:
        """Whether every sentence that has been cut has been given out."""
        return not (self.upcoming or self._joiner)

    @property
    def is_in_segment(self) -> bool:
        """Whether the latest cue was not whole."""
        return bool(self._begun.spoken)

    @property
    def needs_text(self) -> bool:
        """Whether nothing more can be given out until ``cut`` or ``stall`` is called."""
        joiner = self._joiner
        has_more = self.upcoming or joiner.ready or self._looks_again
        return not (has_more or (joiner.held and self._stalled))

    @property
    def patience(self) -> float | None:
        """After how many seconds with no more text ``cut`` should be called with none, if ever."""
        times = self._patience or (1.0 if self._joiner.held else None)
        return times and times * self._own.idle_seconds

    @property
    def held_work(self) -> float | None:
        """If sentences wait for others to join them, the seconds that they take to be heard."""
        joining = self._settings.model.joining
        return joining.delay * self._joiner.seconds if joining and self._joiner.held else None

    @property
    def new_style(self) -> Style | None:
        """The style that ``restyle`` must be given the settings for, before the next cue."""
        head = self.upcoming[0] if self.upcoming and not self._joiner else None
        return head.style if isinstance(head, Passage) and head.style != self._style else None

    def take_mark(self) -> Mark | None:
        """Take the mark that comes next, if one does."""
        if self._joiner or not self.upcoming or not isinstance(mark := self.upcoming[0], Mark):
            return None
        self.upcoming.popleft()
        return mark

    def stall(self) -> None:
        """Hold no sentence back, and no segment open, for text that has yet to come."""
        self._stalled = True

    def restyle(self, style: Style, settings: Settings, ignored: list[Ignored]) -> None:
        was, self._style, self._settings = self._settings, style, settings
        self._untold += ignored
        if (was.language, was.model) != (settings.language, settings.model):
            vars(self).pop("_reader", None)

    def cut(self, text: str, mark: Mark | None) -> None:
        """Add to ``upcoming``. Neither text nor a mark means that the caller has paused."""
        gives_up = self._stalled and self.is_in_segment
        cutter, self._stalled = self._cutter, not (text or mark)
        if text:
            self.upcoming += cutter.push(text)
        if mark:
            self.upcoming += [*cutter.flush(last=mark is Mark.END), mark]
        elif not text:
            self.upcoming += cutter.flush(last=False) if gives_up else cutter.idle()
        self._patience = cutter.patience if text and not mark else None

    def next_cue(self) -> Cue | None:
        """The next segment, if its settings are known and it is complete or can be begun."""
        joiner, self._looks_again = self._joiner, False
        while not joiner.ready:
            head = self.upcoming[0] if self.upcoming else None
            if isinstance(head, Passage) and head.style == self._style:
                self.upcoming.popleft()
                joiner.add(self._draft(head), self._settings, self._may_join)
            elif joiner.held and (head or self._stalled):
                joiner.release()
            else:
                return self._unfinished_cue() if not head and self._may_begin_early else None
        return self._cue(joiner.ready.popleft())

    def check_ending(self) -> None:
        """Once the text has ended: it is an error if all that it had to say was skipped."""
        if self._unreadable and not self._has_spoken:
            raise BadInputError(f"nothing was spoken, since {self._unreadable}")

    @property
    def _may_begin_early(self) -> bool:
        """Later segments have time to arrive whole, and models speak such text best."""
        is_wanted = self._own.eager and not self._has_spoken
        return is_wanted and self._prompter().intake is not Intake.WHOLE

    def _unfinished_cue(self) -> Cue | None:
        reading, end = self._reader.read_start(self._cutter.begun(self._style))
        reading = self._readable(reading)
        if not (begun := self._begun.grown(self._paced(reading), end)) or not self._fits(reading):
            return None
        if (prompt := self._prompter().prompt_so_far(begun.spoken, is_whole=False)) is None:
            return None
        self._begun = begun
        length = speech_seconds(reading, self._settings)
        return Cue("", reading, prompt, None, self._settings, length, is_whole=False)

    def _prompt(self, reading: Reading) -> Any | None:
        begun, self._begun, spoken = self._begun, Begun(), self._paced(reading)
        spoken = spoken if begun.opens(spoken) else begun.spoken
        if spoken and self._may_begin_early:
            return self._prompter().prompt_so_far(spoken, is_whole=True)
        return self._prompter().prompt(spoken) if spoken else None

    def _draft(self, passage: Passage) -> Draft:
        passage, reading = self._read_on(passage) if self.is_in_segment else self._read(passage)
        ignored = [ignored for note in passage.notes for ignored in note.ignored]
        ignored += (
            Ignored("say-as", f"its text could not be read as {kind}") for kind in reading.misfits
        )
        return Draft(passage.raw, reading, passage.gap, passage.silence, tuple(ignored))

    def _cue(self, draft: Draft) -> Cue:
        reading = draft.reading
        prompt = self._prompt(reading)
        phonemes = None if prompt is None else self._phonemes()
        self._gap = max(self._gap, draft.gap)
        pause = 0.0 if prompt is None else self._end_gap()
        silence = 0.0 if draft.silence is None else self._add_silence(draft.silence)
        self._untold += draft.ignored
        told, self._looks_again = self._tell(), self._may_begin_early
        settings, length = self._settings, speech_seconds(reading, self._settings)
        return Cue(draft.text, reading, prompt, phonemes, settings, length, pause, silence, told)

    def _may_join(self, earlier: Reading, sentence: Reading, joined: Reading) -> bool:
        return self._prompter().may_follow(earlier.spoken, sentence.spoken) and self._fits(joined)

    def _read_on(self, passage: Passage) -> tuple[Passage, Reading]:
        """If the whole does not go on from the words that were begun, its rest is said apart."""
        reader, upcoming = self._reader, self.upcoming.copy()
        taken, reading = self._read(passage)
        if self._begun.opens(self._paced(reading)):
            return taken, reading
        taken, rest = passage.split(self._begun.end)
        self._reader, self.upcoming = reader, deque([rest, *upcoming])
        return self._read(taken)

    def _read(self, passage: Passage) -> tuple[Passage, Reading]:
        """As much of a passage as the model can take. The rest goes back."""
        while True:
            reader = copy.copy(self._reader)
            if isinstance(passage, _Overflow):
                reading = passage.left
            else:
                reading = self._readable(passage.read(reader, self._notate))
            is_short = len(reading.spoken) <= _GROWTH * self._settings.model.segment_chars
            if (is_short and self._fits(reading)) or not (middle := middle_of(passage.text)):
                break
            passage, rest = passage.split(middle)
            self.upcoming.appendleft(rest)
        self._reader = reader
        while not self._fits(reading) and (middle := middle_of(reading.spoken)):
            reading, left = part(reading, middle)
            rest = _Overflow("", (), self._style, Gap.NONE, passage.offset, left=left)
            self.upcoming.appendleft(replace(rest, silence=passage.silence))
            passage = replace(passage, silence=None)
        return passage, reading

    def _readable(self, reading: Reading) -> Reading:
        if not reading.spoken:
            return reading
        reading, skipped = skip_unreadable(reading, self._prompter().readable)
        if skipped and not self._unreadable:
            self._unreadable = advice(self._settings.voice, skipped)
            self._untold.append(Ignored("script", self._unreadable))
        return reading

    def _fits(self, reading: Reading) -> bool:
        return not reading.spoken or self._prompter().fits(self._paced(reading))

    def _paced(self, reading: Reading) -> str:
        """What the model is given, in which codes are slowed down."""
        if not reading.spelled:
            return reading.spoken
        words, dictate = reading.spoken.split(), self._prompter().dictate
        for first, stop in reading.spelled:
            words[first:stop] = dictate(words[first:stop])
        return " ".join(words)

    def _phonemes(self) -> Sequence[Sequence[str]] | None:
        phonemes = self._prompter().phonemes()
        if phonemes is None and self._settings.options.phonemes:
            self._untold.append(Ignored("phonemes", f"{self._settings.voice} cannot tell them"))
        return phonemes

    def _notate(self, insert: Insert) -> Insert:
        """Put phonemes, laughter and directions into the model's own notation."""
        if insert.way not in NOTATED:
            return insert
        prompter, tags = self._prompter(), self._settings.model.tags
        if insert.way == "phoneme":
            said = self._pronounce(insert.value)
        elif tags and tags.fullmatch(insert.value):
            said = insert.value
        else:
            said = prompter.laughter if insert.way == "laughter" else None
            if not said:
                self._cannot_make(insert.way)
        return insert._replace(way="literal", value=said) if said else insert.plain()

    def _pronounce(self, ipa: str) -> str | None:
        words = [self._prompter().pronounce(word) for word in plain_ipa(ipa).split()]
        if words and all(words):
            return " ".join(filter(None, words))
        self._cannot_make("phoneme")
        return None

    def _cannot_make(self, sound: str) -> None:
        self._untold.append(Ignored(sound, f"{self._settings.voice} cannot make that sound"))

    def _end_gap(self) -> float:
        """Speech goes on: how long a pause it is owed."""
        settings, gap = self._settings, self._gap
        owed = self._has_spoken and self._silence is None and gap is not Gap.NONE
        self._gap, self._silence, self._has_spoken = Gap.NONE, None, True
        longer = _PARAGRAPH / settings.options.speed if gap is Gap.PARAGRAPH else 0.0
        return settings.pause + longer if owed else 0.0

    def _add_silence(self, asked: float) -> float:
        so_far = self._silence or 0.0
        self._silence = min(so_far + asked, _LONGEST_SILENCE)
        if so_far + asked > _LONGEST_SILENCE:
            self._untold.append(Ignored("break", f"a pause lasts {_LONGEST_SILENCE:g} s at most"))
        return self._silence - so_far

    def _tell(self) -> tuple[Ignored, ...]:
        news = []
        for each in self._untold:
            if each.control not in self._told:
                self._told.add(each.control)
                news.append(each)
        self._untold.clear()
        return tuple(news)

    def _prompter(self) -> Prompter[Any]:
        settings = self._settings
        key = settings.model.name, settings.voice
        earlier = self._prompters.get(key)
        if earlier and earlier[1] is settings:
            return earlier[0]
        prompter = settings.model.prompter(settings.source, settings.options)
        if earlier:
            prompter.succeed(earlier[0])
        self._prompters[key] = prompter, settings
        return prompter

    @cached_property
    def _cutter(self) -> Cutter:
        settings, model = self._own, self._own.model
        segmenter = Segmenter(
            language=settings.language,
            eager=settings.eager and self._prompter().intake is not Intake.LITTLE,
            growth=model.growth,
            min_chars=model.min_segment_chars,
            max_chars=model.segment_chars,
            first_max_chars=model.first_segment_chars,
            tags=model.tags,
        )
        return Cutter(segmenter)

    @cached_property
    def _reader(self) -> Reader:
        listed, source = self._pronunciations, self._settings.source
        if own := self._own.pronunciations:
            listed = Pronunciations(own).over(listed)
        return Reader(
            language=self._settings.language,
            normalize=self._settings.options.normalize,
            pronunciations=listed and listed.through(self._pronounce),
            tags=self._settings.model.tags,
            transcript=(source.transcript or "") if isinstance(source, Reference) else "",
        )
