"""Each key has its own voices, pronunciations and limits, and a fair share of the server."""

import asyncio
import threading
from base64 import b64encode
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import httpx
import pytest
from calls import audio_of, first_audio, next_error, open_socket, speech_request
from click.testing import CliRunner
from peers import hear, say, wait_for
from recordings import hum, wav
from serving import running
from starlette.requests import HTTPConnection
from starlette.testclient import TestClient
from tone import ToneModel, tone_service

from legato.errors import OverloadedError, UnknownVoiceError
from legato.session.config import Team
from legato.session.frontend import admission, backlog, catalog, quotas
from legato.session.frontend.callers import Caller
from legato.session.voices.store import VoiceStore
from legato.stream_server import tokens
from legato.stream_server.cli import voices as voices_command
from legato.stream_server.cli.config_file import ConfigFile
from legato.stream_server.config import Limits, ServerConfig
from legato.stream_server.failures import ConfigError
from legato.stream_server.host.app import create_app, switch_app
from legato.stream_server.host.bodies import BodyReader
from legato.stream_server.routes.openai import MAX_CLIPS
from legato.stream_server.routes.voices import MAX_UPLOADS
from legato.stream_server.tally import Tally
from legato.text.pronunciations import Pronunciations

OWNER = ServerConfig(api_key="owner-key")
RED = Team(
    "red",
    "red-key",
    pronunciations=Pronunciations({"SQL": "sequel", "GIF": "jif"}),
    dictionaries={"ours": Pronunciations({"SQL": "squeal"})},
)
BLUE, SMALL = Team("blue", "blue-key"), Team("small", "small-key", max_streams=2, max_voices=1)
CLIP, OTHER_CLIP = wav(hum()), wav(hum(3))
CARTESIA = {"transcript": "Hello.", "seed": 1, "output_format": {"sample_rate": 24_000}}
LISTINGS = ("/v1/voices", "/v2/voices", "/v1/audio/voices", "/voices", "/speakers")


class Server:
    def __init__(self, service, url, http):
        self.service, self.url, self._http = service, url, http

    def ask(self, who, method, path, **settings):
        key = who if who.startswith("legato.") else f"{who}-key"
        return self._http.request(method, path, headers={"x-api-key": key}, **settings)

    def add(self, who, name, clip=CLIP):
        form = {"data": {"name": name}, "files": {"clip": ("a.wav", clip)}}
        return self.ask(who, "POST", "/v1/voices", **form)

    def token(self, who):
        return self.ask(who, "POST", "/v1/tokens").json()["token"]

    def audio(self, who, text="Hello.", query=""):
        return audio_of(self.url, text, f"/v1/stream?seed=1&api_key={who}-key&{query}")


@contextmanager
def serving(config=OWNER, **settings):
    with (
        tone_service(ToneModel(clones=True), teams=(RED, BLUE, SMALL), **settings) as service,
        running(service, config) as url,
        httpx.Client(base_url=url, timeout=60, trust_env=False) as http,
    ):
        yield Server(service, url, http)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("teams")
    (listed := folder / "list.json").write_text('{"SQL": "ess", "GIF": "gift", "TTS": "speech"}')
    with serving(
        voices_dir=folder,
        pronunciations=listed,
        aliases=(("narrator", "common"),),
        dictionaries=(("shared", Pronunciations({"SQL": "sickle", "GIF": "jiffy"})),),
    ) as server:
        for who, name in (("owner", "common"), ("red", "secret")):
            assert server.add(who, name).status_code == 201
        yield server


def speaking_in(voice):
    """A request to each route that takes a voice."""
    clip = {
        "text": "Hello.",
        "text_lang": "en",
        "prompt_lang": "en",
        "ref_audio_path": f"{voice}.wav",
    }
    return [
        ("POST", "/v1/audio/speech", {**speech_request("Hello."), "voice": voice}),
        ("POST", "/tts/bytes", {**CARTESIA, "voice": voice}),
        ("POST", "/tts/sse", {**CARTESIA, "voice": voice}),
        ("POST", f"/v1/speak?model={voice}", {"text": "Hello."}),
        ("POST", f"/v1/text-to-speech/{voice}?output_format=pcm_24000", {"text": "Hello."}),
        ("POST", "/tts", clip),
        ("POST", "/v1/compare", {"text": "Hello.", "voice": voice}),
        ("GET", f"/set_refer_audio?refer_audio_path={voice}.wav", None),
        ("GET", f"/v1/voices/{voice}", None),
        ("GET", f"/voices/{voice}", None),
    ]


