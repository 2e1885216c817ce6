import logging

import httpx
import pytest
from calls import (
    LONG_TEXT,
    audio_of,
    first_audio,
    next_error,
    open_socket,
    scrape,
)
from peers import say, wait_for
from serving import running
from tone import SAMPLE_RATE, tone_service
from wyoming.client import AsyncTcpClient
from wyoming.tts import Synthesize, SynthesizeVoice
from wyoming_listener import listening

from legato.stream_server.config import Limits


def test_metrics_count_what_happened():
    with tone_service(max_streams=1) as service, running(service) as url:
        audio = audio_of(url, "Hello there.")
        seconds = scrape(url)["legato_audio_seconds_total"]
        assert seconds == pytest.approx(len(audio) / 2 / SAMPLE_RATE)

        with open_socket(url) as failing:
            say(failing, "Explode.")
            next_error(failing)
        with open_socket(url, close_timeout=0) as playing, open_socket(url) as refused:
            say(playing, LONG_TEXT)
            first_audio(playing)
            say(refused, "Hello.")
            assert next_error(refused)["code"] == "overloaded"
            assert scrape(url)["legato_streams_active"] == 1
        httpx.get(f"{url}/nowhere")
        wait_for(lambda: not service.active)
        metrics = scrape(url)

    expected = {
        "legato_streams_active": 0,
        "legato_streams_opened_total": 3,
        "legato_streams_completed_total": 1,
        "legato_streams_failed_total": 1,
        "legato_streams_refused_total": 1,
        "legato_streams_cancelled_total": 1,
        "legato_underruns_total": service.stats.total("underruns"),
        "legato_first_audio_seconds_count": 2,
        "legato_request_errors_total:not_found": 1,
        "legato_request_errors_total:generation_failed": 1,
        "legato_request_errors_total:overloaded": 1,
    }
    assert {name: metrics[name] for name in expected} == expected
    for stage in ("queue", "frontend", "generate", "decode"):
        assert metrics[f"legato_stage_seconds_count:{stage}"] >= 1


@pytest.fixture(scope="module")
def service():
    with tone_service() as service:
        yield service


def logged(caplog):
    return [(r.message, r.fields["error"]) for r in caplog.records if r.fields.get("error")]


CARTESIA = {
    "context_id": "a",
    "transcript": "Hello.",
    "voice": {"id": "nobody"},
    "output_format": {"container": "raw", "encoding": "pcm_s16le", "sample_rate": 16000},
}


@pytest.mark.parametrize(
    ("path", "messages", "code"),
    [
        ("/v1/stream?voice=nobody", [], "unknown_voice"),
        ("/v1/stream?speed=nobody", [], "bad_option"),
        ("/v1/stream", [{"type": "configure", "voice": "nobody"}], "unknown_voice"),
        ("/v1/stream", [{"type": "nobody"}], "bad_message"),
        ("/v1/speak?model=nobody", [], "unknown_voice"),
        ("/tts/websocket", [CARTESIA], "unknown_voice"),
        ("/tts/websocket", [{**CARTESIA, "transcript": 5}], "bad_message"),
        ("/v1/text-to-speech/nobody/stream-input", [], "unknown_voice"),
        ("/v1/text-to-speech/nobody/multi-stream-input", [{"text": "Hi. "}], "unknown_voice"),
    ],
)
def test_an_error_on_a_socket_is_logged_and_counted_once(service, caplog, path, messages, code):
    caplog.set_level(logging.INFO, "legato.stream_server")
    with running(service) as url:
        with open_socket(url, path) as websocket:
            for message in messages:
                websocket.send(**message)
            websocket.until(lambda message: code in str(message))
        wait_for(lambda: len(logged(caplog)) == 2)
        errors = {name: n for name, n in scrape(url).items() if "request_errors" in name}
    assert errors == {f"legato_request_errors_total:{code}": 1}
    assert logged(caplog) == [("error sent", code), ("request", code)]
    assert "nobody" not in str([vars(record) for record in caplog.records])


def test_a_socket_that_repeats_an_error_is_counted_each_time_and_logged_once(service, caplog):
    caplog.set_level(logging.INFO, "legato.stream_server")
    with running(service) as url, open_socket(url) as websocket:
        for _ in range(5):
            websocket.send(type="nonsense")
            next_error(websocket)
        assert scrape(url)["legato_request_errors_total:bad_message"] == 5
        assert logged(caplog) == [("error sent", "bad_message")]


@pytest.mark.anyio
async def test_an_error_on_wyoming_is_logged(service, caplog):
    caplog.set_level(logging.INFO, "legato.stream_server")
    async with listening(service, Limits()) as port, AsyncTcpClient("127.0.0.1", port) as client:
        await client.write_event(Synthesize("Hello.", SynthesizeVoice(name="nobody")).event())
        assert (await client.read_event()).type == "error"
    assert logged(caplog) == [("error sent", "unknown_voice")]
