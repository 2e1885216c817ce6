"""A player for systems that come with none, such as macOS and Windows.

``python portaudio.py RATE`` plays 16-bit mono samples from its standard input.
"""

import sys

import sounddevice

_SAMPLE_BYTES, _BLOCKS_A_SECOND = 2, 50


def play(rate: int) -> None:
    with sounddevice.RawOutputStream(rate, channels=1, dtype="int16") as speakers:
        while block := sys.stdin.buffer.read(_SAMPLE_BYTES * (rate // _BLOCKS_A_SECOND)):
            speakers.write(block)


if __name__ == "__main__":
    play(int(sys.argv[1]))
