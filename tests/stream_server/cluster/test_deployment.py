"""Two replicas of the real voice on a private Ray. The tests share them, and run in order."""

import contextlib
import importlib.util
import ipaddress
import signal
import time

import httpx
import psutil
import pytest
from calls import (
    LONG_TEXT,
    audio_of,
    first_audio,
    flood_with_pings,
    narrow_socket,
    next_error,
    open_socket,
    scrape,
    speech_request,
)
from peers import hear, say, wait_for
from processes import LEGATO, launched
from websockets.exceptions import ConnectionClosed, InvalidStatus

from legato.stream_server.client import BlockingClient
from legato.stream_server.tokens import Key, Tokens

KEY = "cluster-key"
HEADERS = {"authorization": f"Bearer {KEY}"}
PATH = f"/v1/stream?seed=1&api_key={KEY}"
START, REST = "Replicas agree. So", " they do."

pytestmark = [
    pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="the ray extra is missing"),
    pytest.mark.skipif(psutil.cpu_count() < 2, reason="two replicas need two cores"),
]


@pytest.fixture(scope="module")
def expected(piper_url):
    return audio_of(piper_url, START + REST)


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    (path := tmp_path_factory.mktemp("config") / "legato.toml").write_text("max_streams = 16")
    return path


@pytest.fixture(scope="module")
def cluster(expected, config, tmp_path_factory):
    flags = ["--min-replicas=2", "--max-replicas=2", "--device=cpu", "--threads=1"]
    flags += [f"--config={config}", f"--api-key={KEY}"]
    voices = str(tmp_path_factory.mktemp("voices"))
    with launched(*LEGATO, "cluster", *flags, LEGATO_VOICES_DIR=voices) as cluster:
        yield cluster


def family(cluster):
    root = psutil.Process(cluster.process.pid)
    return {p: " ".join(p.cmdline()) for p in (root, *root.children(recursive=True)) if alive(p)}


def alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_ray_stays_on_loopback_with_no_dashboard(cluster):
    processes = family(cluster)
    sockets = [socket for process in processes for socket in process.net_connections()]
    addresses = {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end}
    assert addresses
    assert all(ipaddress.ip_address(a.removeprefix("::ffff:")).is_loopback for a in addresses)
    assert not [title for title in processes.values() if "dashboard.py" in title]


def test_replicas_give_the_same_bytes_as_one_server(cluster, expected):
    with BlockingClient(cluster.url, api_key=KEY, seed=1) as client:
        assert client.synthesize(START + REST) == expected
    request = {"json": speech_request("Hello."), "timeout": 60}
    assert httpx.post(f"{cluster.url}/v1/audio/speech", **request, headers=HEADERS).content
    assert 'replica="' in httpx.get(f"{cluster.url}/metrics", headers=HEADERS).text


def test_the_key_is_still_needed(cluster):
    assert httpx.get(f"{cluster.url}/health").status_code == 200
    assert httpx.get(f"{cluster.url}/v1/voices").status_code == 401
    with pytest.raises(InvalidStatus, match="401"), open_socket(cluster.url, "/tts/websocket"):
        pass


def test_a_token_holds_on_any_replica_and_in_any_process_with_the_key(cluster):
    token = httpx.post(f"{cluster.url}/v1/tokens", headers=HEADERS).json()["token"]
    assert Tokens(Key(KEY)).seconds_left(token.encode()) > 0
    with httpx.Client(base_url=cluster.url, headers={"x-api-key": token}) as http:
        assert {http.get("/v1/voices").status_code for _ in range(10)} == {200}
        assert http.get("/metrics").status_code == 403


def test_a_single_use_token_is_good_once_on_any_replica(cluster):
    with httpx.Client(base_url=cluster.url, timeout=60) as http:
        minted = http.post("/v1/single-use-token/tts_websocket", headers={"x-api-key": KEY})
        once = {"x-api-key": minted.json()["token"]}
        statuses = [http.get("/v1/voices", headers=once).status_code for _ in range(8)]
    assert statuses == [200, *[401] * 7]


def test_a_key_in_the_first_message_passes_the_proxy(cluster):
    with open_socket(cluster.url, "/v1/text-to-speech/default/multi-stream-input") as socket:
        socket.send(text="Hi.", context_id="c", flush=True, xi_api_key=KEY)
        assert socket.receive()["audio"]


def test_an_http_caller_who_hangs_up_is_no_fault(cluster):
    headers = {**HEADERS, "x-request-id": "hangs-up"}
    request = {"json": speech_request(LONG_TEXT), "headers": headers, "timeout": 60}
    # Ray learns of a hang-up in several ways, which race.
    for _ in range(12):
        with httpx.stream("POST", f"{cluster.url}/v1/audio/speech", **request) as response:
            assert next(response.iter_raw())
    wait_for(lambda: cluster.log.count("hangs-up") >= 12)
    assert "error=internal" not in cluster.log


