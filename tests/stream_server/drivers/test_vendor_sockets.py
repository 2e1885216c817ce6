"""The vendors' websockets, message by message: the cases that their clients cannot stage."""

from base64 import b64decode

import pytest
from peers import FLUSH, peer, speak, wait_for
from serving import running
from tone import tone_service

TEXT = "Hello there. It costs $18.40 today."
CARTESIA = "/tts/websocket"
MULTI = "/v1/text-to-speech/tone/multi-stream-input"
SINGLE = "/v1/text-to-speech/tone/stream-input"


def decoded(messages, name):
    return b"".join(b64decode(message[name]) for message in messages if message.get(name))


def cartesia(socket, context, transcript, goes_on=False, **fields):
    fields = {"voice": "tone", "seed": 1, "continue": goes_on, **fields}
    socket.send(context_id=context, transcript=transcript, **fields)


def until_final(socket):
    return socket.until(lambda message: message.get("isFinal"))


def eleven(url, path=MULTI, **query):
    return peer(url, path, output_format="pcm_24000", seed=1, **query)


class TestCartesia:
    def test_contexts_speak_side_by_side(self, server):
        with peer(server.url, CARTESIA) as socket:
            cartesia(socket, "a", "Not done", goes_on=True)
            cartesia(socket, "b", TEXT)
            b = socket.until_type("done")
            cartesia(socket, "a", " yet.", voice="ignored after the first message")
            a = socket.until_type("done")
        assert decoded(b, "data") == speak(server.url, TEXT, seed=1).audio
        assert decoded(a, "data") == speak(server.url, "Not done yet.", seed=1).audio
        assert [(m["context_id"], m["done"]) for m in b] == [("b", m is b[-1]) for m in b]

    def test_an_id_used_again_waits_its_turn(self, server):
        with peer(server.url, CARTESIA) as socket:
            cartesia(socket, "a", TEXT)
            cartesia(socket, "a", "Again.")
            replies = [decoded(socket.until_type("done"), "data") for _ in range(2)]
        assert replies == [speak(server.url, text, seed=1).audio for text in (TEXT, "Again.")]

    def test_only_an_asked_flush_is_answered_and_ids_mark_the_chunks(self, server):
        with peer(server.url, CARTESIA) as socket:
            cartesia(socket, "a", "one", goes_on=True, max_buffer_delay_ms=0)
            cartesia(socket, "a", "two", goes_on=True, flush=True)
            first = socket.until_type("flush_done")
            cartesia(socket, "a", "three")
            second = socket.until_type("done")
        assert {m["flush_id"] for m in first} == {1}
        assert {m["flush_id"] for m in second[:-1]} == {2}
        expected = speak(server.url, "one", FLUSH, "two", FLUSH, "three", seed=1)
        assert decoded(first + second, "data") == expected.audio

    def test_an_unfinished_sentence_waits_no_longer_than_asked(self, server):
        with peer(server.url, CARTESIA) as socket:
            cartesia(socket, "a", "one", goes_on=True, max_buffer_delay_ms=50)
            early = socket.until_type("chunk")
            cartesia(socket, "a", "")
            replies = early + socket.until_type("done")
        assert {reply["type"] for reply in replies[:-1]} == {"chunk"}
        assert decoded(replies, "data") == speak(server.url, "one", seed=1).audio

    def test_cancel_is_silent_and_harmless_at_any_time(self, server):
        with peer(server.url, CARTESIA) as socket:
            socket.send(context_id="never seen", cancel=True)
            cartesia(socket, "a", "forever")
            assert socket.receive()["type"] == "chunk"
            socket.send(context_id="a", cancel=True)
            cartesia(socket, "b", " ")
            late = socket.until_type("done")
            assert server.service.active == 0
        assert {message["type"] for message in late[:-1]} <= {"chunk"}
        assert late[-1]["context_id"] == "b"

    @pytest.mark.parametrize(
        ("fault", "code"),
        [
            ({"voice": "tnoe"}, "unknown_voice"),
            ({"voice": {"mode": "embedding", "embedding": [0.5]}}, "bad_option"),
            ({"output_format": {"encoding": "pcm_s24le"}}, "bad_option"),
            ({"generation_config": {"speed": float("nan")}}, "bad_option"),
            ({"max_buffer_delay_ms": -1}, "bad_option"),
            ({"add_timestamps": "yes"}, "bad_message"),
            ({"padding": "x" * 2000}, "too_large"),
        ],
    )
    def test_an_error_names_its_context_and_the_rest_is_dropped(self, cramped, fault, code):
        with peer(cramped.url, CARTESIA) as socket:
            cartesia(socket, "a", "Lost", goes_on=True, **fault)
            error = socket.receive()
            cartesia(socket, "a", " and its rest.")
            cartesia(socket, "b", TEXT, add_timestamps=True)
            rest = socket.until_type("done")
        assert (error["context_id"], error["error_code"], error["done"]) == ("a", code, False)
        assert {m["context_id"] for m in rest} == {"b"}
        assert {m["type"] for m in rest} == {"chunk", "timestamps", "done"}

    def test_contexts_are_limited(self, cramped):
        with peer(cramped.url, CARTESIA) as socket:
            for context in "abc":
                cartesia(socket, context, "Open", goes_on=True)
            error = socket.receive()
            cartesia(socket, "a", ".")
            assert socket.until_type("done")[-1]["context_id"] == "a"
        assert (error["context_id"], error["status_code"]) == ("c", 413)

    def test_a_full_server_refuses_the_context(self, full):
        with peer(full.url, CARTESIA) as socket:
            cartesia(socket, "a", TEXT)
            error = socket.receive()
        assert (error["context_id"], error["status_code"]) == ("a", 503)
        assert error["retry_after"] > 0

    def test_each_open_context_is_told_before_an_idle_close(self, impatient):
        with peer(impatient, CARTESIA) as socket:
            for context in "ab":
                cartesia(socket, context, "Open", goes_on=True)
            errors, _ = socket.until_closed()
        told = [(e["context_id"], e["error_code"]) for e in errors if e["context_id"]]
        assert told == [("a", "idle_timeout"), ("b", "idle_timeout")]

    def test_each_open_context_is_told_when_the_engine_stops(self):
        with (
            tone_service(max_streams=2) as service,
            running(service) as url,
            peer(url, CARTESIA) as socket,
        ):
            for context in "ab":
                cartesia(socket, context, "Open", goes_on=True)
            wait_for(lambda: service.active == 2)
            service.close()
            errors = [socket.receive(), socket.receive()]
        assert {(e["context_id"], e["type"]) for e in errors} == {("a", "error"), ("b", "error")}

    def test_a_forgotten_context_expires_on_a_busy_socket(self, server, impatient):
        with peer(impatient, CARTESIA) as socket:
            cartesia(socket, "forgotten", "Open", goes_on=True)
            replies = []
            while not any(reply["type"] == "error" for reply in replies):
                cartesia(socket, "busy", "a")
                replies = socket.until_type("done")
            assert server.service.active == 0


