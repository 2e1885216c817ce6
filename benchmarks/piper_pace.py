"""How exact Piper's ``speed`` is, and how well Whisper understands the result."""

import argparse
import asyncio
import sys
from contextlib import closing

import harness  # noqa: F401  (puts the tests' helpers on the path)
import numpy as np
from listener import Whisper
from listening import audio_of, speak

from legato.models.registry import DEFAULT_MODEL
from legato.session.config import ServiceConfig
from legato.session.service import Service

TEXTS = (
    "Oh!",
    "Yes. No. Maybe. Fine.",
    "Your order will arrive on Tuesday, between noon and four. She asked whether the train to "
    "Boston had already left. The committee postponed its decision until further evidence was "
    "available. Scientists have discovered a new species of frog in the rain forest.",
)
SPEEDS = (0.5, 0.8, 1, 1.25, 1.5, 2)
TOLERANCE = 0.05


async def measure(service: Service) -> float:
    """Print a row for each speed, and return the worst error in length."""

    async def heard(speed: float) -> list[np.ndarray]:
        options = {"seed": 1, "speed": speed, "encoding": "pcm_f32le"}
        return [np.frombuffer(audio_of(await speak(service, t, **options)), "<f4") for t in TEXTS]

    whisper, rate = Whisper(), service.models[0].sample_rate
    plain, errors = await heard(1), []
    for speed in SPEEDS:
        audio = await heard(speed)
        errors.append(
            max(abs(len(a) / len(b) / speed - 1) for a, b in zip(plain, audio, strict=True))
        )
        misheard = whisper.error_rate(audio[-1][: 30 * rate], rate, TEXTS[-1])
        print(f"speed {speed}: length off by {errors[-1]:.1%}, {misheard:.0%} of words misheard")
    return max(errors)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    config = ServiceConfig(models=(parser.parse_args().model,))
    with closing(Service.load(config)) as service:
        sys.exit(asyncio.run(measure(service)) > TOLERANCE)
