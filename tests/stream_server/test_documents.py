"""``/openapi.json`` and ``/asyncapi.json``, judged by standard tools and by the server itself."""

import ast
import copy
import json
import os
import shutil
from contextlib import closing
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import httpx
import jsonschema_rs
import openapi_spec_validator
import pytest
import schemathesis
import tone_files
from asyncapi_schema import asyncapi_schema
from hypothesis import HealthCheck, Phase, given, settings, strategies
from peers import peer
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)
from serving import running
from starlette.routing import WebSocketRoute
from tone import ToneModel, tone_service

from legato.models import registry
from legato.session.config import ServiceConfig
from legato.session.service import Service
from legato.stream_server.about import about_of
from legato.stream_server.config import ServerConfig
from legato.stream_server.dialects import cartesia, deepgram, openai
from legato.stream_server.dialects.gpt_sovits import fields as gpt_sovits
from legato.stream_server.documents.schemas import Offer, Schemas
from legato.stream_server.host.app import create_app
from legato.stream_server.tally import Tally

KEY = {"authorization": "Bearer sesame"}
EXAMPLES = int(os.environ.get("SCHEMATHESIS_EXAMPLES", "2"))


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    models = ToneModel(clones=True), ToneModel("maker/second")
    with tone_service(*models, voices_dir=tmp_path_factory.mktemp("voices"), decoder="ring") as it:
        yield it


@pytest.fixture(scope="module")
def url(service):
    with running(service, ServerConfig(api_key="sesame")) as url:
        yield url


@pytest.fixture(scope="module")
def openapi(url):
    return httpx.get(f"{url}/openapi.json", headers=KEY).json()


@pytest.fixture(scope="module")
def asyncapi(url):
    return httpx.get(f"{url}/asyncapi.json", headers=KEY).json()


