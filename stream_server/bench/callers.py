"""One connection to the server under test, in Legato's protocol or OpenAI's."""

import asyncio
import re
import ssl
import struct
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from time import perf_counter
from typing import Literal, Protocol

import httpx

from ...errors import BadInputError
from ..client import Audio, Client, Done
from ..client.remote import (
    Address,
    ConnectionFailedError,
    Option,
    Ready,
    connection_failure,
    refusal,
)

Api = Literal["legato", "openai"]

OPENAI_MODEL = "tts-1"
_NOT_PCM = re.compile("json|text/|mpeg|mp3|ogg|opus|aac|flac")


@dataclass(frozen=True, slots=True)
class PacedText:
    """A request's text: sent at once, or written a word at a time from ``start``."""

    text: str
    start: float
    tokens_per_second: float | None = None
    head_start: int = 0  # characters that are sent together, as the first token

    async def tokens(self) -> AsyncIterator[str]:
        if self.tokens_per_second is None:
            yield self.text
            return
        head, rest = self.text[: self.head_start], self.text[self.head_start :]
        for index, token in enumerate(filter(None, [head, *re.findall(r"\s*\S+", rest)])):
            await asyncio.sleep(self.start + index / self.tokens_per_second - perf_counter())
            yield token


class Caller(Protocol):
    ready: Ready

    def speak(self, text: PacedText) -> AsyncGenerator[bytes | Done]:
        """Yield chunks of whole samples as they arrive, then ``Done`` if the protocol has one."""

    async def cancel(self) -> None:
        """Stop the utterance and wait for the server to say so."""


@dataclass(frozen=True, slots=True)
class Target:
    """The server under test. ``options`` go in the stream's query or in OpenAI's JSON body."""

    url: str
    api: Api = "legato"
    api_key: str | None = field(default=None, repr=False)
    options: Mapping[str, Option] = field(default_factory=dict)

    @property
    def answers_cancel(self) -> bool:
        return self.api == "legato"

    def connect(self) -> AbstractAsyncContextManager[Caller]:
        return _connect_legato(self) if self.api == "legato" else _connect_openai(self)


class _LegatoCaller:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.ready = client.ready

    async def speak(self, text: PacedText) -> AsyncGenerator[bytes | Done]:
        async for event in self._client.speak(text.tokens()):
            if isinstance(event, Audio):
                yield event.data
            elif isinstance(event, Done):
                yield event

    async def cancel(self) -> None:
        await self._client.cancel()


@asynccontextmanager
async def _connect_legato(target: Target) -> AsyncIterator[Caller]:
    async with Client(target.url, api_key=target.api_key, **target.options) as client:
        yield _LegatoCaller(client)


class _OpenAiCaller:
    def __init__(self, http: httpx.AsyncClient, address: Address, target: Target) -> None:
        self._http = http
        self._address = address
        self._body = {"model": OPENAI_MODEL, "voice": "alloy", "response_format": "pcm"} | dict(
            target.options
        )
        rate = target.options.get("sample_rate", 24000)
        if not isinstance(rate, int) or rate <= 0:
            raise BadInputError(f"sample_rate must be a positive whole number, not {rate!r}")
        self.ready = Ready(str(self._body["voice"]), rate, "pcm_s16le")

    async def speak(self, text: PacedText) -> AsyncGenerator[bytes | Done]:
        # This route takes no partial text, so a caller has to wait for its last token.
        body = self._body | {"input": "".join([token async for token in text.tokens()])}
        url = self._address.http("/v1/audio/speech")
        try:
            async with self._http.stream("POST", url, json=body) as response:
                if response.status_code != 200:
                    raise refusal(self._address, response.status_code, await response.aread())
                if _NOT_PCM.search(kind := response.headers.get("content-type", "")):
                    raise BadInputError(f"{self._address} sent {kind}; the bench needs pcm or wav")
                async for chunk in self._samples(response.aiter_bytes()):
                    yield chunk
        except httpx.HTTPError as error:
            raise ConnectionFailedError(f"the connection was lost: {error!r}") from error

    async def _samples(self, body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """Cut the body at whole samples, leaving out a WAV header: it is not first audio."""
        held, in_audio = b"", False
        async for data in body:
            held += data
            if not in_audio:
                if b"RIFF".startswith(held[:4]):
                    if not 0 <= (marker := held.find(b"data")) <= len(held) - 8:
                        continue
                    self._read_wav_format(held)
                    held = held[marker + 8 :]
                in_audio = True
            if whole := len(held) - len(held) % self.ready.sample_width:
                yield held[:whole]
                held = held[whole:]

    def _read_wav_format(self, header: bytes) -> None:
        channels, rate, bits = struct.unpack_from("<2xHI6xH", header, header.find(b"fmt ") + 8)
        if (channels, bits) != (1, 16):
            raise BadInputError(f"{self._address} sent a WAV that is not 16-bit mono")
        self.ready = replace(self.ready, sample_rate=rate)

    async def cancel(self) -> None:
        raise BadInputError("OpenAI's route has no cancel message, so there is nothing to time")


@cache
def _tls() -> ssl.SSLContext:
    """Loading the certificates takes long enough to show in other callers' timings."""
    return httpx.create_ssl_context()


def http_client(address: Address) -> httpx.AsyncClient:
    return httpx.AsyncClient(
        headers=address.headers, verify=_tls(), timeout=None, trust_env=not address.is_local
    )


@asynccontextmanager
async def _connect_openai(target: Target) -> AsyncIterator[Caller]:
    address = Address.parse(target.url, target.api_key)
    async with http_client(address) as http:
        try:
            # Any answer leaves a connection open, which keeps connecting out of the timings.
            await http.get(address.http("/v1/models"), timeout=10)
        except httpx.HTTPError as error:
            raise connection_failure(address, error) from error
        yield _OpenAiCaller(http, address, target)
