"""``/v1/stream`` over a real socket."""

import json
import time
from contextlib import contextmanager

import pytest
from peers import FLUSH, Speech, hear, peer, say, speak, wait_for

from legato.session.frontend.unspoken import MAX_TEXT
from legato.stream_server.drivers.turns import MAX_TURNS

TEXT = "Hello there. It costs $18.40 today."


@contextmanager
def connected(url, **options):
    with peer(url, "/v1/stream", seed=1, **options) as native:
        assert native.receive()["type"] == "ready"
        yield native


def wait_until_stalled(server):
    """Return once the socket's buffers are full and the engine has stopped working for it."""
    seen = -1
    while seen != (seen := server.service.stats.total("audio_seconds")):
        time.sleep(0.2)


@pytest.mark.parametrize("given", [None, 0, 2**53 - 1, 2**53 + 1])
def test_the_seed_in_done_repeats_the_utterance_even_through_javascript(server, given):
    text = 'One two. <prosody rate="fast">Three.</prosody> <voice name="tone-2">Four.</voice>'
    first = speak(server.url, text, **{} if given is None else {"seed": given})
    seed = first.of("done")[0]["seed"]
    seed = seed if isinstance(seed, str) else int(float(seed))
    assert given in (None, int(seed))
    assert speak(server.url, text, seed=seed).audio == first.audio != speak(server.url, text).audio


def test_ready_states_the_format(server):
    options = {"voice": "tone-2", "sample_rate": 8000, "encoding": "mulaw", "api_key": "unused"}
    with peer(server.url, "/v1/stream", **options) as native:
        assert native.receive() == {
            "type": "ready",
            "protocol": 1,
            "voice": "tone-2",
            "sample_rate": 8000,
            "encoding": "mulaw",
        }


def test_segments_and_words_come_before_their_audio(server):
    speech = speak(server.url, TEXT)
    assert speech.text == TEXT
    assert [word["text"] for word in speech.words] == TEXT.split()
    seconds = 0.0
    for message in speech.messages[:-1]:
        if isinstance(message, bytes):
            assert message and len(message) % 2 == 0
            seconds += len(message) / 2 / 24000
        else:
            first = message["words"][0] if message["type"] == "words" else message
            assert first["start"] >= seconds - 1e-3
    (done,) = speech.of("done")
    assert done["samples"] == len(speech.audio) // 2 > 0
    assert done["truncated"] is False
    assert done["timings"].keys() >= {"queue", "frontend", "generate", "decode", "first_audio"}


def test_a_model_without_word_times_sends_segment_times_only(cramped):
    speech = speak(cramped.url, TEXT)
    assert speech.of("words") == []
    first, second = speech.of("segment")
    assert 0 == first["start"] < second["start"] < len(speech.audio) / 2 / 24000


@pytest.mark.parametrize(
    ("option", "value", "code"),
    [
        ("voice", "tnoe", "unknown_voice"),
        ("voice", "alloy", "unknown_voice"),
        ("sample_rate", "7", "bad_option"),
        ("encoding", "mp3", "bad_option"),
        ("speed", "nan", "bad_option"),
        ("chunk_frames", "4097", "bad_option"),
        ("sped", "1", "bad_option"),
    ],
)
def test_a_bad_option_is_named_in_place_of_ready(server, option, value, code):
    with peer(server.url, "/v1/stream", **{option: value}) as native:
        (error,), close_code = native.until_closed()
    assert (error["type"], error["code"], close_code) == ("error", code, 1008)
    assert option in error["message"]


def test_pipelined_utterances_run_in_order_each_from_the_seed(server):
    texts = ["One.", "Second one.", ""] * 50
    alone = {text: speak(server.url, text, seed=1).audio for text in set(texts)}
    with connected(server.url) as native:
        for text in texts:
            say(native, text)
        for text in texts:
            speech = hear(native)
            assert (speech.text, speech.audio) == (text, alone[text])
            assert speech.of("done")[0]["samples"] == len(alone[text]) // 2
    assert alone[""] == b""


def test_any_fragments_give_the_same_audio_even_half_a_surrogate_pair(server):
    with connected(server.url) as native:
        say(native, *"Good ", "\ud83d", "\ude00", *" day. And ", "\udc00", *" more")
        speech = hear(native)
    assert speech.text == "Good 😀 day. And \ufffd more"
    assert speech.audio == speak(server.url, speech.text, seed=1).audio


