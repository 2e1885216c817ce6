"""What the GPT-SoVITS benchmarks share: a seeded folder at full size, and the reference as a peer.

The peer is handed its phones ready made, and all that depends on the voice alone.
"""

import time
from collections import Counter
from contextlib import contextmanager

import gpt_sovits_pipeline as pipeline
import gpt_sovits_reference as reference
import seeded_gpt_sovits
import soundfile
import torch

from legato.models.gpt_sovits.version import Version

SENTENCE, TOKENS = "你好，欢迎使用语音合成系统。", 85
SECONDS = TOKENS / 25
STAGES = "ar", "cond", "dit", "vocoder"
_TRANSCRIPT = "这是一段大约五秒钟的录音，用来告诉模型我的声音。"
_STEPS = {Version.V5_TURBO: (4, 0), Version.V5_DEV: (32, 1.3)}


def write(folder, version, *, full):
    """No segment ends by itself, so ``max_frames`` fixes the number of tokens."""
    seeded_gpt_sovits.write(folder, version, full=full, ending=-20)
    soundfile.write(folder / "voice.wav", seeded_gpt_sovits.speech(5.0), 32_000)
    (folder / "voice.txt").write_text(_TRANSCRIPT, "utf-8")
    return folder


class Peer:
    def __init__(self, folder, version, voice, transcript, device, dtype):
        """``voice`` is Legato's ``Reference``, and ``transcript`` its phrase."""
        self._version, self._voice, self._device = Version(version), voice, torch.device(device)
        self._times = Counter()

        def placed(module):
            return module.to(device, dtype)

        self._ar, self._bert = placed(reference.ar(folder)), placed(pipeline.bert(folder))
        self._ar.rebuild_t2s_transformer()
        self._style = placed(torch.tensor(voice.features["style"]))
        self._transcript = pipeline.bert_features(self._bert, transcript)
        if not self._version.has_dit:
            self._synthesizer = reference.synthesizer(folder)
            self._synthesizer.dec.remove_weight_norm()
            dec = placed(self._synthesizer).dec
            dec.forward = self._timed("vocoder")(dec.forward)
            return
        self._conditioner = placed(reference.conditioner(folder))
        self._dit, self._vocoder = placed(reference.dit(folder)), placed(reference.vocoder(folder))
        given = (torch.tensor(x, device=device) for x in (voice.codes[:, 0], transcript.phones))
        mel = placed(torch.tensor(voice.features["mel"]))
        self._example = pipeline.v5_example(self._conditioner(*given, self._style), mel)

    @torch.no_grad()
    def speak(self, prompt, **sampling):
        """Its tokens, its samples, and the seconds of each stage."""
        self._times.clear()
        phones = torch.tensor(prompt.segment.phones, device=self._device)
        noise, sampling = pipeline.noise_of(0), {"top_k": 15, "top_p": 1} | sampling
        with self._timed("ar"):
            features = [self._transcript, pipeline.bert_features(self._bert, prompt.segment)]
            given = prompt, torch.cat(features), self._voice.codes[:, 0]
            tokens = pipeline.tokens(self._ar, *given, TOKENS, **sampling)
        if self._version.has_dit:
            with self._timed("cond"):
                features = self._conditioner(tokens, phones, self._style)
            with self._timed("dit"):
                steps = _STEPS[self._version]
                mel = pipeline.v5_mel(self._dit, self._example, features, noise, *steps)
            with self._timed("vocoder"):
                samples = self._vocoder(mel)
        else:
            with self._timed("cond"):
                samples = pipeline.v2_samples(self._synthesizer, tokens, phones, self._style, noise)
            self._times["cond"] -= self._times["vocoder"]
        return tokens.tolist(), samples.float().cpu(), dict(self._times)

    @contextmanager
    def _timed(self, stage):
        started = self._now()
        yield
        self._times[stage] += self._now() - started

    def _now(self):
        if self._device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()
