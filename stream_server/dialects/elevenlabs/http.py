"""The HTTP routes: plain audio, JSON lines with times, and one JSON object with times."""

from base64 import b64encode
from dataclasses import replace

from ....session.events import Audio, Done, Event, Words
from ..base import Call, Messages, Request, Turn
from ..wire import Fields, Query, required, write, write_with_audio
from .alignment import Character, characters, in_seconds
from .options import read_request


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
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._spelled: list[Character] = []

    def _take_alignments(self) -> Fields:
        alignment, self._spelled = in_seconds(self._spelled), []
        return {"alignment": alignment, "normalized_alignment": alignment}


class _Lines(_Timed):
    def render(self, event: Event) -> Messages:
        match event:
            case Words(words):
                self._spelled += characters(words)
            case Audio(data):
                return [write_with_audio(self._take_alignments(), "audio_base64", data) + "\n"]
            case Done() if self._spelled:  # Estimated times come after their audio.
                return [write_with_audio(self._take_alignments(), "audio_base64", b"") + "\n"]
        return []


class _Object(_Timed):
    """Writes the object as the audio is made, so that the audio is never held whole."""

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._opening = '{"audio_base64":"'
        self._held = b""  # base64 pieces join only at multiples of three bytes

    def render(self, event: Event) -> Messages:
        match event:
            case Words(words):
                self._spelled += characters(words)
            case Audio(data):
                data = self._held + data
                whole = len(data) - len(data) % 3
                self._held = data[whole:]
                return [self._encode(data[:whole])]
            case Done():
                return [f'{self._encode(self._held)}",{write(self._take_alignments())[1:]}']
        return []

    def _encode(self, audio: bytes) -> str:
        opening, self._opening = self._opening, ""
        return opening + b64encode(audio).decode()