def test_flush_speaks_an_unfinished_sentence_and_the_utterance_goes_on(server):
    with connected(server.url) as native:
        native.send(type="text", text="wait for")
        native.send(type="flush")
        early = native.until(lambda message: isinstance(message, bytes))
        say(native, " it")
        speech = Speech(early + hear(native).messages)
    assert [segment["text"] for segment in speech.of("segment")] == ["wait for", " it"]
    assert speech.of("done")[0]["samples"] == len(speech.audio) // 2


def test_cancel_counts_what_was_sent_and_drops_everything_else(server):
    expected = speak(server.url, TEXT, seed=1)
    with connected(server.url) as native:
        say(native, "forever")
        say(native, "Queued.")
        native.send(type="text", text="Unfinished")
        early = native.until(lambda message: isinstance(message, bytes))
        native.send(type="cancel")
        say(native, TEXT)
        old = Speech(early + native.until_type("cancelled"))
        new = hear(native)
    assert old.of("cancelled")[0]["samples"] == len(old.audio) // 2
    assert (old.text, old.of("done")) == ("forever", [])
    assert new.messages[0]["type"] == "segment"
    assert (new.text, new.audio) == (TEXT, expected.audio)


def test_every_cancel_is_answered(server):
    with connected(server.url) as native:
        native.send(type="cancel")
        assert native.receive() == {"type": "cancelled", "samples": 0}
        say(native, TEXT)
        hear(native)
        for _ in range(3):
            native.send(type="cancel")
        assert [native.receive() for _ in range(3)] == [{"type": "cancelled", "samples": 0}] * 3


def test_a_peer_that_is_not_reading_stalls_nobody_and_can_still_cancel(server):
    with connected(server.url) as native:
        say(native, "forever")
        early = native.until(lambda message: isinstance(message, bytes))
        wait_until_stalled(server)
        assert speak(server.url, TEXT).text == TEXT
        native.send(type="cancel")
        wait_for(lambda: not server.service.active and not server.model.open_generations)
        old = Speech(early + native.until_type("cancelled"))
    assert old.of("cancelled")[0]["samples"] == len(old.audio) // 2


def test_a_disconnect_stops_the_work(server):
    with connected(server.url) as native:
        say(native, "forever")
        say(native, "forever")
        native.until_type("segment")
        opened = server.service.stats.total("opened")
    wait_for(lambda: not server.service.active and not server.model.open_generations)
    assert server.service.stats.total("opened") == opened


BAD_MESSAGES = {
    "not json": ("{", "bad_message"),
    "not an object": ("[]", "bad_message"),
    "deep": ("[" * 100_000, "bad_message"),
    "huge number": ('{"type":' + "9" * 5000 + "}", "bad_message"),
    "binary": (b'{"type":"end"}', "bad_message"),
    "unknown type": ('{"type":"\\ud800"}', "bad_message"),
    "unhashable type": ('{"type":[]}', "bad_message"),
    "no text": ('{"type":"text"}', "bad_message"),
    "text is a number": ('{"type":"text","text":5}', "bad_message"),
    "too much text": (json.dumps({"type": "text", "text": "a" * (MAX_TEXT + 1)}), "too_large"),
    "too many bytes": (json.dumps({"type": "end", "padding": "a" * 2**20}), "too_large"),
}


@pytest.mark.parametrize("name", BAD_MESSAGES)
def test_a_bad_message_loses_nothing_else(server, name):
    message, code = BAD_MESSAGES[name]
    with connected(server.url) as native:
        native.send(type="text", text=TEXT[:20])
        native.socket.send(message)
        say(native, TEXT[20:])
        speech = hear(native)
    (error,) = speech.of("error")
    assert (error["code"], error["ends_utterance"]) == (code, False)
    assert speech.audio == speak(server.url, TEXT, seed=1).audio


def test_the_queue_of_utterances_is_bounded(server):
    with connected(server.url) as native:
        server.model.running.clear()
        for _ in range(MAX_TURNS):
            say(native, "a")
        say(native, "One too many. ", "And its rest.")
        native.send(type="cancel")
        (error,) = Speech(native.until_type("cancelled")).of("error")
    assert error["code"] == "too_large"
    assert str(MAX_TURNS) in error["message"]


