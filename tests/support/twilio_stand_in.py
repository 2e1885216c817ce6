"""Twilio's side of a bidirectional Media Stream. Its clock moves only when a test says so.

Written from https://www.twilio.com/docs/voice/media-streams/websocket-messages
"""

import asyncio
import json
from base64 import b64decode, b64encode
from collections import deque

STREAM, CALL, ACCOUNT = "MZ" + "1" * 32, "CA" + "2" * 32, "AC" + "3" * 32
SILENCE = b"\xff" * 160


class Twilio:
    def __init__(self, socket):
        self.socket = socket
        # Audio as bytes and marks as names, waiting to be played in the order received.
        self.buffer = deque()
        self.played = b""
        self.sequence = self.chunk = 0

    async def start(self):
        await self.socket.send('{"event": "connected", "protocol": "Call", "version": "1.0.0"}')
        form = {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1}
        ids = {"streamSid": STREAM, "callSid": CALL, "accountSid": ACCOUNT}
        await self.send("start", **ids, tracks=["inbound"], customParameters={}, mediaFormat=form)

    async def say(self, mulaw):
        for at in range(0, len(mulaw), 160):
            self.chunk += 1
            place = {"chunk": str(self.chunk), "timestamp": str(20 * self.chunk)}
            payload = b64encode(mulaw[at : at + 160]).decode()
            await self.send("media", track="inbound", **place, payload=payload)

    async def press(self, digit):
        await self.send("dtmf", track="inbound_track", digit=digit)

    async def hang_up(self):
        await self.send("stop", accountSid=ACCOUNT, callSid=CALL)

    async def play(self, size):
        """Play so many bytes, waiting for any that have yet to come, and return them."""
        start = len(self.played)
        while len(self.played) < start + size:
            if not self.buffer:
                assert await self.receive() != "clear"
            elif isinstance(item := self.buffer.popleft(), bytes):
                assert len(item) == 160
                self.played += item
            else:
                await self.send("mark", name=item)
        return self.played[start:]

    async def until(self, event):
        while await self.receive() != event:
            pass

    async def receive(self):
        message = json.loads(await asyncio.wait_for(self.socket.recv(), 60))
        assert message.pop("streamSid") == STREAM
        match message:
            case {"event": "media", "media": {"payload": payload}}:
                self.buffer.append(b64decode(payload, validate=True))
            case {"event": "mark", "mark": {"name": str(name)}}:
                self.buffer.append(name)
            case {"event": "clear"}:
                dropped, self.buffer = self.buffer, deque()
                for name in (item for item in dropped if isinstance(item, str)):
                    await self.send("mark", name=name)
            case _:
                raise AssertionError(f"Twilio does not take {message}")
        return message["event"]

    async def send(self, event, **body):
        self.sequence += 1
        head = {"event": event, "sequenceNumber": str(self.sequence), "streamSid": STREAM}
        await self.socket.send(json.dumps({**head, event: body}))
