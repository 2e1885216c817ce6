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
    }
    assert {name: metrics[name] for name in expected} == expected
    for stage in ("queue", "frontend", "generate", "decode"):
        assert metrics[f"legato_stage_seconds_count:{stage}"] >= 1