def test_queued_text_is_bounded(server):
    with connected(server.url) as native:
        server.model.running.clear()
        say(native, "First.")
        for _ in range(5):
            say(native, "a" * 900_000)
        native.send(type="cancel")
        (error,) = Speech(native.until_type("cancelled")).of("error")
    assert "queued" in error["message"]


def test_a_failed_utterance_gives_one_error_and_its_rest_is_dropped(server):
    with connected(server.url) as native:
        native.send(type="text", text="Now explode. ")
        native.send(type="flush")
        error = native.until_type("error")[-1]
        say(native, "The rest of it.", FLUSH)
        say(native, TEXT)
        speech = hear(native)
    assert (error["code"], error["ends_utterance"]) == ("generation_failed", True)
    assert (speech.text, speech.of("error")) == (TEXT, [])


def test_a_full_server_refuses_with_a_hint_and_the_connection_can_retry(full):
    with connected(full.url) as native:
        native.send(type="text", text="Refused")
        error = native.receive()
        full.release()
        say(native, " and never spoken.")
        say(native, TEXT)
        assert hear(native).text == TEXT
    assert (error["code"], error["ends_utterance"]) == ("overloaded", True)
    assert error["retry_after"] > 0


def test_idle_connections_hold_no_place(cramped):
    with connected(cramped.url) as first, connected(cramped.url) as second:
        for native in (first, second):
            say(native, "Hello.")
            hear(native)
            native.send(type="flush")
            native.send(type="text", text="")
        assert speak(cramped.url, TEXT).text == TEXT
        assert cramped.service.active == 0


def test_no_message_passes_one_mebibyte(server):
    options = {"chunk_frames": 4096, "encoding": "pcm_f32le", "sample_rate": 48000, "speed": 0.25}
    speech = speak(server.url, "word " * 50, **options)  # the client refuses larger ones
    sizes = [len(message) for message in speech.messages if isinstance(message, bytes)]
    assert sum(sizes) == 4 * speech.of("done")[0]["samples"] > 4 * 2**20
    assert not any(size % 4 for size in sizes)


def test_an_idle_close_states_its_reason(impatient):
    with connected(impatient) as native:
        (error,), close_code = native.until_closed()
    assert (error["code"], close_code) == ("idle_timeout", 1001)


def test_waiting_for_a_slow_engine_is_not_idleness(server, impatient):
    server.model.running.clear()
    with connected(impatient) as native:
        say(native, TEXT)
        time.sleep(1.3)
        server.model.running.set()
        assert hear(native).text == TEXT


def test_a_peer_that_never_reads_loses_its_place(server, impatient):
    with connected(impatient) as native:
        say(native, "forever")
        native.until_type("segment")
        wait_for(lambda: not server.service.active)


def test_options_change_for_the_utterances_that_start_later(server):
    changes = [{"speed": 2, "language": "de"}, {"voice": "tone-2"}, {"speed": None, "volume": 0.5}]
    with connected(server.url) as native:
        native.send(type="text", text=TEXT)
        native.send(type="configure", **changes[0])
        native.send(type="end")
        say(native, TEXT)
        for change in changes[1:]:
            native.send(type="configure", **change)
            say(native, TEXT)
        heard = [hear(native) for _ in range(4)]
    answers = [answer["voice"] for speech in heard for answer in speech.of("configured")]
    assert answers == ["tone", "tone-2", "tone-2"]
    options = {"seed": 1}
    for speech, change in zip(heard, [{}, *changes], strict=True):
        options = {name: value for name, value in (options | change).items() if value}
        assert speech.audio == speak(server.url, TEXT, **options).audio
    assert "achtzehn" in heard[1].of("segment")[1]["spoken"]


def test_a_bad_change_is_named_and_changes_nothing(server):
    bad = {"voice": "tnoe", "sped": 1, "volume": [], "sample_rate": 8000, "encoding": "mulaw"}
    with connected(server.url) as native:
        for name, value in bad.items():
            native.send(type="configure", speed=2, **{name: value})
            error = native.receive()
            assert error["message"].startswith(f"{name}: ") and not error["ends_utterance"]
        say(native, TEXT)
        assert hear(native).audio == speak(server.url, TEXT, seed=1).audio
