"""Whatever a client sends, a parser gives commands or a named error, and valid replies."""

import json
from itertools import pairwise

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tone import tone_service

from legato.errors import BadInputError
from legato.stream_server.config import Limits
from legato.stream_server.dialects import cartesia, deepgram, openai
from legato.stream_server.dialects.elevenlabs import http as elevenlabs
from legato.stream_server.dialects.elevenlabs.sockets import MultiStreamInput, StreamInput
from legato.stream_server.dialects.flux import Flux
from legato.stream_server.dialects.gpt_sovits.fields import parse_order
from legato.stream_server.dialects.gpt_sovits.paths import Paths
from legato.stream_server.dialects.native import Native
from legato.stream_server.dialects.wyoming import EventReader, Wyoming
from legato.stream_server.drivers.connection import PeerGoneError, converse
from legato.stream_server.drivers.speaking import resolve
from legato.stream_server.routes.gpt_sovits import find_voice

PCM = {"voice": "tone", "output_format": "pcm_16000", "auto_mode": "true"}
SOCKETS = {
    "native": lambda: Native({}),
    "cartesia": cartesia.Cartesia,
    "deepgram": lambda: deepgram.Deepgram({}),
    "flux": lambda: Flux({}),
    "stream-input": lambda: StreamInput(PCM),
    "multi-stream-input": lambda: MultiStreamInput(PCM),
}
POSTS = [
    openai.parse_speech,
    cartesia.parse_bytes,
    cartesia.parse_sse,
    deepgram.parse_speak,
    elevenlabs.parse_audio,
    elevenlabs.parse_timed_lines,
    elevenlabs.parse_timed_object,
]

# Mutating good messages reaches far deeper than random JSON does.
_CARTESIA = {
    "transcript": "Hi there. ",
    "voice": {"mode": "id", "id": "tone"},
    "output_format": {"container": "raw", "encoding": "pcm_f32le", "sample_rate": 8000},
    "generation_config": {"speed": 1.5},
    "add_timestamps": True,
}
_ELEVENLABS = [
    {"text": " ", "voice_settings": {"speed": 1.1}, "seed": 1},
    {"text": "It is 3. ", "try_trigger_generation": True},
    {"text": "explode", "flush": True},
    {"text": ""},
    {"flush": True},
    {"close_context": True},
]
GOOD = {
    "native": [
        *({"type": "text", "text": text} for text in ("Hi there. ", "explode", "\ud83d")),
        *({"type": kind} for kind in ("flush", "end", "cancel")),
        {"type": "configure", "voice": "tone-2", "language": "de", "sample_rate": 24000},
    ],
    "cartesia": [
        {**_CARTESIA, "context_id": context, **fields}
        for context in "abc"
        for fields in (
            {"continue": True, "max_buffer_delay_ms": 0},
            {"continue": True, "flush": True, "transcript": "explode"},
            {"continue": False},
            {"continue": True, "generation_config": {"speed": 1, "volume": 0, "emotion": "sad"}},
            {"cancel": True},
        )
    ],
    "deepgram": [
        *({"type": "Speak", "text": text} for text in ("Hi there. ", "explode")),
        *({"type": kind} for kind in ("Flush", "Clear", "Close")),
    ],
    "flux": [
        *({"type": "Speak", "text": text} for text in ("Hi there. ", "explode")),
        *({"type": kind} for kind in ("Flush", "Interrupt", "Close")),
        {"type": "Interrupt", "playback_offset": {"type": "time_ms", "value": 100}},
        {"type": "Configure", "speed": 1.5},
    ],
    "stream-input": _ELEVENLABS,
    "multi-stream-input": [
        *({**message, "context_id": context} for context in "abc" for message in _ELEVENLABS),
        {"close_socket": True},
    ],
    "wyoming": [
        {"type": kind, "data": {"text": "Hi.", "voice": {"name": None, "language": "en_GB"}}}
        | {"data_length": 0, "payload_length": 0}
        for kind in (
            *("describe", "ping", "synthesize"),
            *("synthesize-start", "synthesize-chunk", "synthesize-stop"),
        )
    ],
    "tts": [
        {"text": "Hi.", "text_lang": "zh", "prompt_lang": "auto", "ref_audio_path": "tone/TONE.wav"}
        | fields
        for fields in (
            {"seed": -1, "speed_factor": "1.5", "fragment_interval": 0.1, "top_k": 5},
            {"media_type": "ogg", "streaming_mode": "ture", "text_split_method": "cut0"},
        )
    ],
    "post": [
        {**_CARTESIA, "input": "Hi.", "text": "Hi.", "context_id": "a", "seed": 1, "speed": "fast"},
        {**_ELEVENLABS[0], "input": "Hi.", "response_format": "opus", "stream_format": "sse"},
        {"transcript": "", "output_format": {"container": "mp3", "bit_rate": 64000}},
    ],
}
ODD = st.sampled_from(
    [
        *(None, True, False, 0, -1, 1.5, 10**400, float("nan"), float("inf")),
        *("", "\ud800", "\0", "a" * 300, [], [[]], {}, {"id": None}, {"speed": []}),
    ]
) | st.text(max_size=5)


@st.composite
def mutated(draw, message):
    name = draw(st.sampled_from(sorted(message)))
    value = message[name]
    if isinstance(value, dict) and draw(st.booleans()):
        return {**message, name: draw(mutated(value))}
    if draw(st.integers(0, 3)) == 0:
        return {key: value for key, value in message.items() if key != name}
    return {**message, name: draw(ODD)}


