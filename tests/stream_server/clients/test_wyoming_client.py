import pytest
from wyoming.audio import AudioChunk, AudioStart
from wyoming.client import AsyncTcpClient
from wyoming.info import Describe, Info
from wyoming.tts import (
    Synthesize,
    SynthesizeChunk,
    SynthesizeStart,
    SynthesizeStop,
    SynthesizeVoice,
)
from wyoming_listener import listening

from legato.stream_server.config import Limits

pytestmark = pytest.mark.anyio

TEXT = "The café opens at 7:30. The lights are on."


@pytest.fixture
async def client(legato):
    async with listening(legato.service, Limits()) as port, AsyncTcpClient("127.0.0.1", port) as c:
        yield c


async def read_until(client, kind):
    events = [await client.read_event()]
    while events[-1].type != kind:
        events.append(await client.read_event())
    return events


def audio_of(start, chunks):
    chunks = [AudioChunk.from_event(chunk) for chunk in chunks]
    shapes = {(e.rate, e.width, e.channels) for e in [AudioStart.from_event(start), *chunks]}
    assert shapes == {(22050, 2, 1)}
    return b"".join(chunk.audio for chunk in chunks)


async def test_describe_then_synthesize(legato, client):
    await client.write_event(Describe().event())
    (program,) = Info.from_event(await client.read_event()).tts
    (voice,) = program.voices
    assert program.installed and program.supports_synthesize_streaming
    assert (voice.installed, voice.languages) == (True, ["en-US", "en_US"])

    await client.write_event(Synthesize(TEXT, SynthesizeVoice(name=voice.name)).event())
    start, *chunks, _ = await read_until(client, "audio-stop")
    assert audio_of(start, chunks) == legato.native(TEXT).audio


async def test_streaming_as_home_assistant_does(legato, client):
    await client.write_event(SynthesizeStart(SynthesizeVoice(language="en")).event())
    await client.write_event(SynthesizeChunk(TEXT[:30]).event())
    start = await client.read_event()  # before the text is complete
    for message in (SynthesizeChunk(TEXT[30:]), Synthesize(TEXT), SynthesizeStop()):
        await client.write_event(message.event())
    *chunks, stop, _ = await read_until(client, "synthesize-stopped")
    assert stop.type == "audio-stop"
    assert audio_of(start, chunks) == legato.native(TEXT).audio


async def test_nothing_to_say(client, wordless):
    await client.write_event(Synthesize(wordless).event())
    start, *chunks, _ = await read_until(client, "audio-stop")
    assert audio_of(start, chunks) == bytes(4410)