@pytest.mark.parametrize(("method", "path", "body"), speaking_in("secret"))
def test_a_teams_voice_is_its_own_on_every_route(server, method, path, body):
    assert server.ask("red", method, path, json=body).status_code == 200
    for other in ("blue", "owner"):
        assert server.ask(other, method, path, json=body).status_code in (400, 404)


def test_a_voice_is_listed_and_suggested_to_its_team_alone(server):
    for path in (*LISTINGS, "/v1/voices/secrat"):
        assert "secret" in server.ask("red", "GET", path).text
        for other in ("blue", "owner"):
            assert "secret" not in server.ask(other, "GET", path).text
    assert all("common" in server.ask("blue", "GET", path).text for path in LISTINGS)


def test_no_other_way_of_naming_a_voice_reaches_another_team(server):
    plain, secret = server.audio("red"), server.audio("red", query="voice=secret")
    assert plain != secret
    tagged = '<voice name="secret">Hello.</voice>'
    assert (server.audio("red", tagged), server.audio("blue", tagged)) == (secret, plain)
    as_model = {**speech_request("Hello."), "model": "secret", "seed": 1}
    heard = [server.ask(w, "POST", "/v1/audio/speech", json=as_model) for w in ("red", "blue")]
    assert [each.content for each in heard] == [secret, plain]
    for name in ("secret", "teams/red/secret", "../red/secret"):
        with open_socket(server.url, f"/v1/stream?api_key=blue-key&voice={name}") as native:
            assert next_error(native)["code"] == "unknown_voice"


def test_two_teams_may_use_one_name_and_each_deletes_only_its_own(server):
    assert server.add("blue", "secret", OTHER_CLIP).status_code == 201
    assert server.audio("blue", query="voice=secret") != server.audio("red", query="voice=secret")
    deleted = [server.ask(w, "DELETE", "/v1/voices/secret") for w in ("blue", "blue", "owner")]
    assert [each.status_code for each in deleted] == [204, 404, 404]
    assert server.audio("red", query="voice=secret")


def test_the_owners_voices_are_everyones_but_no_team_can_change_them(server):
    assert server.audio("blue", query="voice=common") == server.audio("owner", query="voice=common")
    assert server.ask("blue", "DELETE", "/v1/voices/common").status_code == 403
    assert "shared voice" in server.add("blue", "common").text
    for method, path in (("GET", "/metrics"), ("POST", "/v1/reload")):
        assert server.ask("blue", method, path).status_code == 403


@pytest.mark.parametrize(("who", "own"), [("owner", ["common"]), ("red", ["secret"]), ("blue", [])])
def test_only_a_voice_that_a_key_may_delete_is_listed_as_its_own(server, who, own):
    native = server.ask(who, "GET", "/v1/voices").json()["voices"]
    assert [voice["voice_id"] for voice in native if voice["is_owner"]] == own
    every = server.ask(who, "GET", "/voices").json()["data"]
    chosen = server.ask(who, "GET", "/voices?is_owner=true").json()["data"]
    assert [voice["id"] for voice in chosen] == [v["id"] for v in every if v["is_owner"]] == own


def test_a_delete_leaves_other_voices_ready_to_speak(server):
    server.audio("red", query="voice=secret")
    assert server.add("blue", "brief").status_code == 201
    assert server.ask("blue", "DELETE", "/v1/voices/brief").status_code == 204
    recipe = server.service.models[0].recipe
    assert server.service.store_of("red").cached_reference("secret", recipe)


def test_an_alias_is_the_owners_voice_even_where_a_team_has_one_of_that_name(server):
    owners = server.audio("owner", query="voice=narrator")
    theirs = server.service.store_of("blue")
    theirs.add("other", OTHER_CLIP)
    (theirs.folder / "other.safetensors").rename(theirs.folder / "common.safetensors")
    try:
        assert server.audio("blue", query="voice=common") != owners
        assert server.audio("blue", query="voice=narrator") == owners
        slow = '<prosody rate="slow">Hello.</prosody>'
        assert len({server.audio(w, slow, "voice=narrator") for w in ("blue", "owner")}) == 1
    finally:
        theirs.delete("common")


