"""Short-lived stand-ins for an API key, which a web page may be given.

A token is its expiry, its team and a signature. Nothing is stored, so it is good wherever and for
as long as the key is: on every worker and replica, and after a restart. A single-use one
also needs its ticket, which only the server that minted it has.
"""

import asyncio
import functools
import hashlib
import hmac
import re
import secrets
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from starlette.types import Scope

MAX_SECONDS = 3600
# Only characters that a URL and a websocket's subprotocol both carry as they are.
_TOKEN = re.compile(
    rb"(legato(?:-once)?\.([0-9]{1,15})\.[0-9a-f]{16}((?:[0-9a-f]{2})*))\.([0-9a-f]{64})"
)
_STRETCHING = ThreadPoolExecutor(1, "keys")
_STRETCHED_KEYS = 4096


@dataclass(frozen=True, slots=True)
class Key:
    secret: str = field(repr=False)
    # The owner's has none.
    team: str | None = None


def team_of(token: bytes) -> str | None:
    """The team that a token claims, which only that team's key can confirm."""
    parts = _TOKEN.fullmatch(token)
    return bytes.fromhex(parts[3].decode()).decode(errors="replace") or None if parts else None


def is_token(offered: bytes) -> bool:
    return bool(_TOKEN.fullmatch(offered))


def is_single_use(token: bytes) -> bool:
    return token.startswith(b"legato-once.")


def offered_scheme(scope: Scope) -> str | None:
    """Deepgram's browser clients send a key or token as a websocket's second subprotocol."""
    match scope.get("subprotocols"):
        case [str(scheme), _] if scheme.lower() in ("bearer", "token"):
            return scheme
    return None


class Tokens:
    """Those of one key. Making one is slow, so a server asks ``tokens_of``."""

    def __init__(self, key: Key) -> None:
        self._team = (key.team or "").encode().hex()
        # Tokens are public, so guessing the key against one must be slow.
        self._secret = hashlib.pbkdf2_hmac("sha256", key.secret.encode(), b"legato tokens", 200_000)

    def mint(self, expires_at: float, *, single_use: bool = False) -> str:
        kind = "legato-once" if single_use else "legato"
        claim = f"{kind}.{round(expires_at * 1000)}.{secrets.token_hex(8)}{self._team}".encode()
        return (claim + b"." + self._sign(claim)).decode()

    def seconds_left(self, token: bytes) -> float | None:
        """``None`` if it was not minted with this key."""
        parts = _TOKEN.fullmatch(token)
        if parts is None or not hmac.compare_digest(parts[4], self._sign(parts[1])):
            return None
        return int(parts[2]) / 1000 - time.time()

    def _sign(self, claim: bytes) -> bytes:
        return hmac.digest(self._secret, claim, "sha256").hex().encode()


async def tokens_of(key: Key) -> Tokens:
    made = _made(key)
    return made.result() if made.done() else await asyncio.shield(asyncio.wrap_future(made))


@functools.lru_cache(_STRETCHED_KEYS)
def _made(key: Key) -> Future[Tokens]:
    return _STRETCHING.submit(Tokens, key)
