import json
import re
import time
from types import SimpleNamespace

import httpx
import pytest
from calls import (
    audio_of,
    narrow_socket,
    open_socket,
    speech_request,
)
from peers import hear, say
from serving import running
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient
from tone import tone_service
from websockets.exceptions import InvalidStatus

from legato.stream_server import tokens
from legato.stream_server.config import ServerConfig
from legato.stream_server.host.app import create_app
from legato.stream_server.tally import Tally

KEY = "open sesame"
BEARER = {"authorization": f"Bearer {KEY}"}
FRIEND, STRANGER = "https://friend.test", "https://stranger.test"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with tone_service(max_streams=8, voices_dir=tmp_path_factory.mktemp("voices")) as service:
        yield service


@pytest.fixture(scope="module")
def locked(service):
    with running(service, ServerConfig(api_key=KEY, allowed_origins=(FRIEND,))) as url:
        yield url


@pytest.fixture(scope="module")
def unlocked(service):
    with running(service, ServerConfig(allowed_origins=(FRIEND,))) as url:
        yield url


@pytest.fixture(scope="module")
def http():
    with httpx.Client(timeout=60) as client:
        yield client


@pytest.fixture(scope="module")
def doors(service):
    """Every method and path that the app has."""
    found = []
    for route in create_app(service, ServerConfig(), Tally()).routes:
        path = re.sub(r"\{.*?\}", "tone", route.path)
        if isinstance(route, WebSocketRoute):
            found.append(("WEBSOCKET", path))
        elif isinstance(route, Route):
            found += [(method, path) for method in route.methods - {"HEAD"}]
        else:
            found.append(("GET", f"{path}/tone"))
    return found


def knock(http, url, method, path, headers):
    """The status of a request, where an error sent in band counts as the status it stands for."""
    if method != "WEBSOCKET":
        return http.request(method, url + path, headers=headers).status_code
    try:
        with open_socket(url, path, additional_headers=headers) as websocket:
            key_may_follow = path.endswith("stream-input") and not headers
            if key_may_follow:
                websocket.send(text=" ")
            in_band = key_may_follow or path == "/v1/stream"
            code = websocket.receive().get("code") if in_band else None
            return {"unauthorized": 401, "forbidden": 403, None: 101}[code]
    except InvalidStatus as refusal:
        return refusal.response.status_code


@pytest.mark.parametrize(
    ("headers", "status"),
    [({}, 401), ({"authorization": "Bearer wrong"}, 401), ({**BEARER, "origin": STRANGER}, 403)],
)
def test_only_health_and_the_page_are_open(http, locked, doors, headers, status):
    passed = {door for door in doors if knock(http, locked, *door, headers) != status}
    assert passed == {("GET", "/health"), ("GET", "/"), ("GET", "/static/tone")}


def test_the_key_opens_every_route(http, locked, doors):
    assert not [door for door in doors if knock(http, locked, *door, BEARER) in (401, 403, 500)]


@pytest.mark.parametrize(
    "headers",
    [
        {"Authorization": f"Bearer {KEY}"},
        {"Authorization": f"bearer {KEY}"},
        {"Authorization": f"Token {KEY}"},
        {"X-API-Key": KEY},
        {"xi-api-key": KEY, "Authorization": "Basic cHJveHk6cHJveHk="},
    ],
)
def test_each_clients_header_is_read(http, locked, headers):
    assert knock(http, locked, "GET", "/v1/voices", headers) == 200
    assert knock(http, locked, "WEBSOCKET", "/v1/stream", headers) == 101


@pytest.mark.parametrize("key", [b"", b"open", b"open sesame!", b"OPEN SESAME", b"\xff\xfe"])
def test_near_misses_are_refused(http, locked, key):
    assert knock(http, locked, "GET", "/v1/voices", {"x-api-key": key}) == 401


def test_a_key_in_the_query_opens_websockets_only(http, locked):
    assert audio_of(locked, "Hello.", "/v1/stream?api_key=open%20sesame")
    assert http.get(f"{locked}/v1/voices", params={"api_key": KEY}).status_code == 401


def test_a_browser_can_read_the_refusal(locked):
    with open_socket(locked, "/v1/stream?api_key=%C3%A9") as websocket:
        (error,), close_code = websocket.until_closed()
    assert (error["type"], error["code"]) == ("error", "unauthorized")
    assert "api_key" in error["message"]
    assert close_code == 1008


def test_refusals_take_the_dialects_shape(http, locked):
    openai = http.post(f"{locked}/v1/audio/speech").json()
    assert openai["error"].keys() >= {"message", "type", "param", "code"}
    with pytest.raises(InvalidStatus) as refusal, open_socket(locked, "/tts/websocket"):
        pass
    assert json.loads(refusal.value.response.body).keys() >= {"title", "message", "error_code"}


