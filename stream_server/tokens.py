"""Short-lived stand-ins for the API key, which a web page may be given.

A token is its expiry and a signature. Nothing is stored, so it is good wherever the key is: on
every worker and replica, and after a restart.
"""

import functools
import hashlib
import hmac
import re
import secrets
import time

from starlette.types import Scope

MAX_SECONDS = 3600
# Only characters that a URL and a websocket's subprotocol both carry as they are.
_TOKEN = re.compile(rb"(legato\.([0-9]{1,15})\.[0-9a-f]{16})\.([0-9a-f]{64})")


def offered_scheme(scope: Scope) -> str | None:
    """Deepgram's browser clients send a key or token as a websocket's second subprotocol."""
    match scope.get("subprotocols"):
        case [str(scheme), _] if scheme.lower() in ("bearer", "token"):
            return scheme
    return None


class Tokens:
    def __init__(self, api_key: str | None) -> None:
        self._secret = _stretched(api_key) if api_key else b""

    def mint(self, expires_at: float) -> str:
        claim = f"legato.{round(expires_at * 1000)}.{secrets.token_hex(8)}".encode()
        return (claim + b"." + self._sign(claim)).decode()

    def seconds_left(self, token: bytes) -> float | None:
        """``None`` if it was not minted with this key."""
        parts = _TOKEN.fullmatch(token)
        if parts is None or not hmac.compare_digest(parts[3], self._sign(parts[1])):
            return None
        return int(parts[2]) / 1000 - time.time()

    def _sign(self, claim: bytes) -> bytes:
        return hmac.digest(self._secret, claim, "sha256").hex().encode()


@functools.cache
def _stretched(key: str) -> bytes:
    """Tokens are public, so guessing the key against one must be slow."""
    return hashlib.pbkdf2_hmac("sha256", key.encode(), b"legato tokens", 200_000)
