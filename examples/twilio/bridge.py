"""Answer telephone calls: a bridge from Twilio Media Streams to Legato, with barge-in.

legato serve &
python examples/twilio/bridge.py --port 8080

Put a proxy with TLS in front, and answer calls with this TwiML:

<Response><Connect><Stream url="wss://phone.example.com/"/></Connect></Response>

Anyone who reaches the port can make it speak, so in production check X-Twilio-Signature.
"""

import argparse
import asyncio
import json
import os
from base64 import b64decode, b64encode
from collections import deque
from contextlib import suppress

from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed

from legato.stream_server.client import Audio, Client, Words

GREETING = "Thanks for calling. Our opening hours have changed, so please listen carefully."
ANSWER = "I heard you. How can I help?"

RATE = 8000  # samples a second, and so bytes of mu-law
PHONE = {"sample_rate": RATE, "encoding": "mulaw", "frame_ms": 20, "estimate_words": True}
# The caller is talking after this many seconds of sound, and has finished after this many without.
TALKING, FINISHED = 0.1, 0.6
# Mu-law is logarithmic: 0 is silence, 127 full scale, and this is about -30 dBFS.
LOUD = 48


class Ear:
    """Tells talk from silence by loudness alone. Put your speech recogniser in its place."""

    def __init__(self) -> None:
        self.hears_talk = False
        self._contrary = 0.0  # for how many seconds the line has suggested otherwise

    def listen(self, mulaw: bytes) -> bool:
        """Return whether ``hears_talk`` has changed."""
        is_loud = sum(~byte & 0x7F for byte in mulaw) > LOUD * len(mulaw)
        self._contrary = 0.0 if is_loud == self.hears_talk else self._contrary + len(mulaw) / RATE
        if self._contrary < (FINISHED if self.hears_talk else TALKING):
            return False
        self.hears_talk, self._contrary = is_loud, 0.0
        return True


class Call:
    def __init__(self, twilio: ServerConnection, legato: Client, tasks: asyncio.TaskGroup) -> None:
        # What the caller has really heard: the history to give a language model.
        self.heard: list[str] = []
        self._twilio = twilio
        self._legato = legato
        self._tasks = tasks
        self._stream = ""
        self._speaking: asyncio.Task[None] | None = None
        # Twilio plays from a buffer, and returns each mark when it gets there.
        self._marked: dict[str, str] = {}
        self._marks = 0

    async def run(self) -> None:
        ear = Ear()
        async for message in self._twilio:
            match json.loads(message):
                case {"event": "start", "streamSid": stream}:
                    self._stream = stream
                    self._reply(GREETING)
                case {"event": "media", "media": {"payload": payload}}:
                    changed = ear.listen(b64decode(payload))
                    if changed and ear.hears_talk:
                        await self._interrupt()
                    elif changed:
                        await self._stop_speaking()
                        self._reply(ANSWER)  # or a language model's stream of tokens
                case {"event": "dtmf", "dtmf": {"digit": digit}}:
                    await self._interrupt()
                    self._reply(f"You pressed {digit}.")
                case {"event": "mark", "mark": {"name": name}} if name in self._marked:
                    self.heard.append(self._marked.pop(name))
                case {"event": "stop"}:
                    break
        await self._stop_speaking()

    def _reply(self, text: str) -> None:
        self._speaking = self._tasks.create_task(self._speak(text))

    async def _speak(self, text: str) -> None:
        words, sent = deque(), 0
        async for event in self._legato.speak(text):
            if isinstance(event, Words):
                words += event.words
            elif isinstance(event, Audio):
                await self._send("media", media={"payload": b64encode(event.data).decode()})
                sent += event.samples
            while words and words[0].end <= sent / RATE:
                await self._mark(words.popleft().text)
        for word in words:
            await self._mark(word.text)

    async def _interrupt(self) -> None:
        """Barge-in: stop Legato's work first, so that no frame follows the ``clear``."""
        await self._stop_speaking()
        self._marked.clear()  # Twilio also returns the marks of what it throws away.
        await self._send("clear")

    async def _stop_speaking(self) -> None:
        if self._speaking:
            self._speaking.cancel()
            await asyncio.wait([self._speaking])
            await self._legato.cancel()

    async def _mark(self, word: str) -> None:
        self._marks += 1
        self._marked[str(self._marks)] = word
        await self._send("mark", mark={"name": str(self._marks)})

    async def _send(self, event: str, **fields: object) -> None:
        with suppress(ConnectionClosed):  # The caller has hung up, which `run` will see.
            await self._twilio.send(
                json.dumps({"event": event, "streamSid": self._stream, **fields})
            )


def bridge(url: str, port: int) -> serve:
    async def answer(twilio: ServerConnection) -> None:
        legato = Client(url, api_key=os.environ.get("LEGATO_API_KEY"), **PHONE)
        async with legato, asyncio.TaskGroup() as tasks:
            call = Call(twilio, legato, tasks)
            await call.run()
        print("The caller heard:", *call.heard)

    return serve(answer, "127.0.0.1", port)


async def main(url: str, port: int) -> None:
    async with bridge(url, port) as server:
        await server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Bridge Twilio Media Streams to Legato.")
    parser.add_argument("--url", default="http://127.0.0.1:8000")
    parser.add_argument("--port", type=int, default=8080)
    arguments = parser.parse_args()
    asyncio.run(main(arguments.url, arguments.port))
