"""Where a prompt puts the voice and the text. Each position has a text track and a code track."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .config import Config
from .prompter import QwenPrompt
from .request import NONE, VECTOR, Ints
from .tokenizer import QwenTokenizer


class Prefill(NamedTuple):
    tokens: Ints  # [length, 1 + codebooks]
    # What goes with the frames that follow, an id each.
    later_text: list[int]
    # The first ``shared`` tokens depend only on the voice, the language and the instructions.
    shared: int


class Layout:
    def __init__(self, config: Config, tokenizer: QwenTokenizer) -> None:
        self._config, self._talker = config, config.talker_config
        self._role = [tokenizer.token("<|im_start|>"), *tokenizer.encode("assistant\n")]

    def prefill(
        self, prompt: QwenPrompt, said: Sequence[int], frames: Ints, *, has_vector: bool
    ) -> Prefill:
        """The model goes on from ``frames``, in which it has ``said`` some text. Both may be empty.

        Whole text lies over pads, and then pads over the start and the frames. Streamed text lies
        over the start and the frames, and what is left of it comes later.
        """
        config, talker, pad = self._config, self._talker, self._config.tts_pad_token_id
        turns, markers = [*prompt.instructions, *self._role], self._markers(prompt, has_vector)
        opening = [*turns, *[pad] * (len(markers) - 1), config.tts_bos_token_id]
        text = [*opening, *said, *prompt.text, config.tts_eos_token_id]
        start = len(opening) if prompt.streamed else len(text)
        length = start + 1 + len(frames)
        tokens = np.full((length, 1 + talker.num_code_groups), NONE)
        tokens[:, 0] = pad
        tokens[: len(text), 0] = text[:length]
        tokens[len(turns) : len(opening), 1] = markers
        tokens[len(opening) : start, 1] = talker.codec_pad_id
        tokens[start, 1] = talker.codec_bos_id
        tokens[start + 1 :, 1:] = frames
        return Prefill(
            tokens, text[length:], min(len(opening) + len(prompt.transcript), length - 1)
        )

    def _markers(self, prompt: QwenPrompt, has_vector: bool) -> list[int]:
        """The code track from the language to the opening."""
        talker, speaker = self._talker, VECTOR if has_vector else prompt.preset
        think = talker.codec_nothink_id if prompt.language is None else talker.codec_think_id
        thought = think, talker.codec_think_bos_id, prompt.language, talker.codec_think_eos_id
        return [code for code in (*thought, speaker, talker.codec_pad_id) if code is not None]
