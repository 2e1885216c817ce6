"""The JavaScript client as npm packs it: its types under tsc, and its work in Node."""

import json
import shutil
import subprocess
from pathlib import Path

from peers import wait_for
from serving import running
from tone import tone_service

from legato.stream_server.client import BlockingClient
from legato.stream_server.config import Limits, ServerConfig


def test_a_typed_program_speaks_cancels_and_fails_in_node(node_project):
    def run(*command):
        done = subprocess.run(command, cwd=node_project, capture_output=True, timeout=60)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()
        return done.stdout

    shutil.copy(Path(__file__).with_name("consumer.ts"), node_project)
    run("node_modules/.bin/tsc", "--strict", "--module", "nodenext", "consumer.ts")
    with (
        tone_service(max_streams=8) as service,
        running(service, ServerConfig(api_key="key", limits=Limits(message_bytes=16_000))) as url,
    ):
        seen = json.loads(run("node", "consumer.js", url, "key"))
        wait_for(lambda: service.active == 0)
        with BlockingClient(url, api_key="key", seed=7, sample_rate=8000) as client:
            book = client.synthesize("Hi. Bye.")
            client.configure(pronunciations={"SQL": "a"})
            audio = client.synthesize("🙂 Hello there, SQL.")

    assert (seen["first"]["type"], seen["first"]["sample_rate"]) == ("ready", 8000)
    assert (seen["last"]["type"], seen["last"]["seed"]) == ("done", 7)
    assert seen["words"] == [["Hello", 2], ["there,", 8], ["SQL.", 15]]
    assert bytes(seen["audio"]) == audio
    assert seen["book"] == 44 + len(book)
    failures = ["AbortError", "RangeError", "generation_failed", "bad_option", "unauthorized"]
    assert seen["failures"] == failures
    gone = f"new (await import('legato-client')).Client({{ url: '{url}' }}).wav('Hi.')"
    code = f"await {gone}.catch((error) => console.log(error.code, error.cause.code))"
    assert run("node", "--input-type=module", "-e", code) == b"unreachable ECONNREFUSED\n"