def objects_in(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from objects_in(each)


def fields_in(*documents):
    return [
        pair for each in objects_in([*documents]) for pair in each.get("properties", {}).items()
    ]


def closed(document):
    """Clients are to allow for new fields, but the server must send none that is undescribed."""
    document = copy.deepcopy(document)
    for schema in objects_in(document):
        if "properties" in schema:
            schema.setdefault("additionalProperties", False)
    return document


def options_by_model(document):
    schemas = document["components"]["schemas"].values()
    return {schema["x-model"]: schema["properties"] for schema in schemas if "x-model" in schema}


def test_the_first_is_valid_openapi(openapi):
    openapi_spec_validator.validate(openapi)


@pytest.mark.skipif(not shutil.which("npm"), reason="AsyncAPI's schema is fetched with npm")
def test_the_second_is_valid_asyncapi(asyncapi):
    jsonschema_rs.Draft7Validator(asyncapi_schema(asyncapi["asyncapi"])).validate(asyncapi)


def test_every_route_is_described(service, openapi, asyncapi):
    addresses = {channel["address"] for channel in asyncapi["channels"].values()}
    for route in create_app(service, ServerConfig(), Tally()).routes:
        assert about_of(route), f"wrap {route.path} in an About"
        if isinstance(route, WebSocketRoute):
            assert route.path_format in addresses
        else:
            described = openapi["paths"][route.path_format.rstrip("/") or "/"]
            assert {method.lower() for method in route.methods - {"HEAD"}} <= described.keys()


def test_every_field_says_what_it_means(openapi, asyncapi):
    for name, field in fields_in(openapi, asyncapi):
        assert name == "type" or any("description" in each for each in objects_in(field)), name


def test_every_familys_options_say_what_they_mean():
    from legato.models.gpt_sovits.options import SovitsOptions
    from legato.models.higgs.v2_prompter import HiggsOptions, V2Options
    from legato.models.omnivoice.options import OmniVoiceOptions
    from legato.models.piper.options import PiperOptions
    from legato.models.qwen3_tts.options import QwenOptions

    kinds = SovitsOptions, HiggsOptions, V2Options, OmniVoiceOptions, PiperOptions, QwenOptions
    offer = Offer(tuple((kind.__name__, kind) for kind in kinds), "window", None, needs_key=False)
    for name, field in fields_in(Schemas(offer).named):
        assert {"description", "type"} <= field.keys(), name


def names_read_in(source):
    """The names in ``optional(message, "name", ...)``, ``body.get("name")`` and the like."""
    for call in ast.walk(ast.parse(source)):
        match call:
            case ast.Call(
                ast.Name(
                    "optional" | "required" | "choice" | "_choice" | "required_text" | "_is_on"
                ),
                [_, ast.Constant(str(name)), *_],
            ) | ast.Call(ast.Attribute(ast.Name(), "get"), [ast.Constant(str(name)), *_]):
                yield name


def test_every_field_that_a_dialect_reads_is_described(openapi, asyncapi):
    described = {name for name, _ in fields_in(openapi, asyncapi)}
    described |= {each["name"] for each in objects_in(openapi) if each.get("in") == "query"}
    folder = Path(str(files("legato.stream_server.dialects")))
    sources = [path for path in folder.rglob("*.py") if path.stem != "wyoming"]
    read = {name for path in sources for name in names_read_in(path.read_text("utf-8"))}
    assert {"transcript", "voice_settings", "ref_audio"} <= read
    assert read - described == set()


@pytest.mark.parametrize(
    ("shape", "field", "table"),
    [
        ("OpenAiSpeech", "response_format", openai._CONTAINERS),
        ("CartesiaFormat", "container", cartesia._FILES),
        ("CartesiaFormat", "encoding", cartesia._ENCODINGS),
        ("SovitsSpeech", "text_lang", gpt_sovits._LANGUAGES),
        ("SovitsSpeech", "media_type", gpt_sovits._CONTAINERS),
        ("/v1/speak", "encoding", deepgram._FORMATS),
    ],
)
def test_the_listed_choices_are_the_dialects_own(openapi, shape, field, table):
    if shape in openapi["paths"]:
        fields = {p["name"]: p.get("schema") for p in openapi["paths"][shape]["post"]["parameters"]}
    else:
        fields = openapi["components"]["schemas"][shape]["properties"]
    (choices,) = [each["enum"] for each in objects_in(fields[field]) if "enum" in each]
    assert set(choices) == set(table)


def test_each_model_has_its_own_options(openapi, asyncapi):
    options = options_by_model(openapi)
    assert options == options_by_model(asyncapi)
    assert list(options) == ["tone", "maker/second"]
    level = {"type": "number", "default": 0.5, "exclusiveMinimum": 0, "maximum": 4}
    assert options["tone"]["level"] == level | {"description": "How loud the tones are."}
    session = openapi["components"]["schemas"]["SessionOptions"]["properties"]
    assert session["decoder"]["default"] == "ring"
    query = asyncapi["channels"]["v1_stream"]["bindings"]["ws"]["query"]["properties"]
    assert query.keys() == {*session, *options["tone"]}


@pytest.mark.parametrize("path", ["/openapi.json", "/asyncapi.json"])
def test_the_models_are_not_named_to_strangers(url, path):
    token = httpx.post(f"{url}/v1/tokens", headers=KEY).json()["token"]
    assert httpx.get(url + path).status_code == 401
    assert httpx.get(url + path, headers={"x-api-key": token}).status_code == 200


def test_a_reload_changes_the_models_that_are_described(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_find", tone_files.find)
    first, second = (tone_files.write_tone(tmp_path, name) for name in "ab")
    with closing(Service.load(ServiceConfig((first,)))) as service, running(service) as url:
        assert list(options_by_model(httpx.get(f"{url}/openapi.json").json())) == ["a"]
        service.switch(service.prepare(replace(service.config, models=(second,))))
        service.settle()
        assert list(options_by_model(httpx.get(f"{url}/openapi.json").json())) == ["b"]


_MARKED = 'Hi <mark name="m"/> there <break time="long"/> you.'
_CARTESIA = {"context_id": "c", "voice": {"id": "tone"}, "add_timestamps": True}
# For each channel: its query, and each message to send with what marks the end of its answer.
CONVERSATIONS = {
    "v1_stream": (
        {"phonemes": "true"},
        [
            ({"type": "configure", "level": 1, "speed": None}, '"configured"'),
            ({"type": "configure", "voice": "nobody"}, '"error"'),
            ({"type": "text", "text": _MARKED}, None),
            ({"type": "flush"}, None),
            ({"type": "end"}, '"done"'),
            ({"type": "cancel"}, '"cancelled"'),
        ],
    ),
    "tts_websocket": (
        {},
        [
            (_CARTESIA | {"transcript": "Hi.", "continue": True, "flush": True}, '"flush_done"'),
            (_CARTESIA | {"transcript": "", "continue": False}, '"done": true'),
            ({"context_id": "d", "voice": "nobody", "transcript": "Hi."}, '"error"'),
        ],
    ),
    "v1_speak": (
        {},
        [
            ({"type": "Speak", "text": "Hi."}, None),
            ({"type": "Flush"}, '"Flushed"'),
            ({"type": "Clear"}, '"Cleared"'),
            (None, '"Warning"'),
        ],
    ),
    "v2_speak": (
        {},
        [
            ({"type": "Configure", "speed": 1.1}, '"ConfigureSuccess"'),
            ({"type": "Configure", "speed": 99}, '"ConfigureFailure"'),
            ({"type": "Speak", "text": "Hi."}, None),
            ({"type": "Flush"}, '"SpeechMetadata"'),
            ({"type": "Interrupt", "playback_offset": {"value": 1}}, '"SpeechInterrupted"'),
            ({"type": "Flush"}, '"Warning"'),
            ({"type": "Close"}, '"SessionMetadata"'),
        ],
    ),
    "v1_text_to_speech_voice_stream_input": (
        {"output_format": "pcm_16000"},
        [(None, '"error"'), ({"text": "Hi there."}, None), ({"text": ""}, '"isFinal": true')],
    ),
    "v1_text_to_speech_voice_multi_stream_input": (
        {"output_format": "pcm_16000"},
        [
            (None, '"error"'),
            ({"context_id": "c", "text": "Hi there.", "flush": True}, None),
            ({"context_id": "c", "close_context": True}, '"isFinal": true'),
        ],
    ),
}


def kinds_of(message, document, channel, action):
    """The names of the channel's messages that this one is."""
    references = document["operations"][f"{action}_{channel}"]["messages"]
    for name in (reference["$ref"].rpartition("/")[2] for reference in references):
        payload = document["channels"][channel]["messages"][name]["payload"]
        schema = jsonschema_rs.Draft7Validator(payload | {"components": document["components"]})
        is_binary = payload.get("format") == "binary"
        if is_binary if isinstance(message, bytes) else schema.is_valid(message):
            yield name


@pytest.mark.parametrize("channel", CONVERSATIONS)
def test_real_messages_are_as_described_and_each_described_one_occurs(url, asyncapi, channel):
    document, (query, steps), seen = closed(asyncapi), CONVERSATIONS[channel], set()
    path = document["channels"][channel]["address"].format(voice="tone")
    with peer(url, path, api_key="sesame", **query) as socket:
        for message, last in steps:
            socket.send(**message or {})  # With none, it is one that the server refuses.
            exchanged = [("receive", message)] if message else []
            if last:
                answer = socket.until(
                    lambda m, last=last: type(m) is dict and last in json.dumps(m)
                )
                exchanged += [("send", each) for each in answer]
            for action, each in exchanged:
                kinds = list(kinds_of(each, document, channel, action))
                assert len(kinds) == 1, each
                seen.update(kinds)
    assert seen == document["channels"][channel]["messages"].keys()


@pytest.mark.timeout(3600)
def test_schemathesis_finds_no_failure_and_no_undescribed_answer(url, openapi):
    checks = (
        not_a_server_error,
        status_code_conformance,
        content_type_conformance,
        response_schema_conformance,
    )
    schemas = closed(openapi)["components"]
    api = schemathesis.openapi.from_dict(openapi | {"components": schemas})
    for result in api.get_all_operations():
        cases = [result.ok().as_strategy(generation_mode=m) for m in schemathesis.GenerationMode]

        @settings(
            max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
        )
        @given(strategies.one_of(cases))
        def run(case):
            case.call_and_validate(base_url=url, headers=KEY, checks=list(checks))

        run()
