"""Speak a language model's reply while it is being written.

legato serve &
python examples/token_stream.py reply.wav
"""

import argparse
import asyncio
import os
import re
import wave
from collections.abc import AsyncIterator

from legato.stream_server.client import Audio, Client, Words

REPLY = "Your table is booked for 7:30 tonight. The deposit comes to $18.40, and it is refundable."


async def tokens() -> AsyncIterator[str]:
    """Put your model's token stream here. Fragments may be cut anywhere."""
    for token in re.findall(r"\s*\S{1,4}", REPLY):
        await asyncio.sleep(0.02)
        yield token


async def main(url: str, output: str) -> None:
    async with Client(url, api_key=os.environ.get("LEGATO_API_KEY")) as client:
        with wave.open(output, "wb") as speaker:
            speaker.setnchannels(1)
            speaker.setsampwidth(client.ready.sample_width)
            speaker.setframerate(client.ready.sample_rate)
            # To barge in, call `await client.cancel()` from any task.
            async for event in client.speak(tokens()):
                if isinstance(event, Audio):
                    speaker.writeframes(event.data)
                elif isinstance(event, Words):
                    for word in event.words:
                        print(f"{word.start:5.2f} s  {word.text}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Speak a token stream into a WAV file.")
    parser.add_argument("output")
    parser.add_argument("--url", default="http://127.0.0.1:8000")
    arguments = parser.parse_args()
    asyncio.run(main(arguments.url, arguments.output))
