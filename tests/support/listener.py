"""Whisper, as an outside judge of whether speech can be understood."""

import jiwer
import numpy as np
import soxr
import torch
from seeded_codec import import_torchaudio

MODEL = "openai/whisper-base"


class Whisper:
    def __init__(self):
        import_torchaudio()  # transformers' audio utilities import it if it is installed
        from transformers import WhisperForConditionalGeneration, WhisperProcessor

        self.processor = WhisperProcessor.from_pretrained(MODEL)
        self.model = WhisperForConditionalGeneration.from_pretrained(MODEL).eval()

    @torch.no_grad()
    def transcribe(self, samples, sample_rate):
        audio = soxr.resample(np.asarray(samples, np.float32), sample_rate, 16_000)
        audio = np.pad(audio, (4_000, 0))  # Whisper mishears a word that starts at sample zero
        features = self.processor(audio, sampling_rate=16_000, return_tensors="pt").input_features
        ids = self.model.generate(features, language="en", task="transcribe")
        return self.processor.batch_decode(ids, skip_special_tokens=True)[0]

    def error_rate(self, samples, sample_rate, text):
        """The word error rate, after Whisper's own normalisation of both texts."""
        normalize = self.processor.tokenizer.normalize
        return jiwer.wer(normalize(text), normalize(self.transcribe(samples, sample_rate)))
