"""The example bridge, between a real server and a stand-in for Twilio."""

import runpy
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from twilio_stand_in import SILENCE, Twilio
from websockets.asyncio.client import connect

pytestmark = pytest.mark.anyio

BRIDGE = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "twilio" / "bridge.py"))


@asynccontextmanager
async def call(legato, monkeypatch):
    monkeypatch.setenv("LEGATO_API_KEY", legato.key)
    async with BRIDGE["bridge"](legato.url, 0) as bridge:
        port = bridge.sockets[0].getsockname()[1]
        async with connect(f"ws://127.0.0.1:{port}", proxy=None, max_queue=None) as socket:
            twilio = Twilio(socket)
            await twilio.start()
            yield twilio
            await twilio.hang_up()
            await socket.wait_closed()
            assert socket.close_code == 1000


def on_the_phone(legato, text):
    return legato.native(text, **BRIDGE["PHONE"])


async def test_a_caller_who_talks_is_answered_and_only_what_was_played_counts_as_heard(
    legato, monkeypatch, capsys
):
    greeting, answer = (on_the_phone(legato, BRIDGE[name]) for name in ("GREETING", "ANSWER"))
    talk = on_the_phone(legato, "Wait, I have a question.").audio
    into_the_fourth_word = round(greeting.words[3]["end"] * 50 - 2) * 160
    async with call(legato, monkeypatch) as twilio:
        await twilio.say(SILENCE * 50)
        assert await twilio.play(into_the_fourth_word) == greeting.audio[:into_the_fourth_word]
        await twilio.say(talk[: len(talk) // 2])
        await twilio.until("clear")
        await twilio.say(talk[len(talk) // 2 :] + SILENCE * 50)
        assert await twilio.play(len(answer.audio)) == answer.audio
    assert "The caller heard: Thanks for calling. I heard you. How can I" in capsys.readouterr().out


async def test_a_key_interrupts_and_hanging_up_in_mid_speech_frees_the_server(legato, monkeypatch):
    expected = on_the_phone(legato, "You pressed 5.").audio
    async with call(legato, monkeypatch) as twilio:
        await twilio.play(160)
        await twilio.press("5")
        await twilio.until("clear")
        assert await twilio.play(1600) == expected[:1600]