class TestDeepgram:
    def test_each_flush_is_answered_once_after_its_audio(self, server):
        with peer(server.url, "/v1/speak", seed=1) as socket:
            assert socket.receive()["type"] == "Metadata"
            socket.send(type="Speak", text=TEXT)
            for kind in ("Flush", "Flush", "Close"):
                socket.send(type=kind)
            (*audio, first, second), close_code = socket.until_closed()
        assert b"".join(audio) == speak(server.url, TEXT, seed=1).audio
        assert [first, second] == [{"type": "Flushed", "sequence_id": n} for n in (0, 1)]
        assert close_code == 1000

    def test_a_cleared_flush_goes_unanswered(self, server):
        with peer(server.url, "/v1/speak", seed=1) as socket:
            socket.send(type="Speak", text="forever")
            socket.send(type="Flush")
            socket.until(lambda message: isinstance(message, bytes))
            socket.send(type="Clear")
            socket.send(type="Speak", text=TEXT)
            socket.send(type="Close")
            assert all(isinstance(late, bytes) for late in socket.until_type("Cleared")[:-1])
            audio, _ = socket.until_closed()
        assert b"".join(audio) == speak(server.url, TEXT, seed=1).audio

    @pytest.mark.parametrize("error_comes_first", [True, False])
    def test_a_refused_turn_still_gets_its_flushed(self, full, error_comes_first):
        with peer(full.url, "/v1/speak") as socket:
            socket.send(type="Speak", text=TEXT)
            replies = socket.until_type("Error") if error_comes_first else []
            socket.send(type="Flush")
            _, error, _ = replies + socket.until_type("Flushed")
        assert (error["type"], error["code"]) == ("Error", "overloaded")

    def test_a_large_message_is_a_warning(self, cramped):
        with peer(cramped.url, "/v1/speak") as socket:
            socket.send(type="Speak", text="a" * 2000)
            assert socket.until_type("Warning")[-1]["code"] == "too_large"

    def test_a_bad_query_is_explained(self, server):
        with peer(server.url, "/v1/speak", encoding="mp3") as socket:
            (error,), close_code = socket.until_closed()
        assert (error["type"], close_code) == ("Error", 1008)
        assert "linear16" in error["description"]