def messages(name):
    good = st.sampled_from(GOOD[name])
    return good | good.flatmap(mutated)


def frames(name):
    valid = messages(name).map(json.dumps)
    junk = st.binary(max_size=8) | ODD.map(json.dumps) | valid.map(lambda text: text[:-2])
    return st.lists(st.integers(0, 7).flatmap(lambda n: valid if n else junk), max_size=12)


class Script:
    """A peer that sends its frames, pausing where told, and then hangs up."""

    def __init__(self, sent, pauses):
        self.steps = iter([*zip(sent, pauses, strict=False), (None, True)])
        self.heard = []

    async def receive(self):
        frame, pause = next(self.steps)
        if pause:
            await anyio.sleep(0.002)
        if frame is None:
            raise PeerGoneError
        return frame

    async def send(self, frame):
        self.heard.append(frame)

    async def close(self, close):
        assert len(close.reason.encode()) <= 123


@pytest.fixture(scope="module")
def service():
    with tone_service(max_streams=2) as running:
        yield running


def run(service, dialect, sent, pauses):
    script = Script(sent, pauses)
    anyio.run(converse, script, dialect, service, Limits(contexts=2, message_bytes=500))
    assert service.active == 0
    return script.heard


def refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


PAUSES = st.lists(st.booleans(), min_size=12, max_size=12)
# What the driver says of an exception that is none of Legato's.
SURPRISE = "the server failed; its log"


@pytest.mark.parametrize("name", SOCKETS)
@settings(max_examples=60)
@given(data=st.data(), pauses=PAUSES)
def test_sockets(service, name, data, pauses):
    for reply in run(service, SOCKETS[name](), data.draw(frames(name)), pauses):
        if isinstance(reply, str):
            assert SURPRISE not in reply
            fields = json.loads(reply.encode(), parse_constant=refuse_constant)
            assert name != "cartesia" or fields.keys() >= {"context_id", "type", "done"}


@settings(max_examples=60)
@given(frames("wyoming"), PAUSES)
def test_wyoming(service, lines, pauses):
    sent = [line if isinstance(line, bytes) else f"{line}\n".encode() for line in lines]
    heard = b"".join(run(service, Wyoming(service.voices(), 500), sent, pauses))
    assert SURPRISE.encode() not in heard
    kinds = [kind for kind, _ in EventReader(2**20).read(heard)]
    assert "error" not in kinds[:-1]


@given(st.lists(st.integers(0, 150)))
def test_wyoming_events_do_not_depend_on_where_tcp_cuts_them(cuts):
    block = '{"text":"né\\n"}'.encode()
    header = {"type": "a", "data": {"text": "", "kept": 1}, "payload_length": 3}
    stream = json.dumps({**header, "data_length": len(block)}).encode()
    stream += b"\n" + block + b"\n{\n" + b'{"type":"b"}\r\n'
    reader, edges = EventReader(200), [0, *sorted(cuts), None]
    pieces = [stream[start:stop] for start, stop in pairwise(edges)]
    events = [event for piece in pieces for event in reader.read(piece)]
    assert events == [("a", {"text": "né\n", "kept": 1}), ("b", {})]


QUERIES = st.fixed_dictionaries(
    {"voice": st.just("tone")},
    optional={
        name: st.sampled_from(values) | st.text(max_size=3)
        for name, values in {
            "output_format": ["pcm_8000", "mp3_1_999", "opus_48000_64", "pcm_" + "9" * 5000],
            "encoding": ["mulaw", "opus", "flac"],
            "container": ["none", "ogg"],
            "sample_rate": ["44100", "nan", "-1"],
            "bit_rate": ["48000", "1e999", "²"],
        }.items()
    },
)


@pytest.mark.parametrize("parse", POSTS, ids=lambda parse: parse.__name__)
@settings(max_examples=40)
@given(body=messages("post"), query=QUERIES)
def test_posts(service, parse, body, query):
    try:
        call = parse(body, query)
        chosen = anyio.run(resolve, service, call.turn.request)
    except BadInputError as error:
        assert 0 < len(str(error)) < 500
    else:
        assert isinstance(call.text, str)
        assert 0.25 <= chosen.options.speed <= 4


PATHS = st.lists(st.sampled_from([*"./\\ \0\ud800", "tone", ".wav", "-e1"]), max_size=6).map(
    "".join
)


@settings(max_examples=150)
@given(body=messages("tts"), path=st.none() | PATHS)
def test_gpt_sovits(service, body, path):
    paths = Paths(service.models, ())
    try:
        order = parse_order(body if path is None else {**body, "ref_audio_path": path})
        found = anyio.run(
            find_voice, service, paths, "ref_audio_path", order.clip_path, None, order.hints
        )
        chosen = anyio.run(resolve, service, order.call(found, []).turn.request)
    except BadInputError as error:
        assert 0 < len(str(error)) < 500
    else:
        assert chosen.voice in order.clip_path.lower()
        assert 0.25 <= chosen.options.speed <= 4 and 0 <= chosen.pause <= 5


@given(PATHS)
def test_gpt_sovits_weights(service, path):
    try:
        (model,) = Paths(service.models, ()).models_with_weights(path)
    except BadInputError as error:
        assert str(error).startswith("weights_path")
    else:
        assert model.name in path
