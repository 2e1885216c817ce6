"""The flags that become a ``ServerConfig``, shared by one server and a Ray cluster."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from ..config import Limits, ServerConfig
from .options import CommaList, Decorator, Seconds, flag, from_flags, together

PORT = click.IntRange(0, 65535)
_DEFAULTS = ServerConfig()
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def server_config(flags: Mapping[str, Any]) -> ServerConfig:
    return from_flags(ServerConfig, flags, limits=from_flags(Limits, flags))


class _Origin(CommaList):
    """Writes an origin as browsers send it, since it is compared letter for letter."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if value == "*":
            return "*"
        try:
            url = urlsplit(value.lower())
        except ValueError:
            url = urlsplit("")
        if not url.scheme or not url.netloc or url.path.strip("/") or "*" in value:
            self.fail(f"{value!r} is not an origin such as https://example.com, or *.", param, ctx)
        return f"{url.scheme}://{url.netloc.removesuffix(_DEFAULT_PORTS.get(url.scheme, ''))}"


def _usable_key(ctx: click.Context, param: click.Parameter, key: str | None) -> str | None:
    return None if key is None else checked_key(key)


def checked_key(key: str) -> str:
    key = key.strip()  # Secrets that are read from files often end in a newline.
    if not (key and key.isascii() and key.isprintable()):
        raise click.BadParameter("it must be printable ASCII, which a header can carry.")
    return key


def _alias_pairs(
    ctx: click.Context, param: click.Parameter, given: Sequence[str]
) -> tuple[tuple[str, str], ...]:
    aliases: dict[str, str] = {}
    for pair in given:
        name, _, voice = (part.strip() for part in pair.partition("="))
        if not (name and voice):
            raise click.BadParameter(f"{pair!r} is not NAME=VOICE.")
        if aliases.setdefault(name, voice) != voice:
            raise click.BadParameter(f"{name!r} is given two voices.")
    return tuple(aliases.items())


def _limit(name: str, field: str, meaning: str) -> Decorator:
    default = getattr(_DEFAULTS.limits, field)
    return flag(name, field, default=default, type=click.IntRange(1), metavar="N", help=meaning)


server_flags = together(
    flag("--host", default=_DEFAULTS.host, help="0.0.0.0 lets other machines in."),
    flag("--port", default=_DEFAULTS.port, type=PORT, metavar="P", help="0 picks a free one."),
    flag(
        "--api-key",
        callback=_usable_key,
        metavar="K",
        help="Require this key for everything but /health and the page's files.",
    ),
    flag(
        "--allow-origin",
        "allowed_origins",
        multiple=True,
        type=_Origin(),
        metavar="ORIGIN",
        help="Let web pages from this origin use the server. Repeat it for more; * is any.",
    ),
    flag(
        "--alias",
        "aliases",
        multiple=True,
        type=CommaList(),
        callback=_alias_pairs,
        metavar="NAME=VOICE",
        help="Another name for a voice, on every route. Repeat it for more.",
    ),
    flag(
        "--max-streams",
        type=click.IntRange(1),
        metavar="N",
        help="Refuse utterances past this many. Without it, admission is by measured load.",
    ),
    _limit("--max-connections", "connections", "Open websockets and running requests."),
    _limit("--max-contexts", "contexts", "Contexts on one socket."),
    _limit("--max-message-bytes", "message_bytes", "One websocket or Wyoming message."),
    _limit("--max-body-bytes", "body_bytes", "One request body."),
    _limit("--max-upload-bytes", "upload_bytes", "One voice upload."),
    flag(
        "--idle-seconds",
        default=_DEFAULTS.limits.idle_seconds,
        type=Seconds(0, 1e6, min_open=True),
        help="Close a connection that has carried nothing for this long.",
    ),
    flag(
        "--grace-seconds",
        default=_DEFAULTS.grace_seconds,
        type=Seconds(0, 1e6),
        help="How long open streams may go on after SIGTERM or Ctrl-C.",
    ),
    flag(
        "--url-file",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Write the server's URL to this file once it is ready, for scripts and health checks.",
    ),
    flag("--log-format", default="text", type=click.Choice(["text", "json"])),
    flag(
        "--log-level",
        default="info",
        type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    ),
)