def test_a_clip_that_came_with_a_request_is_lent_to_its_team_alone(server):
    clip = f"data:audio/wav;base64,{b64encode(CLIP).decode()}"
    body = {**speech_request("Hello."), "ref_audio": clip}
    assert server.ask("red", "POST", "/v1/audio/speech", json=body).status_code == 200
    ((_, voice, _),) = server.service.store._lent
    assert server.audio("red", query=f"voice={voice}")
    with open_socket(server.url, f"/v1/stream?api_key=blue-key&voice={voice}") as native:
        assert next_error(native)["code"] == "unknown_voice"


@pytest.mark.anyio
async def test_the_default_of_a_model_with_no_voices_is_never_another_teams(tmp_path):
    with tone_service(ToneModel(clones=True), teams=(RED, BLUE), voices_dir=tmp_path) as service:
        service.store_of("red").add("secret", CLIP)
        offer = service._leases.catalog.of_models([replace(service.models[0], voices=[])])
        assert (await offer.of_team("red").resolve({}, "raw", None)).voice == "secret"
        with pytest.raises(UnknownVoiceError, match="only in cloned"):
            await offer.of_team("blue").resolve({}, "raw", None)


def test_what_a_team_stores_is_bounded(server):
    assert server.add("small", "one").status_code == 201
    refusal = server.add("small", "two")
    assert refusal.status_code == 400 and "max_voices" in refusal.text
    server.ask("small", "DELETE", "/v1/voices/one")
    assert server.add("small", "two").status_code == 201


def test_a_token_carries_its_team_and_cannot_be_given_another(server):
    token = server.token("red")
    assert "secret" in server.ask(token, "GET", "/v1/voices").text
    assert "secret" not in server.ask(server.token("blue"), "GET", "/v1/voices").text
    for team in (b"blue", b"", b"nobody", b"\xff"):
        moved = token.replace(b"red".hex() + ".", team.hex() + ".")
        assert server.ask(moved, "GET", "/v1/voices").status_code == 401


def test_forged_tokens_have_a_real_key_stretched_once_and_off_the_event_loop(server, monkeypatch):
    token, made, make = server.token("red"), [], tokens.Tokens
    tokens._made.cache_clear()

    def spy(key):
        made.append((key.team, threading.current_thread().name))
        return make(key)

    monkeypatch.setattr(tokens, "Tokens", spy)
    for team in (b"blue", b"nobody", b"blue", b"no one", b"blue"):
        forged = token.replace(b"red".hex() + ".", team.hex() + ".")
        assert server.ask(forged, "GET", "/v1/voices").status_code == 401
    assert made == [("blue", "keys_0")]


def test_a_withdrawn_key_takes_its_tokens_and_its_sockets_next_turns_along():
    def speaks(socket):
        socket.send_json({"transcript": "Hello.", "context_id": "a"})
        while (kind := socket.receive_json()["type"]) == "chunk":
            pass
        return kind == "done"

    with tone_service(teams=(RED, BLUE)) as service, ExitStack() as stack:
        app = create_app(service, ServerConfig(), Tally())
        http = stack.enter_context(TestClient(app))
        assert http.get("/v1/voices").status_code == 401  # though the owner has no key
        minted = (http.post("/v1/tokens", headers={"x-api-key": t.key}) for t in (RED, BLUE))
        passes = [each.json()["token"] for each in minted]
        paths = (f"/tts/websocket?api_key={token}" for token in passes)
        sockets = [stack.enter_context(http.websocket_connect(path)) for path in paths]
        assert list(map(speaks, sockets)) == [True, True]
        teams = {"red": replace(RED, key="new"), "blue": BLUE}
        switch_app(app, replace(service.lineup, teams=teams), ServerConfig())
        assert list(map(speaks, sockets)) == [False, True]
        answers = (http.get("/v1/voices", headers={"x-api-key": token}) for token in passes)
        assert [answer.status_code for answer in answers] == [401, 200]


@pytest.mark.parametrize(
    ("who", "query", "spoken"),
    [
        ("blue", "", "ess gift speech"),
        ("red", "", "sequel jif speech"),
        ("blue", "dictionaries=shared", "sickle jiffy speech"),
        ("red", "dictionaries=ours,shared", "squeal jiffy speech"),
        ("red", 'dictionaries=ours&pronunciations={"SQL":"mine"}', "mine jif speech"),
    ],
)
def test_the_nearer_list_wins(server, who, query, spoken):
    assert server.audio(who, "SQL GIF TTS", query) == server.audio("owner", spoken)


