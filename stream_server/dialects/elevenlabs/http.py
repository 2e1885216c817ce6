"""The HTTP routes: plain audio, JSON lines with times, and one JSON object with times."""

from base64 import b64encode
from dataclasses import replace

from ....session.events import Audio, Done, Event
from ..base import Call, Messages, SpeechRequest, Turn
from ..wire import Fields, Query, required, write, write_with_audio
from .alignment import Aligner, Alignments, in_seconds
from .options import read_request

# Pipecat reads JSON lines with aiohttp, which refuses a long one.
_LINE_CHARS = 500


def parse_audio(body: Fields, query: Query) -> Call:
    return Call(Turn(read_request(query, body, timed=False)), required(body, "text", str))


def parse_file(body: Fields, query: Query) -> Call:
    return replace(parse_audio(body, query), whole=True)


def parse_timed_lines(body: Fields, query: Query) -> Call:
    return Call(_Lines(read_request(query, body)), required(body, "text", str), "application/json")


def parse_timed_object(body: Fields, query: Query) -> Call:
    turn = _Object(read_request(query, body))
    return Call(turn, required(body, "text", str), "application/json", whole=True)


class _Timed(Turn):
    def __init__(self, request: SpeechRequest) -> None:
        super().__init__(request)
        self._aligner = Aligner()


class _Lines(_Timed):
    def render(self, event: Event) -> Messages:
        self._aligner.follow(event, self.format.sample_rate)
        match event:
            case Audio(data):
                times = _for_lines(self._aligner.take())
                return [_line(times[0] if times else None, data), *map(_line, times[1:])]
            case Done():  # The last space is left, and estimated times come after their audio.
                return list(map(_line, _for_lines(self._aligner.take())))
        return []


class _Object(_Timed):
    """Writes the object as the audio is made, so that the audio is never held whole."""

    def __init__(self, request: SpeechRequest) -> None:
        super().__init__(request)
        self._opening = '{"audio_base64":"'
        self._held = b""  # base64 pieces join only at multiples of three bytes

    def render(self, event: Event) -> Messages:
        self._aligner.follow(event, self.format.sample_rate)
        match event:
            case Audio(data):
                data = self._held + data
                whole = len(data) - len(data) % 3
                self._held = data[whole:]
                return [self._encode(data[:whole])]
            case Done():
                return [f'{self._encode(self._held)}",{write(_fields(self._aligner.take()))[1:]}']
        return []

    def _encode(self, audio: bytes) -> str:
        opening, self._opening = self._opening, ""
        return opening + b64encode(audio).decode()


def _fields(times: Alignments | None) -> Fields:
    return {
        "alignment": times and in_seconds(times.written),
        "normalized_alignment": times and in_seconds(times.spoken),
    }


def _line(times: Alignments | None, audio: bytes = b"") -> str:
    return write_with_audio(_fields(times), "audio_base64", audio) + "\n"


def _for_lines(times: Alignments | None) -> list[Alignments]:
    if not times:
        return []
    starts = range(0, max(map(len, times)), _LINE_CHARS)
    return [Alignments(*(series[at : at + _LINE_CHARS] for series in times)) for at in starts]
