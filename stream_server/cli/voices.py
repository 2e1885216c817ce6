"""``legato voices``: voices to download, and cloned ones in a folder or on a running server."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click
import httpx

from ...errors import BadOptionError
from ...session.voices.names import checked_team, clean_name, clean_transcript
from ...session.voices.store import StoredVoice, VoiceStore
from ...text.files import read_text_file
from ..client.remote import Address, ConnectionFailedError, connection_failure, refusal
from .options import EXISTING_FILE, TextToSay, encoding_flag, flag, together

# Encoding a long clip on a busy CPU takes a while, and it may wait for other uploads.
_TIMEOUT = httpx.Timeout(600, connect=10)

_place = together(
    flag(
        "--voices-dir",
        type=click.Path(file_okay=False, path_type=Path),
        help="The folder that the server is given. Without it, the user's data folder.",
    ),
    click.option("--team", metavar="NAME", help="Use this team's voices in the folder."),
    flag("--url", help="Use this running server's voices in place of a folder."),
    flag("--api-key", metavar="K", help="The key of the server at --url: the owner's or a team's."),
)


@click.group("voices")
def command() -> None:
    """Find voices to download, and add, list and delete cloned ones."""


@command.command()
@click.argument("words", nargs=-1, metavar="[WORD]...")
def search(words: tuple[str, ...]) -> None:
    """List the voices that can be downloaded, and the flags that choose each.

    Each WORD narrows the list: a language (de, pt-BR, french), a name or a quality.
    """
    from ...models.search import language_name
    from ...models.search import search as find

    rows = [("FLAGS", "LANGUAGE", "QUALITY", "SIZE", "NOTES")]
    for offer in find(words):
        flags = f"--model {offer.model}" + (f" --voice {offer.voice}" if offer.voice else "")
        size = f"{offer.size / 1e6:3.0f} MB" if offer.size else ""
        notes = [f"{offer.speakers} speakers"] * (offer.speakers > 1)
        notes += ["downloaded"] * offer.downloaded
        rows.append((flags, language_name(offer), offer.quality, size, ", ".join(notes)))
    _print_table(rows)


@command.command()
@click.argument("clip", type=EXISTING_FILE)
@click.option("--name", help="What to call the voice. Without it, the file's name.")
@click.option(
    "--transcript",
    type=TextToSay("give it as --transcript-file"),
    help="The words spoken in the clip. Most models need them.",
)
@click.option("--transcript-file", type=EXISTING_FILE, help="A text file with those words.")
@encoding_flag
@click.option("--model", metavar="M", help="Encode for this model now, not on first use.")
@_place
def add(
    clip: Path,
    name: str | None,
    transcript: str | None,
    transcript_file: Path | None,
    encoding: str | None,
    model: str | None,
    voices_dir: Path | None,
    team: str | None,
    url: str | None,
    api_key: str | None,
) -> None:
    """Clone the voice in CLIP, 1 to 30 s of one person speaking, and print its id."""
    if transcript and transcript_file:
        raise click.UsageError("Give --transcript or --transcript-file, not both.")
    if encoding and not transcript_file:
        raise click.UsageError("--encoding needs --transcript-file.")
    if url and model:
        raise click.UsageError("A server encodes for its own models; leave out --model.")
    store = _store(voices_dir, team, url)
    name = clean_name(clip.stem if name is None else name)
    transcript = clean_transcript(
        read_text_file(transcript_file, encoding) if transcript_file else transcript
    )
    if transcript_file and not transcript:
        raise click.UsageError(f"{transcript_file} is empty; put the clip's words in it.")
    data = clip.read_bytes()
    if url:
        click.echo(add_to_server(url, api_key, name, data, transcript))
    elif model:
        click.echo(_add_encoded(store, model, name, data, transcript).id)
    else:
        click.echo(store.add(name, data, transcript).id)


@command.command("list")
@_place
def list_voices(
    voices_dir: Path | None, team: str | None, url: str | None, api_key: str | None
) -> None:
    """Print each voice's id, category and name. A server lists its built-in voices too."""
    store = _store(voices_dir, team, url)
    if url:
        voices = _field(_ask(url, api_key, "GET"), "voices")
        rows = [(voice["voice_id"], voice["category"], voice["name"]) for voice in voices]
    else:
        rows = [
            (v.id, "shared" if store.is_shared(v.id) else "cloned", v.name) for v in store.list()
        ]
        if not rows:
            click.echo(f"No cloned voices in {store.folder}.", err=True)
    width = max((len(voice_id) for voice_id, _, _ in rows), default=0)
    for voice_id, category, name in rows:
        click.echo(f"{voice_id:{width}}  {category:7}  {name}")


@command.command()
@click.argument("voice")
@_place
def delete(
    voice: str, voices_dir: Path | None, team: str | None, url: str | None, api_key: str | None
) -> None:
    """Delete the cloned VOICE, given by id or name."""
    store = _store(voices_dir, team, url)
    if url:
        delete_from_server(url, api_key, voice)
    else:
        store.delete(voice)


def _store(folder: Path | None, team: str | None, url: str | None) -> VoiceStore:
    if team is None:
        return VoiceStore(folder)
    if url:
        raise click.UsageError("A server knows a team by its key; give --api-key, not --team.")
    return VoiceStore(folder).of_team(checked_team(team))


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    """One line a row however narrow the terminal, so that it can be searched with grep."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def add_to_server(
    url: str, api_key: str | None, name: str, clip: bytes, transcript: str | None
) -> str:
    """Return the new voice's id."""
    fields = {"name": name, "transcript": transcript or ""}
    answer = _ask(url, api_key, "POST", data=fields, files={"clip": ("clip", clip)})
    return str(_field(answer, "voice_id"))


def delete_from_server(url: str, api_key: str | None, voice: str) -> None:
    _ask(url, api_key, "DELETE", "/" + quote(clean_name(voice), safe=""))


def _add_encoded(
    store: VoiceStore, source: str, name: str, clip: bytes, transcript: str | None
) -> StoredVoice:
    from ...models.installed import how_to_clone
    from ...models.registry import load_model
    from ...runtime.devices.placement import Placement

    model = load_model(source, Placement("auto"))
    if model.cloner is None:
        advice = how_to_clone([model.description])
        raise BadOptionError("model", f"{model.description.name} cannot clone voices; {advice}")
    built_in = [voice.id for voice in model.description.voices]
    return store.add(name, clip, transcript, cloners=[model.cloner], reserved=built_in)


def _ask(url: str, api_key: str | None, method: str, path: str = "", **body: Any) -> httpx.Response:
    address = Address.parse(url, api_key)
    try:
        response = httpx.request(
            method,
            address.http("/v1/voices" + path),
            headers=address.headers,
            timeout=_TIMEOUT,
            trust_env=not address.is_local,
            **body,
        )
    except httpx.HTTPError as error:
        raise connection_failure(address, error) from error
    if not response.is_success:
        raise refusal(address, response.status_code, response.content)
    return response


def _field(response: httpx.Response, name: str) -> Any:
    try:
        return response.json()[name]
    except (ValueError, LookupError, TypeError):
        raise ConnectionFailedError(
            "the server did not answer as Legato does; check the URL"
        ) from None
