"""The parts of soak.py that need another kind of server: one that clones, and a Ray cluster."""

import asyncio
import json

import harness  # noqa: F401  (puts the tests' builders on the path)
import httpx
from recordings import hum, wav
from soak_lockouts import (
    check_dropped,
    check_growth,
    check_newcomers,
    post,
    stalled_sockets,
    still_open,
)

IDLE_SECONDS = 8
# A day of audio that costs almost nothing to make.
PAUSES = 'a<break time="10s"/>' * 9000


def write_cloning_model(folder):
    """A small OmniVoice with the full-size clip encoder, all on seeded weights."""
    from seeded_codec import seeded_codec, write_codec
    from seeded_omnivoice import write_omnivoice

    write_omnivoice(folder, ["A clip."])
    write_codec(seeded_codec(full_size=True), folder / "audio_tokenizer")
    return folder


def clone(server, seconds):
    """Add a voice and delete it. Return the status of the upload."""
    form = {"data": {"name": "soak", "transcript": "A clip."}, "files": {"clip": wav(hum(seconds))}}
    with httpx.Client(base_url=server.url, trust_env=False, timeout=120) as http:
        status = http.post("/v1/voices", **form).status_code
        http.delete("/v1/voices/soak")
    return status


def stalled_uploads(targets, server):
    print("64 uploads stop half-way")
    start = b'--part\r\nContent-Disposition: form-data; name="clip"; filename="a.wav"\r\n\r\n'
    kind = "multipart/form-data; boundary=part"
    request = post("/v1/voices", start + bytes(50_000), missing=50_000, kind=kind)
    with stalled_sockets(server.url, request, 64):
        status = clone(server, 5)
    targets.check("another upload's status", status, 201, status == 201)


def clones(targets, server, count):
    print(f"{count} clips are cloned, each of a new length from 5 to 3 s")
    statuses, samples = [], []
    for n in range(count):
        statuses.append(clone(server, 5 - 2 * n / count))
        samples.append((server.megabytes(), len(server.thread_seconds())))
    memory, threads = zip(*samples, strict=True)
    half = count // 2
    targets.check_none("refused", sum(status != 201 for status in statuses))
    targets.check_change("memory, by halves", max(memory[:half]), max(memory[half:]), "MB", 0.05)
    before, after = max(threads[:half]), max(threads[half:])
    targets.check("threads, by halves", f"{before} then {after}", "no more", after <= before)


async def stalled_behind_ray(targets, server):
    print(f"Under `cluster --idle-seconds {IDLE_SECONDS}`, a caller reads none of a day of pauses")
    await check_newcomers(targets, server.url)
    before = server.megabytes()
    body = {"model": "tts-1", "voice": "alloy", "input": PAUSES, "response_format": "pcm"}
    request = post("/v1/audio/speech", json.dumps(body).encode())
    with stalled_sockets(server.url, request, 1) as sockets:
        memory = []

        def is_dropped():
            memory.append(server.megabytes())
            return not still_open(server, sockets)

        await asyncio.sleep(0.5)  # for the proxy to accept it
        await check_dropped(targets, is_dropped, 2 * IDLE_SECONDS)
    check_growth(targets, before, max(memory), 25)
