"""The Python client, against a real server."""

import asyncio
import concurrent.futures
import subprocess
import sys
import threading
from contextlib import closing

import pytest
import trustme
from scripted import closed_port
from serving import running
from tone import ToneModel, tone_service

from legato import errors
from legato.session.config import ServiceConfig
from legato.session.service import Service
from legato.stream_server.client import (
    Audio,
    BlockingClient,
    Bookmark,
    Client,
    ConnectionFailedError,
    Done,
    Ignored,
    Ready,
    Segment,
    Words,
)
from legato.stream_server.client.remote import Address
from legato.stream_server.config import ServerConfig

pytestmark = pytest.mark.anyio

TEXT = "One two. Three four."


@pytest.fixture(scope="module")
def service():
    with tone_service(ToneModel(), max_streams=16) as service:
        yield service


@pytest.fixture(scope="module")
def url(service):
    with running(service) as url:
        yield url


@pytest.fixture(scope="module")
async def expected(service):
    """What the service itself says for TEXT."""
    with await service.open(await service.resolve({"seed": 1})) as utterance:
        utterance.push(TEXT)
        utterance.end()
        return b"".join([event.data async for event in utterance if isinstance(event, Audio)])


async def first_audio(events):
    async for event in events:
        if isinstance(event, Audio):
            return event
    raise AssertionError("no audio came")


async def test_events_are_typed_and_in_order(url):
    async with Client(url, sample_rate=8000, encoding="mulaw", voice="tone-2", seed=None) as client:
        assert client.ready == Ready("tone-2", 8000, "mulaw")
        events = [event async for event in client.speak(TEXT)]
    segments = [event for event in events if isinstance(event, Segment)]
    words = [word for event in events if isinstance(event, Words) for word in event.words]
    assert "".join(segment.text for segment in segments) == TEXT
    assert [word.text for word in words] == TEXT.split()
    assert segments[1].start == pytest.approx(words[2].start, abs=0.05)
    assert isinstance(events[-1], Done)
    assert events[-1].samples == sum(e.samples for e in events if isinstance(e, Audio)) > 0


async def test_every_kind_of_text_gives_the_same_audio_on_one_connection(url, expected):
    async def tokens():
        for character in TEXT:
            yield character

    async with Client(url.replace("http", "ws"), seed=1) as client:
        for text in (TEXT, list(TEXT), iter(TEXT), tokens()):
            assert await client.synthesize(text) == expected
        assert await client.synthesize("") == b""


async def test_audio_is_read_while_a_blocking_source_is_still_writing(url):
    heard = threading.Event()

    def tokens():
        yield "One two. Three "
        assert heard.wait(30)
        yield "four."

    async with Client(url) as client:
        events = client.speak(tokens())
        await first_audio(events)
        heard.set()
        assert [e.text async for e in events if isinstance(e, Segment)] == ["Three four."]


async def test_flush_speaks_an_unfinished_sentence(url):
    async def tokens():
        yield "no stop here"
        await client.flush()
        await asyncio.Event().wait()

    async with Client(url, idle_ms=60_000) as client:
        assert (await first_audio(client.speak(tokens()))).samples


async def test_a_text_longer_than_the_servers_buffer_is_fed_as_it_is_spoken(url, monkeypatch):
    monkeypatch.setattr("legato.session.frontend.unspoken.MAX_TEXT", 40_000)
    text = ("a" + " " * 2000 + ". ") * 40
    async with Client(url, sample_rate=8000) as client:
        assert "".join([e.text async for e in client.speak(text) if isinstance(e, Segment)]) == text


async def test_cancel_from_another_task_ends_the_loop_and_the_work(url, service, expected):
    async with Client(url, seed=1) as client:
        events = client.speak("forever")
        await first_audio(events)
        cancel = asyncio.create_task(client.cancel())
        assert not [event async for event in events if isinstance(event, Done)]
        await cancel
        assert service.active == 0
        assert await client.synthesize(TEXT) == expected


@pytest.mark.parametrize("abandoned", ["forever", "Hi."])
async def test_nothing_of_an_abandoned_utterance_reaches_the_next(url, expected, abandoned):
    async with Client(url, seed=1) as client:
        await first_audio(client.speak(abandoned))
        assert await client.synthesize(TEXT) == expected


async def test_the_connection_outlives_a_failure_on_either_side(url, expected):
    def broken():
        yield "One two. Three "
        raise KeyError("the language model failed")

    async with Client(url, seed=1) as client:
        for text, error in (
            ("Now explode. And more.", errors.GenerationError),
            (broken(), KeyError),
            ([b"bytes"], TypeError),
        ):
            with pytest.raises(error):
                await client.synthesize(text)
            assert await client.synthesize(TEXT) == expected


async def test_a_token_source_that_is_cancelled_ends_the_speech(service, url, expected):
    model = asyncio.get_running_loop().create_future()

    async def tokens():
        yield "One two. Three "
        yield await model

    async with Client(url, seed=1) as client, asyncio.timeout(30):
        events = client.speak(tokens())
        await first_audio(events)
        model.cancel()
        assert not [event async for event in events if isinstance(event, Done)]
        assert await client.synthesize(TEXT) == expected
        assert service.active == 0


def raising(error):
    yield "One two. Three "
    raise error


async def raising_later(error):
    yield "One two. Three "
    raise error


