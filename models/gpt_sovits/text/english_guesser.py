"""g2p-en's small GRU, which guesses a word's phones from its letters."""

import numpy as np
from numpy.typing import NDArray

from .supplies import once, package_file
from .symbols import ENGLISH_PHONES

_Array = NDArray[np.float32]

# Its inputs are padding, unknown, the end and the alphabet.
_OTHER_LETTER, _WORD_END, _FIRST_LETTER = 1, 2, 3
# Its outputs are padding, unknown, the start, the end and the phones.
_START, _END = 2, 3
_PHONES = ("", "", "", "", *sorted((ENGLISH_PHONES - {"ER", "IH"}) | {"UW"}))
_MOST_PHONES = 20


def guess(word: str) -> tuple[str, ...]:
    weights = _weights()
    state = np.zeros(weights["enc_w_hh"].shape[1], np.float32)
    letters = [_FIRST_LETTER + ord(c) - ord("a") if c.isalpha() else _OTHER_LETTER for c in word]
    for letter in [*letters, _WORD_END]:
        state = _step("enc", letter, state)
    phones, last = [], _START
    for _ in range(_MOST_PHONES):
        state = _step("dec", last, state)
        last = int(np.argmax(_affine(weights["fc_w"], state, weights["fc_b"])))
        if last == _END:
            break
        phones.append(_PHONES[last])
    return tuple(phone for phone in phones if phone in ENGLISH_PHONES)


def _step(half: str, token: int, state: _Array) -> _Array:
    weights = _weights()
    given = _affine(weights[f"{half}_w_ih"], weights[f"{half}_emb"][token], weights[f"{half}_b_ih"])
    held = _affine(weights[f"{half}_w_hh"], state, weights[f"{half}_b_hh"])
    given, held = given.reshape(3, -1), held.reshape(3, -1)
    reset, keep = (1 + np.tanh((given[:2] + held[:2]) / 2)) / 2
    after: _Array = keep * state + (1 - keep) * np.tanh(given[2] + reset * held[2])
    return after


def _affine(matrix: _Array, vector: _Array, bias: _Array) -> _Array:
    """Not ``@``, which would wake BLAS's threads beside the engine's."""
    result: _Array = np.einsum("ij,j->i", matrix, vector) + bias
    return result


@once
def _weights() -> dict[str, _Array]:
    with np.load(package_file("g2p_en", "checkpoint20.npz")) as arrays:
        return dict(arrays)
