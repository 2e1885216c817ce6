"""A speech server that follows a script, written from the protocols and not from Legato's code."""

import asyncio
import io
import json
import socket
import wave
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocketDisconnect
from threaded import in_thread

RATE = 24000


@dataclass
class Script:
    """Times are in seconds. An utterance starts once its text has ended."""

    first_delay: float = 0.0
    chunks: int = 4
    chunk_seconds: float = 0.25
    gap: float = 0.0
    silence: float = 0.0  # at the start of the audio
    stall: float = 0.0  # before the third chunk of the utterances that `stalls` picks
    stalls: object = lambda number, active: True  # its number from 0; utterances running
    fails: object = lambda number, active: False
    refuses: object = lambda number: False  # on the websocket, as a full server does
    cancel_delay: float = 0.0
    wav_rate: int | None = None  # answer OpenAI's route with a WAV, its header sent at once
    has_socket: bool = True  # without it, the server has only OpenAI's route
    # What the server saw.
    keys: list = field(default_factory=list)
    texts: list = field(default_factory=list)
    options: list = field(default_factory=list)
    active: int = 0
    most_active: int = 0

    async def play(self, text):
        number = len(self.texts)
        self.texts.append(text)
        self.active += 1
        self.most_active = max(self.most_active, self.active)
        try:
            if self.fails(number, self.active):
                raise RuntimeError("planted failure")
            await asyncio.sleep(self.first_delay)
            stall = self.stall if self.stalls(number, self.active) else 0
            samples = np.full(round(self.chunks * self.chunk_seconds * RATE), 8000, "<i2")
            samples[: round(self.silence * RATE)] = 0
            for index, chunk in enumerate(np.split(samples, self.chunks)):
                if index:
                    await asyncio.sleep(self.gap + (stall if index == 2 else 0))
                yield chunk.tobytes()
        finally:
            self.active -= 1


def _app(script):
    async def speak(websocket, text):
        if script.refuses(len(script.texts)):
            script.texts.append(text)
            await websocket.send_json({"type": "error", "code": "overloaded", "message": "full"})
            return
        samples = 0
        try:
            async for chunk in script.play(text):
                samples += len(chunk) // 2
                await websocket.send_bytes(chunk)
        except RuntimeError as error:
            reply = {"type": "error", "code": "generation_failed", "message": str(error)}
        else:
            reply = {"type": "done", "samples": samples, "truncated": False}
        await websocket.send_json(reply | {"timings": {"queue": 1.5, "decode": 7.0}})

    async def stream(websocket):
        await websocket.accept()
        script.options.append(dict(websocket.query_params))
        ready = {"protocol": 1, "voice": "script", "sample_rate": RATE, "encoding": "pcm_s16le"}
        await websocket.send_json({"type": "ready"} | ready)
        text, speaking = "", asyncio.Future()
        try:
            while True:
                message = json.loads(await websocket.receive_text())
                if message["type"] == "text":
                    text += message["text"]
                elif message["type"] == "end":
                    text, speaking = "", asyncio.create_task(speak(websocket, text))
                elif message["type"] == "cancel":
                    text = ""
                    speaking.cancel()
                    await asyncio.sleep(script.cancel_delay)
                    await websocket.send_json({"type": "cancelled", "samples": 0})
        except WebSocketDisconnect:
            speaking.cancel()

    async def speech(request):
        body = await request.json()
        script.options.append(body)
        script.keys.append(request.headers.get("authorization"))
        if body["voice"] == "nobody":
            return JSONResponse({"error": {"message": "no such voice"}}, 400)

        async def chunks():
            if script.wav_rate:
                yield _wav_header(script.wav_rate)
            async for chunk in script.play(body["input"]):
                # HTTP promises nothing about where a body is cut.
                yield chunk[:101]
                yield chunk[101:]

        return StreamingResponse(chunks(), media_type="audio/pcm")

    routes = [
        WebSocketRoute("/v1/stream", stream),
        Route("/v1/audio/speech", speech, methods=["POST"]),
    ]
    return Starlette(routes=routes if script.has_socket else routes[1:])


def _wav_header(rate):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, rate, 0, "NONE", ""))
    return file.getvalue()


@contextmanager
def scripted(script):
    """Yield the base URL of a server that follows ``script``."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        config = uvicorn.Config(
            _app(script), ws="websockets-sansio", lifespan="off", log_config=None
        )
        server = uvicorn.Server(config)
        server.force_exit = True
        with in_thread(server, [listener]):
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"


@contextmanager
def closed_port():
    """Yield the base URL of a port that is ours and that refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"