def test_vendors_dictionary_ids_name_lists(server):
    def cartesia(who, name):
        body = {**CARTESIA, "transcript": "SQL", "pronunciation_dict_id": name}
        return server.ask(who, "POST", "/tts/bytes", json=body)

    def elevenlabs(who, name):
        locators = [{"pronunciation_dictionary_id": name, "version_id": "any"}]
        body = {"text": "SQL", "seed": 1, "pronunciation_dictionary_locators": locators}
        return server.ask(who, "POST", "/v1/text-to-speech/tone?output_format=pcm_24000", json=body)

    for vendor in (cartesia, elevenlabs):
        assert vendor("red", "ours").content == server.audio("owner", "squeal")
        assert vendor("blue", "ours").status_code == 400
        assert "shared" in vendor("blue", "sharde").text
    assert elevenlabs("red", 7).status_code == 400


@pytest.mark.anyio
async def test_a_server_with_no_dictionaries_speaks_on_and_says_so(caplog, monkeypatch):
    monkeypatch.setattr(catalog, "_warned_of", set())
    with tone_service() as service:
        for name in ("pdict_kept", "pdict_kept", *map(str, range(100))):
            await service.resolve({"dictionaries": [name]})
    assert caplog.text.count("pdict_kept") == 1
    assert caplog.text.count("speaking without") == 64


def test_a_team_is_held_to_its_max_streams_and_others_are_not(server, monkeypatch):
    monkeypatch.setattr(quotas, "PATIENCE", 0.01)
    paths = (f"/v1/stream?api_key={key}" for key in (SMALL.key, SMALL.key, server.token("small")))
    with ExitStack() as stack:
        *opened, third = (stack.enter_context(open_socket(server.url, path)) for path in paths)
        for socket in opened:
            socket.send(type="text", text="Open. And")
            first_audio(socket)
        say(third, "Too many.")
        assert "limit of 2 streams" in next_error(third)["message"]
        assert server.audio("blue")
        say(opened[0], " closed.")
        hear(opened[0])
        say(third, "Now.")
        assert hear(third).audio
    wait_for(lambda: not server.service.stats.streams.of_team("small"))


@pytest.mark.anyio
async def test_teams_share_evenly_however_many_parties_each_has(monkeypatch):
    monkeypatch.setattr(admission, "PATIENCE", 0.01)
    with tone_service(teams=(RED, BLUE), max_streams=6) as service, ExitStack() as stack:
        settings = await service.resolve({})
        for party in b"abcdef":
            stack.enter_context(await service.open(settings, Caller.new(bytes([party]), "red")))
        head_starts = [service._admission.head_start(Caller.new(team=t)) for t in ("red", "blue")]
        assert head_starts == [0, admission.HEAD_START]
        for _ in range(3):
            stack.enter_context(await service.open(settings, Caller.new(team="blue")))
        for caller in (Caller.new(team="blue"), Caller.new(b"another", "red")):
            with pytest.raises(OverloadedError):
                await service.open(settings, caller)
        assert service.stats.places.of_teams() == [3, 3]


@pytest.mark.anyio
async def test_a_freed_place_goes_to_the_team_with_fewer_however_long_anothers_line(monkeypatch):
    monkeypatch.setattr(admission, "PATIENCE", 30)
    with tone_service(teams=(RED, BLUE), max_streams=4) as service, ExitStack() as stack:
        settings = await service.resolve({})

        async def call(team):
            return stack.enter_context(await service.open(settings, Caller.new(team=team)))

        leaving, *_ = [await call(team) for team in (None, "red", "red", "blue")]
        *reds, blue = [asyncio.create_task(call(team)) for team in ("red", "red", "red", "blue")]
        await asyncio.sleep(0.03)
        leaving.cancel()
        done, _ = await asyncio.wait([*reds, blue], return_when=asyncio.FIRST_COMPLETED)
        for red in reds:
            red.cancel()
        assert done == {blue}