def test_the_proxy_drops_a_socket_that_floods_pings(cluster):
    with pytest.raises(ConnectionError):
        flood_with_pings(cluster.url, PATH)


def test_the_proxy_refuses_to_compress_audio(cluster):
    with open_socket(cluster.url, PATH, compression="deflate") as native:
        assert "sec-websocket-extensions" not in native.socket.response.headers


def seconds_made(cluster):
    """Each scrape is answered by one replica. Ray prefers the idler, so that is given callers."""
    replicas = {}
    with contextlib.ExitStack() as callers:
        while len(replicas) < 2:
            metrics = scrape(cluster.url, headers=HEADERS)
            replicas |= {name: n for name, n in metrics.items() if "audio_seconds_total" in name}
            callers.enter_context(open_socket(cluster.url, PATH))
    return sum(replicas.values())


def test_a_stalled_reader_pauses_its_stream_and_loses_nothing(cluster):
    before = made = seconds_made(cluster)
    with open_socket(cluster.url, PATH, sock=narrow_socket(cluster.url), max_queue=1) as slow:
        say(slow, 'a<break time="10s"/>' * 20)
        first = first_audio(slow)
        while made != (made := seconds_made(cluster)):
            time.sleep(0.3)
        assert 0 < made - before < 60
        rest = hear(slow)
    assert len(first + rest.audio) == 2 * rest.of("done")[0]["samples"] > 2 * 22050 * 190


def test_a_reload_reaches_every_replica_or_none(cluster, config):
    def offers(voice):
        return {voice in http.get("/v1/voices").text for _ in range(10)}

    with httpx.Client(base_url=cluster.url, headers=HEADERS, timeout=60) as http:
        config.write_text('[alias]\ndesk = "en_US-ljspeech-medum"')
        assert "line 2: alias.desk: there is no" in http.post("/v1/reload").json()["message"]
        assert offers("desk") == {False}
        config.write_text('[alias]\ndesk = "en_US-ljspeech-medium"')
        assert http.post("/v1/reload").json()["needs_restart"] == ["max_streams"]
        assert offers("desk") == {True}
        config.write_text('[alias]\nlobby = "en_US-ljspeech-medium"')
        cluster.process.send_signal(signal.SIGHUP)
        wait_for(lambda: cluster.log.count(" reloaded needs_restart") == 2)
        assert offers("lobby") == {True}


def test_a_teams_limit_is_for_all_replicas_together(cluster, config):
    config.write_text('[keys.red]\nkey = "red-key"\nmax_streams = 1')
    httpx.post(f"{cluster.url}/v1/reload", headers=HEADERS, timeout=60).raise_for_status()
    token = httpx.post(f"{cluster.url}/v1/tokens", headers={"x-api-key": "red-key"}).json()["token"]
    with contextlib.ExitStack() as stack:
        path = f"/v1/stream?api_key={token}"
        first, *others = (stack.enter_context(open_socket(cluster.url, path)) for _ in range(6))
        first.send(type="text", text=START)
        first_audio(first)
        for other in others:  # Ray sends each to the less busy replica.
            say(other, "Too many.")
        assert all("limit of 1 streams" in next_error(other)["message"] for other in others)
        say(first, REST)
        for other in others:
            hear(first)
            say(first := other, "Hi.")
        assert hear(first).audio


def test_killing_a_replica_closes_its_callers_alone(cluster, expected):
    with contextlib.ExitStack() as stack:
        callers = []
        for _ in range(6):  # Ray sends each to the less busy replica.
            websocket = stack.enter_context(open_socket(cluster.url, PATH, max_queue=None))
            websocket.send(type="text", text=START)
            callers.append((websocket, first_audio(websocket)))

        victim, _ = [p for p, title in family(cluster).items() if "ServeReplica" in title]
        victim.kill()

        survivors = 0
        for websocket, start in callers:
            with contextlib.suppress(ConnectionClosed):
                websocket.send(type="text", text=REST)
                websocket.send(type="end")
                assert start + hear(websocket).audio == expected
                survivors += 1
        assert 0 < survivors < len(callers)
    assert audio_of(cluster.url, START + REST, PATH) == expected


def test_sigterm_closes_sockets_between_turns_and_leaves_no_process(cluster, expected):
    processes = family(cluster)
    with open_socket(cluster.url, PATH) as websocket, open_socket(cluster.url, PATH) as idle:
        websocket.send(type="text", text=START)
        start = first_audio(websocket)
        cluster.process.terminate()
        wait_for(lambda: httpx.get(f"{cluster.url}/health", timeout=60).is_error)
        assert idle.until_closed()[1] == 1012
        websocket.send(type="text", text=REST)
        websocket.send(type="end")
        assert start + hear(websocket).audio == expected
        assert websocket.until_closed() == ([], 1012)
    assert cluster.process.wait(60) == 0
    wait_for(lambda: not any(map(alive, processes)))
    assert KEY not in cluster.log