@pytest.mark.parametrize("source", [raising, raising_later])
def test_a_blocking_client_outlives_whatever_its_token_source_raises(url, source, tmp_path):
    with BlockingClient(url, seed=1) as client:
        whole = client.synthesize(TEXT)
        for error in (asyncio.CancelledError, concurrent.futures.CancelledError):
            assert not any(isinstance(event, Done) for event in client.speak(source(error)))
        for error in (KeyboardInterrupt, SystemExit):
            with pytest.raises(error):
                list(client.speak(source(error)))
            with pytest.raises(error):
                client.save(source(error), tmp_path / "cut.wav")
        assert client.synthesize(TEXT) == whole
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "error"),
    [({"speed": 99}, errors.BadOptionError), ({"voice": "nobody"}, errors.UnknownVoiceError)],
)
async def test_a_bad_option_raises_the_servers_own_error(url, options, error):
    with pytest.raises(error) as caught:
        await Client(url, **options).__aenter__()
    assert [caught.value.option] == list(options)


async def test_a_key_is_sent_and_a_wrong_one_is_refused(service):
    with running(service, ServerConfig(api_key="right")) as url:
        with pytest.raises(errors.UnauthorizedError):
            await Client(url, api_key="wrong").__aenter__()
        async with Client(url, api_key="right") as client:
            assert await client.synthesize("Hi.")


async def test_connection_failures_name_the_server_and_not_the_key(url):
    with closed_port() as nowhere, pytest.raises(ConnectionFailedError) as caught:
        await Client(f"{nowhere}?api_key=secret").__aenter__()
    assert str(caught.value).startswith(f"cannot reach {nowhere} (Connection refused)")
    with pytest.raises(errors.LegatoError, match="/wrong answered HTTP"):
        await Client(f"{url}/wrong").__aenter__()


async def test_a_lost_connection_is_an_error_and_not_an_end(url):
    async with Client(url) as client:
        events = client.speak("forever")
        await first_audio(events)
        client._connection._socket.transport.abort()
        with pytest.raises(ConnectionFailedError, match="lost"):
            [event async for event in events]


@pytest.mark.parametrize(
    ("base", "stream"),
    [
        ("http://h:1", "ws://h:1/v1/stream?eager=true"),
        ("h:1/", "ws://h:1/v1/stream?eager=true"),
        ("https://h/tts/v1/", "wss://h/tts/v1/stream?eager=true"),
        ("wss://[::1]:2/v1/stream?voice=a+b", "wss://[::1]:2/v1/stream?voice=a+b&eager=true"),
    ],
)
def test_any_form_of_base_url_finds_the_stream(base, stream):
    assert Address.parse(base).websocket("/v1/stream", {"eager": True, "seed": None}) == stream


@pytest.mark.parametrize("base", ["", "ftp://h", "http://h:port", "http://[::1"])
def test_a_malformed_url_is_refused(base):
    with pytest.raises(errors.BadInputError, match="not a server's URL"):
        Client(base)


async def test_the_blocking_client_does_the_same(url, expected):
    def use():
        with BlockingClient(url, seed=1) as client:
            assert client.ready.sample_rate == 24000
            for event in client.speak("forever"):
                if isinstance(event, Audio):
                    client.cancel()
            assert client.synthesize(iter(TEXT)) == expected
            next(client.speak("forever"))
        with pytest.raises(ConnectionFailedError, match="not connected"):
            client.synthesize(TEXT)
        with pytest.raises(errors.UnknownVoiceError), BlockingClient(url, voice="nobody"):
            pass

    await asyncio.to_thread(use)


def test_a_source_that_is_still_blocked_does_not_keep_the_process_alive(url):
    code = f"""
import threading
from legato.stream_server.client import BlockingClient

def tokens():
    yield "One two. Three "
    threading.Event().wait()

with BlockingClient({url!r}) as client:
    next(client.speak(tokens()))
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


async def test_tls_is_verified_against_the_systems_certificates(service, tmp_path, monkeypatch):
    authority, pem = trustme.CA(), tmp_path / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    with running(service, ServerConfig(tls_cert=pem, tls_key=pem)) as url:
        with pytest.raises(ConnectionFailedError, match="certificate"):
            await Client(url).__aenter__()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
        async with Client(url) as client:
            assert await client.synthesize("Hi.")


async def test_configure_follows_an_unfinished_utterance_a_refusal_or_a_lost_caller(url, expected):
    async with Client(url, seed=2, speed=2) as client:
        await first_audio(client.speak("forever"))
        await client.configure(seed=1, speed=None)
        with pytest.raises(errors.UnknownVoiceError):
            await client.configure(voice="nobody", seed=3)
        given_up = asyncio.create_task(client.configure(speed=99))
        await asyncio.sleep(0)
        given_up.cancel()
        assert await client.synthesize(TEXT) == expected


def test_a_voice_of_another_rate_comes_in_the_announced_format(piper_model):
    name = piper_model.description.name
    service = Service([ToneModel(), piper_model], ServiceConfig())
    with closing(service), running(service) as url:
        with BlockingClient(url, seed=1) as client:
            client.configure(voice=name)
            assert client.ready == Ready(name, 24_000, "pcm_s16le")
            changed = client.synthesize("Hi.")
        with BlockingClient(url, seed=1, voice=name, sample_rate=24_000) as client:
            assert client.synthesize("Hi.") == changed


def test_marks_and_warnings_reach_the_client(url):
    with BlockingClient(url) as client:
        events = list(client.speak('One <mark name="here"/>two [laughter]'))
    assert [event for event in events if isinstance(event, Bookmark | Ignored)] == [
        Ignored("laughter", "tone cannot make that sound"),
        Bookmark("here", 0.15),
    ]