class TestElevenLabs:
    @pytest.mark.parametrize(
        "closing",
        [
            [{"text": TEXT}, {"flush": True}],
            [{"text": TEXT, "flush": True}, {"text": "", "flush": True}],
            [{"text": TEXT, "flush": True}],
        ],
    )
    def test_closing_after_a_flush_speaks_everything(self, server, closing):
        server.model.running.clear()
        with eleven(server.url) as socket:
            for message in [{"text": " "}, {"text": ""}, *closing, {"close_context": True}]:
                socket.send(context_id="a", **message)
            socket.send(text="")
            socket.send(nonsense=True)
            assert socket.receive()["code"] == "bad_message"  # so the close has been read
            server.model.running.set()
            socket.send(close_socket=True)
            (*audio, final), close_code = socket.until_closed()
        assert decoded(audio, "audio") == speak(server.url, TEXT, seed=1).audio
        assert (final, close_code) == ({"contextId": "a", "audio": None, "isFinal": True}, 1000)
        assert {(m["contextId"], m["isFinal"]) for m in audio} == {("a", None)}

    @pytest.mark.parametrize(
        ("before", "livekit"),
        [
            ([{"text": "forever."}], False),
            ([{"text": "forever. ", "flush": True}], True),
            ([{"text": "forever."}, {"flush": True}, {"close_context": True}], False),
        ],
    )
    def test_closing_in_mid_speech_is_a_barge_in(self, server, before, livekit):
        with eleven(server.url, auto_mode="true", sync_alignment=livekit) as socket:
            for message in before:
                socket.send(context_id="a", **message)
            assert socket.receive()["audio"]
            socket.send(context_id="a", close_context=True)
            until_final(socket)
            wait_for(lambda: not server.service.active)
            socket.send(close_socket=True)
            assert socket.until_closed() == ([], 1000)

    @pytest.mark.parametrize("query", [{}, {"auto_mode": True}, {"sync_alignment": True}])
    def test_closing_a_context_finishes_flushed_text_that_has_begun(self, server, query):
        with eleven(server.url, **query) as socket:
            socket.send(context_id="a", text=f"{TEXT} " * 20, flush=True)
            first = socket.receive()
            socket.send(context_id="a", close_context=True)
            rest = until_final(socket)
        assert decoded([first, *rest], "audio") == speak(server.url, f"{TEXT} " * 20, seed=1).audio

    @pytest.mark.parametrize("last", [{}, {"context_id": "a", "close_context": True}])
    @pytest.mark.parametrize("aligned", [False, True])
    def test_closing_the_socket_finishes_flushed_text_that_has_begun(self, server, aligned, last):
        with eleven(server.url, auto_mode=aligned, sync_alignment=aligned) as socket:
            socket.send(context_id="a", text=f"{TEXT} " * 20, flush=True)
            socket.send(context_id="never flushed", text="On")
            first = socket.receive()
            socket.send(close_socket=True, **last)
            rest, close_code = socket.until_closed()
        assert decoded([first, *rest], "audio") == speak(server.url, f"{TEXT} " * 20, seed=1).audio
        assert close_code == 1000

    @pytest.mark.parametrize("livekit", [False, True])
    def test_alignment_adds_up_to_the_word_times(self, server, livekit):
        with eleven(server.url, sync_alignment=livekit) as socket:
            socket.send(context_id="a", text=TEXT)
            socket.send(context_id="a", flush=True, close_context=True)
            replies = until_final(socket)[:-1]
        spelled, said, starts, offset, sent = "", "", [], 0, 0
        for reply in replies:
            if times := reply["alignment"]:
                said += "".join(reply["normalizedAlignment"]["chars"])
                spelled += "".join(times["chars"])
                starts += [offset + start for start in times["charStartTimesMs"]]
                if not livekit:
                    assert times["chars"] == [" "] or offset == pytest.approx(sent, abs=1)
                    offset += times["charStartTimesMs"][-1] + times["charDurationsMs"][-1]
            sent += len(b64decode(reply["audio"])) / 48
        firsts = [t for n, t in enumerate(starts) if spelled[n] != " " == f" {spelled}"[n]]
        assert spelled == f"{TEXT} "
        assert said == "Hello there. It costs eighteen dollars and forty cents today. "
        assert firsts == [round(word["start"] * 1000) for word in speak(server.url, TEXT).words]

    def test_a_model_with_no_word_times_gets_estimated_ones(self, cramped):
        with eleven(cramped.url, SINGLE) as socket:
            socket.send(text=TEXT)
            socket.send(text="")
            replies, close_code = socket.until_closed()
        assert (close_code, replies[-1]["isFinal"]) == (1000, True)
        times = [reply["alignment"] for reply in replies[:-1] if reply["alignment"]]
        assert "".join(c for each in times for c in each["chars"]) == TEXT
        length = sum(each["charStartTimesMs"][-1] + each["charDurationsMs"][-1] for each in times)
        assert length == pytest.approx(len(decoded(replies, "audio")) / 48, abs=1)

    def test_an_opener_holds_no_place_and_a_refusal_ends_the_context(self, full):
        with eleven(full.url) as socket:
            socket.send(context_id="a", text=" ")
            socket.send(context_id="a", close_context=True)
            assert socket.receive()["isFinal"]
            socket.send(context_id="b", text=TEXT)
            error = socket.receive()
            full.release()
            socket.send(context_id="b", text="Its rest.", flush=True, close_context=True)
            assert socket.receive()["isFinal"]
        assert (error["contextId"], error["code"]) == ("b", "overloaded")

    @pytest.mark.parametrize(
        ("voice", "audio", "code"),
        [("nobody", "pcm_24000", "unknown_voice"), ("tone", "flac", "bad_option")],
    )
    def test_a_bad_url_is_told_to_a_context_and_then_closes(self, server, voice, audio, code):
        with peer(server.url, MULTI.replace("tone", voice), output_format=audio) as socket:
            socket.send(context_id="a", text=TEXT)
            (error,), close_code = socket.until_closed()
        assert (error["contextId"], error["code"], close_code) == ("a", code, 1008)

    def test_contexts_and_messages_are_limited(self, cramped):
        with eleven(cramped.url) as socket:
            for context in "abc":
                socket.send(context_id=context, text="Open")
            socket.send(context_id="a", text="a" * 2000)
            errors = [socket.receive(), socket.receive()]
        assert [(e["contextId"], e["code"]) for e in errors] == [(c, "too_large") for c in "ca"]

    def test_lost_text_closes_the_single_socket(self, cramped):
        with eleven(cramped.url, SINGLE) as socket:
            socket.send(text="a" * 2000)
            (error,), close_code = socket.until_closed()
        assert ("2000 bytes" in error["message"], close_code) == (True, 1009)

    @pytest.mark.parametrize(
        ("pieces", "text"),
        [
            (["It is ", "3. ", "50 ", "now. "], "It is 3.50 now. "),
            (["At 7: ", "30 ", "pay 1, ", "200. "], "At 7:30 pay 1,200."),
            (["In 2020. ", " ", "50 ", "came. "], "In 2020.  50 came. "),
            (["Say 1, ", "2, ", "3. ", "Go. "], "Say 1, 2, 3. Go. "),
        ],
    )
    def test_numbers_that_the_sdk_cut_are_mended(self, server, pieces, text):
        with eleven(server.url, SINGLE) as socket:
            for piece in [" ", *pieces]:
                socket.send(text=piece, try_trigger_generation=True)
            socket.send(text="")
            replies = until_final(socket)
        assert decoded(replies, "audio") == speak(server.url, text, seed=1).audio
