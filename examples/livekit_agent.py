"""Legato as the voice of a LiveKit agent, through LiveKit's own Cartesia plugin.

    pip install livekit-agents livekit-plugins-cartesia
    legato serve &
    python examples/livekit_agent.py reply.wav

In an agent: `AgentSession(stt=..., llm=..., tts=legato_tts(url))`. Run alone, this speaks one
reply as a session would, and needs no room.
"""

import argparse
import asyncio
import os
import wave

import aiohttp
from livekit.plugins import cartesia

REPLY = "Your table is booked for 7:30 tonight. The deposit comes to $18.40, and it is refundable."


def legato_tts(url: str, session: aiohttp.ClientSession | None = None) -> cartesia.TTS:
    """Inside an agent's job, leave ``session`` out: LiveKit supplies one."""
    return cartesia.TTS(
        base_url=url,
        api_key=os.environ.get("LEGATO_API_KEY", "unused"),
        voice="en_US-ljspeech-medium",
        http_session=session,
    )


async def main(url: str, output: str) -> None:
    async with aiohttp.ClientSession() as session, legato_tts(url, session) as tts:
        with wave.open(output, "wb") as file:
            file.setnchannels(1)
            file.setsampwidth(2)
            file.setframerate(tts.sample_rate)
            async with tts.stream() as stream:
                for word in REPLY.split():
                    stream.push_text(f"{word} ")
                stream.end_input()
                async for audio in stream:
                    file.writeframes(audio.frame.data)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Speak through LiveKit into a WAV file.")
    parser.add_argument("output")
    parser.add_argument("--url", default="http://127.0.0.1:8000")
    arguments = parser.parse_args()
    asyncio.run(main(arguments.url, arguments.output))