def test_one_team_cannot_take_the_connections_or_the_room_for_text_from_another(server):
    tally, limits, taken = Tally(), Limits(connections=8), []
    with ExitStack() as stack:
        for team in ("red",) * 8 + ("blue",) * 3:
            try:
                stack.enter_context(tally.team_connection(team, 2, limits))
                taken.append(team)
            except OverloadedError:
                pass
        assert taken == ["red"] * 6 + ["blue"] * 2
        text = server.service.backlog
        for party in range(400):
            if text.has_room(caller := Caller.new(str(party).encode(), "red"), 200_000):
                stack.enter_context(text.holding(caller, 200_000))
        assert server.service.stats.total("text") <= backlog.SERVER_CHARS * 3 / 4
        assert text.has_room(Caller.new(team="blue"), 200_000)


INLINE = {**speech_request("Hi."), "ref_audio": f"data:;base64,{b64encode(CLIP).decode()}"}
FORM = {"data": {"name": "ada"}, "files": {"clip": ("a.wav", CLIP)}}


@pytest.mark.parametrize(
    ("kind", "most", "path", "body"),
    [
        ("uploads", MAX_UPLOADS, "/v1/voices", FORM),
        ("clips", MAX_CLIPS, "/v1/audio/speech", {"json": INLINE}),
        ("comparisons", 1, "/v1/compare", {"json": {"text": "Hi."}}),
    ],
)
def test_one_team_cannot_keep_another_from_heavy_jobs(tmp_path, kind, most, path, body):
    with (
        tone_service(ToneModel(clones=True), teams=(RED, BLUE), voices_dir=tmp_path) as service,
        TestClient(create_app(service, ServerConfig(), tally := Tally())) as http,
        ExitStack() as stack,
    ):

        def hold(team, count):
            for _ in range(count):
                stack.enter_context(tally.team_job(kind, team, 2, most, OverloadedError("busy")))

        def ask(team):
            return http.post(path, headers={"x-api-key": team.key}, **body)

        hold("red", most)
        assert ask(RED).status_code == 503
        assert ask(BLUE).is_success
        hold("blue", max(most // 2, 1))
        assert ask(BLUE).status_code == 503


@pytest.mark.anyio
async def test_one_teams_stalled_bodies_do_not_push_out_anothers():
    reader = BodyReader(Limits(upload_bytes=10, body_bytes=10))

    def begin(team):
        (pieces := asyncio.Queue()).put_nowait({"type": "", "body": bytes(10), "more_body": True})
        connection = HTTPConnection({"type": "http", "headers": [], "state": {"team": team}})
        return asyncio.create_task(reader.read(connection, pieces.get, upload=True))

    reading = [begin(team) for team in ("blue", *["red"] * 8)]
    done, waiting = await asyncio.wait(reading, return_when=asyncio.FIRST_COMPLETED)
    for task in waiting:
        task.cancel()
    assert done == {reading[1]}
    assert isinstance(reading[1].exception(), OverloadedError)


def test_the_command_manages_a_teams_voices_in_the_folder(tmp_path):
    def voices(*words):
        return CliRunner().invoke(voices_command.command, [*words, "--voices-dir", str(tmp_path)])

    (clip := tmp_path / "ada.wav").write_bytes(CLIP)
    voices("add", str(clip), "--team", "red")
    voices("add", str(clip), "--name", "bo")
    assert voices("list", "--team", "red").stdout == "ada  cloned   ada\nbo   shared   bo\n"
    assert [voice.id for voice in VoiceStore(tmp_path).list()] == ["bo"]
    for words in (("ada",), ("ada", "--team", "blue"), ("bo", "--team", "red")):
        assert voices("delete", *words).exit_code
    assert voices("list", "--team", "../red").exit_code
    assert not voices("delete", "ada", "--team", "red").exit_code


@pytest.mark.parametrize(
    ("tables", "problem"),
    [
        ('[keys."../up"]\nkey = "a"', "letters and digits"),
        ('[keys.Owner]\nkey = "a"', "stands for --api-key"),
        ('[keys.red]\nkey = "a"\n[keys.Red]\nkey = "b"', "only in case"),
        ('[keys.red]\nkey = "a"\nmax_voices = -1', "0 or more"),
        ('[keys.red]\nkey = "a"\ndictionaries = "x"', "must be a table"),
    ],
)
def test_a_teams_table_is_checked(tmp_path, tables, problem):
    (path := tmp_path / "legato.toml").write_text(tables)
    with pytest.raises(ConfigError, match=problem):
        ConfigFile(path, {}).teams(None)
