"""No dialect that takes text in pieces speaks an aside, wherever a flush falls."""

from base64 import b64decode

from peers import FLUSH, peer, speak

PIECES = ["Ask for ", *'<tool_call>{"mrn": 4821}</tool_call>', "more."]


def decoded(messages, name):
    return b"".join(b64decode(message[name]) for message in messages if message.get(name))


def clean(server):
    return speak(server.url, "Ask for ", FLUSH, "more.", seed=1)


def test_native(server):
    parts = [part for piece in PIECES for part in (piece, FLUSH)]
    speech = speak(server.url, *parts, seed=1, normalize=False)
    assert speech.audio == clean(server).audio
    assert [word["text"] for word in speech.words] == ["Ask", "for", "more."]


def test_cartesia(server):
    with peer(server.url, "/tts/websocket") as socket:
        for piece in [*PIECES, ""]:
            fields = {"continue": bool(piece), "max_buffer_delay_ms": 0, "seed": 1}
            socket.send(context_id="a", transcript=piece, **fields)
        assert decoded(socket.until_type("done"), "data") == clean(server).audio


def test_elevenlabs(server):
    path = "/v1/text-to-speech/tone/stream-input"
    with peer(server.url, path, output_format="pcm_24000", seed=1) as socket:
        for piece in [*PIECES, ""]:
            socket.send(text=piece, flush=bool(piece))
        replies, _ = socket.until_closed()
    assert decoded(replies, "audio") == clean(server).audio


def test_deepgram_whose_flush_ends_an_utterance(server):
    with peer(server.url, "/v1/speak", seed=1) as socket:
        heard = []
        for piece in PIECES:
            socket.send(type="Speak", text=piece)
            socket.send(type="Flush")
            replies = socket.until_type("Flushed")
            heard.append(b"".join(reply for reply in replies if isinstance(reply, bytes)))
    assert not any(b"".join(heard[1:-1]))
    assert heard[-1] == speak(server.url, "more.", seed=1).audio
