"""The example configuration, through real nginx."""

import ssl

import httpx
import pytest
import trustme
from calls import (
    audio_of,
    first_audio,
    open_socket,
    speech_request,
)
from peers import hear, wait_for
from proxy import needs_nginx, nginx
from serving import running
from tone import ToneModel, tone_service

from legato.stream_server.config import ServerConfig

KEY = "kept-out-of-logs"

pytestmark = needs_nginx


class HeldModel(ToneModel):
    """Makes no progress on a sentence with the word "held" until it is released."""

    released = False

    def step(self, generations, most=None):
        return super().step(
            [t for t in generations if self.released or "held" not in t.words], most
        )


@pytest.fixture(scope="module")
def model():
    return HeldModel(step_seconds=0.002)


@pytest.fixture(scope="module")
def direct(model):
    config = ServerConfig(api_key=KEY)
    with tone_service(model, max_streams=4) as service, running(service, config) as url:
        yield url


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("nginx")


@pytest.fixture(scope="module")
def tls(folder):
    authority, context = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(context)
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    certificate.private_key_pem.write_to_path(folder / "key.pem")
    return context


@pytest.fixture(scope="module")
def proxied(direct, folder, tls):
    with nginx(folder, [direct], tls=True) as url:
        yield url


def test_a_page_streams_through_it_and_its_key_is_not_logged(proxied, direct, tls, folder):
    path = f"/v1/stream?seed=1&api_key={KEY}"
    with open_socket(proxied, path, ssl=tls, origin=proxied) as websocket:
        websocket.send(type="text", text="One sentence. And ")
        start = first_audio(websocket)
        websocket.send(type="text", text="another.")
        websocket.send(type="end")
        assert start + hear(websocket).audio == audio_of(direct, "One sentence. And another.", path)
    wait_for((folder / "legato.log").read_text)
    assert KEY not in (folder / "legato.log").read_text()


def test_http_audio_arrives_before_the_rest_exists(proxied, tls, model):
    with httpx.stream(
        "POST",
        f"{proxied}/v1/audio/speech",
        # Less than nginx's smallest buffer, so none of it would come through one.
        json={**speech_request("Hi. This is held."), "speed": 4},
        headers={"authorization": f"Bearer {KEY}"},
        verify=tls,
        timeout=30,
    ) as response:
        chunks = response.raise_for_status().iter_raw()
        assert next(chunks)
        model.released = True
        assert b"".join(chunks)
