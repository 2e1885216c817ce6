"""The mouth's shape for each phoneme, as one of the 15 visemes of Oculus Lipsync."""

import unicodedata

_SOUNDS = {
    "PP": "pbmɓʙɸβ",
    "FF": "fvɱʋ",
    "TH": "θð",
    "DD": "tdʈɖɗɾɽ",
    "kk": "kɡgcɟqɢxɣχħʕhɦʔŋɴɰçʝ",
    "CH": "ʃʒʂʐɕʑ",
    "SS": "sz",
    "nn": "nɲɳlɫɭʎɬɮ",
    "RR": "rɹɻʀʁɺɚɝ",
    "aa": "aɑɐæʌɶ",
    "E": "eɛəɜɘɤ",
    "ih": "iɪɨɯj",
    "oh": "oɔɒøœɵɞ",
    "ou": "uʊʉyʏwɥʍ",
}
_VISEMES = {sound: name for name, sounds in _SOUNDS.items() for sound in sounds}


def viseme(ipa: str) -> str:
    """A diphthong has the shape that it starts in, and an affricate the one that it ends in."""
    shapes = [_VISEMES[sign] for sign in unicodedata.normalize("NFD", ipa) if sign in _VISEMES]
    if not shapes:
        return "sil"
    return shapes[-1] if shapes[0] == "DD" else shapes[0]