def test_unknown_paths_say_so_only_to_holders_of_the_key(http, locked):
    assert http.get(f"{locked}/v1/").status_code == 401
    assert http.get(f"{locked}/v1/", headers=BEARER).json()["code"] == "not_found"
    assert knock(http, locked, "WEBSOCKET", "/v1/nowhere", BEARER) == 404
    wrong_method = http.get(f"{locked}/v1/audio/speech", headers=BEARER)
    assert wrong_method.status_code == 405
    assert "GET" in wrong_method.json()["error"]["message"]


@pytest.mark.parametrize("origin", [STRANGER, "null", "http://127.0.0.1:1", f"{FRIEND}.other.test"])
def test_other_pages_start_nothing(http, unlocked, service, origin):
    before = service.stats.total("opened")
    # A plain-text post needs no preflight, so CORS alone would let it through.
    response = http.post(
        f"{unlocked}/v1/audio/speech",
        content=json.dumps(speech_request("Hello.")),
        headers={"origin": origin, "content-type": "text/plain"},
    )
    assert response.status_code == 403
    assert "--allow-origin" in response.text
    assert "access-control-allow-origin" not in response.headers
    assert knock(http, unlocked, "WEBSOCKET", "/v1/stream", {"origin": origin}) == 403
    assert service.stats.total("opened") == before


def test_the_servers_own_page_and_allowed_pages_are_served(unlocked):
    assert audio_of(unlocked, "Hello.", origin=unlocked) == audio_of(
        unlocked, "Hello.", origin=FRIEND
    )


def test_cors_works_for_an_allowed_page(http, locked):
    asking = {
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization",
    }
    url = f"{locked}/v1/audio/speech"
    preflight = http.options(url, headers={"origin": FRIEND, **asking})
    assert preflight.status_code == 200
    assert preflight.headers["access-control-allow-headers"] == "authorization"
    assert http.options(url, headers={"origin": STRANGER, **asking}).status_code != 200
    for headers, status in [(BEARER, 200), ({}, 401)]:
        response = http.post(url, json=speech_request("Hi."), headers={"origin": FRIEND, **headers})
        assert response.status_code == status
        assert response.headers["access-control-allow-origin"] == FRIEND


@pytest.fixture(scope="module", params=["127.0.0.1", "0.0.0.0"])
def keyless(request, service):
    """The app as it is on either host. The test's own socket stays on loopback."""
    config = ServerConfig(host=request.param, allowed_origins=(FRIEND,))
    with TestClient(create_app(service, config, Tally())) as client:
        del client.headers["user-agent"]
        yield client


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("rebound.test:8000", 403),
        ("rebound.test.", 403),
        ("localhost.rebound.test", 403),
        ("127.0.0.1.rebound.test", 403),
        ("host.docker.internal.rebound.test", 403),
        ("[", 403),
        ("localhost:8000", 200),
        ("app.localhost", 200),
        ("[::1]:8000", 200),
        ("192.168.1.5:8000", 200),
        ("legato:8000", 200),
        ("study.local:8000", 200),
        ("host.docker.internal:8000", 200),
        ("friend.test", 200),
    ],
)
def test_a_keyless_server_answers_browsers_at_private_names(keyless, host, status):
    headers = {"host": host, "origin": f"http://{host}"}
    assert keyless.get("/v1/voices", headers=headers).status_code == status


REBOUND = {"host": "rebound.test:8000", "origin": "http://rebound.test:8000"}


def test_a_rebound_page_gets_only_what_is_public(http, unlocked, doors):
    requests = [door for door in doors if door[0] != "WEBSOCKET"]
    passed = {door for door in requests if knock(http, unlocked, *door, REBOUND) != 403}
    assert passed == {("GET", "/health"), ("GET", "/"), ("GET", "/static/tone")}
    page = REBOUND["origin"]
    with open_socket(page, sock=narrow_socket(unlocked), origin=page) as websocket:
        assert websocket.receive()["code"] == "forbidden"


