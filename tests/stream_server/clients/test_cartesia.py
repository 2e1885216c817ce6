import cartesia
import pytest

TEXT = "Your order of $18.40 ships at noon."
TOKENS = ["Your", " order", " of", " $", "18", ".", "40", " ships", " at", " noon", "."]
STOCK = {
    "model_id": "sonic-3",
    "voice": {"mode": "id", "id": "f786b574-daa5-4673-aa0c-cbe3e8534c02"},
}
PHONE = {"container": "raw", "encoding": "pcm_mulaw", "sample_rate": 8000}


def addresses(legato):
    return {"base_url": legato.url, "websocket_base_url": legato.ws, "api_key": legato.key}


@pytest.fixture
def client(legato):
    with cartesia.Cartesia(**addresses(legato)) as client:
        yield client


def audio_of(replies):
    return b"".join(reply.audio for reply in replies if reply.type == "chunk")


def words_of(replies):
    times = [reply.word_timestamps for reply in replies if reply.type == "timestamps"]
    spans = [span for t in times for span in zip(t.words, t.start, t.end, strict=True)]
    return [dict(zip(("text", "start", "end"), span, strict=True)) for span in spans]


def timed(speech):
    return [{name: word[name] for name in ("text", "start", "end")} for word in speech.words]


def test_two_contexts_of_tokens_share_a_socket(legato, client):
    with client.tts.websocket_connect() as socket:
        default = socket.context(**STOCK, add_timestamps=True, timeout=60)
        phone = socket.context(**STOCK, output_format=PHONE, timeout=60)
        for token in TOKENS:
            default.push(token)
            phone.push(token)
        default.no_more_inputs()
        phone.no_more_inputs()
        on_phone, by_default = list(phone.receive()), list(default.receive())
    expected = legato.native(TEXT, encoding="pcm_f32le", sample_rate=44100)
    assert audio_of(by_default) == expected.audio
    assert words_of(by_default) == timed(expected)
    assert [word["text"] for word in expected.words] == TEXT.split()
    assert audio_of(on_phone) == legato.native(TEXT, encoding="mulaw", sample_rate=8000).audio


@pytest.mark.parametrize("route", ["websocket", "sse"])
def test_phoneme_and_normalized_timestamps(legato, client, route):
    asked = {"add_phoneme_timestamps": True, "output_format": PHONE, **STOCK}
    if route == "sse":
        normalized = {"add_timestamps": True, "use_normalized_timestamps": True}
        replies = list(client.tts.generate_sse(transcript=TEXT, **asked, **normalized))
        assert " eighteen dollars " in " ".join(word["text"] for word in words_of(replies))
    else:
        with client.tts.websocket_connect() as socket:
            context = socket.context(**asked, timeout=60)
            context.push(TEXT)
            context.no_more_inputs()
            replies = list(context.receive())
        assert not words_of(replies)
    times = [reply.phoneme_timestamps for reply in replies if reply.type == "phoneme_timestamps"]
    words = legato.native(TEXT, phonemes=True).words
    assert [span for t in times for span in zip(t.phonemes, t.start, t.end, strict=True)] == [
        (each["ipa"], each["start"], each["end"]) for word in words for each in word["phonemes"]
    ]


@pytest.mark.anyio
async def test_the_async_client_cancels_hears_errors_and_goes_on(legato):
    async with (
        cartesia.AsyncCartesia(**addresses(legato)) as client,
        client.tts.websocket_connect() as socket,
    ):
        long = socket.context(**STOCK, timeout=60)
        await long.push(f"{TEXT} " * 500)
        assert (await anext(long.receive())).type == "chunk"
        await long.cancel()

        mistyped = socket.context(model_id="sonic-3", voice="ljspeach", timeout=60)
        await mistyped.push(TEXT)
        (error,) = [reply async for reply in mistyped.receive()]
        assert "ljspeach" in error.error
        assert legato.service.active == 0

        short = socket.context(**STOCK, output_format=PHONE, timeout=60)
        await short.push(TEXT, continue_=False)
        replies = [reply async for reply in short.receive()]
    assert audio_of(replies) == legato.native(TEXT, encoding="mulaw", sample_rate=8000).audio


@pytest.mark.parametrize(
    "output",
    [{"container": "wav", "encoding": "pcm_f32le"}, {"container": "mp3", "bit_rate": 96000}],
    ids=["wav", "mp3"],
)
def test_bytes(legato, client, sounds_like, output):
    output = {**output, "sample_rate": 44100}
    file = client.tts.generate(**STOCK, transcript=TEXT, output_format=output).read()
    sounds_like(file, legato.native(TEXT, sample_rate=44100).audio, 44100)


def test_server_sent_events(legato, client):
    controls = {"speed": 1.2, "volume": 1.5, "emotion": "sad"}
    request = {"transcript": TEXT, "output_format": PHONE, "generation_config": controls}
    replies = list(client.tts.generate_sse(**STOCK, **request, language="de", add_timestamps=True))
    phone = {"encoding": "mulaw", "sample_rate": 8000}
    expected = legato.native(TEXT, **phone, speed=1.2, volume=1.5, language="de")
    assert "achtzehn" in expected.of("segment")[0]["spoken"]
    assert (audio_of(replies), words_of(replies)) == (expected.audio, timed(expected))


def test_an_http_error_has_cartesias_fields(client):
    with pytest.raises(cartesia.BadRequestError) as refusal:
        client.tts.generate(**STOCK, transcript=TEXT, output_format={**PHONE, "sample_rate": 1})
    assert "sample_rate" in refusal.value.body["message"]


def test_nothing_to_say(client, wordless):
    with client.tts.websocket_connect() as socket:
        context = socket.context(**STOCK, output_format=PHONE, timeout=60)
        context.push(wordless)
        context.no_more_inputs()
        on_socket = list(context.receive())
    events = client.tts.generate_sse(**STOCK, transcript=wordless, output_format=PHONE)
    assert audio_of(on_socket) == audio_of(events) == b"\xff" * 800
    assert on_socket[-1].type == "done"