POWERSHELL = {"user-agent": "Mozilla/5.0 (Windows NT 10.0) PowerShell/7.4"}
PROXIED = {"x-forwarded-proto": "https"}


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("GET", {"user-agent": "Mozilla/5.0 (X11; Linux x86_64)"}, 403),
        ("GET", {"referer": "http://speech.test/"}, 403),
        ("GET", {"user-agent": "node", "accept-language": "*"}, 403),  # Firefox in disguise
        ("GET", {"accept-language": "", **PROXIED}, 403),
        ("POST", {"origin": "http://speech.test", **PROXIED}, 403),
        ("POST", {"origin": "https://speech.test"}, 403),
        ("POST", {"origin": "https://speech.test", **PROXIED}, 200),
        ("GET", {"sec-fetch-site": "same-origin", **PROXIED}, 200),
        ("POST", {"origin": FRIEND}, 200),
        ("GET", {"user-agent": "Python/3.11 aiohttp/3.12"}, 200),
        ("GET", {"user-agent": "node", "accept-language": "*", "sec-fetch-mode": "cors"}, 200),
        ("POST", POWERSHELL, 200),
    ],
)
def test_at_a_public_name_only_browsers_on_plain_http_are_refused(keyless, method, headers, status):
    path = "/v1/voices" if method == "GET" else "/v1/tokens"
    response = keyless.request(method, path, headers={"host": "speech.test", **headers})
    assert response.status_code == status


def test_with_a_key_any_name_will_do(http, locked):
    headers = {**BEARER, "host": "speech.test", "origin": "https://speech.test"}
    assert knock(http, locked, "GET", "/v1/voices", headers) == 200


def mint(http, url, **body):
    return http.post(f"{url}/v1/tokens", json=body, headers=BEARER).json()["token"]


def test_a_token_speaks_and_lists_and_no_more(http, locked, doors):
    headers = {"authorization": f"Bearer {mint(http, locked)}"}
    statuses = {door: knock(http, locked, *door, headers) for door in doors}
    assert not {401, 500} & {*statuses.values()}
    assert {door for door, status in statuses.items() if status == 403} == {
        ("POST", "/v1/voices"),
        ("DELETE", "/v1/voices/tone"),
        ("POST", "/v1/tokens"),
        ("POST", "/access-token"),
        ("POST", "/v1/single-use-token/tts_websocket"),
        ("GET", "/v1/user"),
        ("GET", "/v1/user/subscription"),
        ("POST", "/v1/voices/add"),
        ("POST", "/voices/clone"),
        ("DELETE", "/voices/tone"),
        ("POST", "/v1/audio/voices"),
        ("DELETE", "/v1/audio/voices/tone"),
        ("POST", "/v1/audio/voice_consents"),
        ("POST", "/v1/auth/grant"),
        ("POST", "/v1/compare"),
        ("GET", "/metrics"),
        ("POST", "/v1/reload"),
        ("GET", "/set_gpt_weights"),
        ("GET", "/set_sovits_weights"),
        ("GET", "/set_refer_audio"),
    }


def test_a_browser_carries_a_token_in_the_query_or_as_a_subprotocol(http, locked):
    token = mint(http, locked)
    assert audio_of(locked, "Hello.", f"/v1/stream?api_key={token}", origin=FRIEND)
    with open_socket(locked, "/v1/speak", subprotocols=["bearer", token]) as deepgram:
        assert (deepgram.socket.subprotocol, deepgram.receive()["type"]) == ("bearer", "Metadata")
    assert knock(http, locked, "GET", "/v1/voices", {"x-api-key": token, "origin": STRANGER}) == 403


def test_a_token_expires_but_a_socket_that_it_opened_goes_on(http, locked, monkeypatch):
    token = mint(http, locked, expires_in=100)
    with open_socket(locked, f"/v1/stream?api_key={token}") as native:
        assert native.receive()["type"] == "ready"
        later = time.time() + 101
        monkeypatch.setattr(tokens, "time", SimpleNamespace(time=lambda: later))
        refusal = http.get(f"{locked}/v1/voices", headers={"x-api-key": token})
        assert refusal.status_code == 401 and "expired" in refusal.text
        say(native, "Hello.")
        assert hear(native).audio


def test_a_token_is_good_only_as_minted_and_only_with_its_key(http, locked, unlocked):
    token = mint(http, locked)
    name, expiry, *rest = token.split(".")
    longer = ".".join([name, str(int(expiry) + 1), *rest])
    for wrong in (longer, token[:-1], f"{token}0", mint(http, unlocked)):
        assert knock(http, locked, "GET", "/v1/voices", {"x-api-key": wrong}) == 401
    assert tokens.Tokens(tokens.Key("another key")).seconds_left(token.encode()) is None


@pytest.mark.parametrize("seconds", ["0", "-1", "3601", '"60"', "true", "NaN", "1e999"])
def test_a_tokens_life_is_bounded(http, locked, seconds):
    body = f'{{"expires_in": {seconds}}}'
    response = http.post(f"{locked}/v1/tokens", content=body, headers=BEARER)
    assert response.status_code == 400 and "expires_in" in response.text
