"""The kinds of voice in rhasspy/piper-voices, by their configs. piper-tts is the reference."""

import json
import unicodedata

import numpy as np
import pytest
from piper import PiperConfig, PiperVoice
from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP
from stepping import audible, begin, finish
from text_fuzz import config, prompt

from legato.errors import ModelError
from legato.models.piper.files import config_path, locate
from legato.models.piper.letters import spell_numbers
from legato.models.registry import DEFAULT_MODEL, load_model
from legato.runtime.devices.placement import Placement

UKRAINIAN = "_^$ !',-.:;?абвгґдеєжзиіїйклмнопрстуфхцчшщьюя\u0301\u0306\u0308—"


def ids_of(symbols):
    return {symbol: [n] for n, symbol in enumerate(symbols)}


def letters_read(text, alphabet=UKRAINIAN, **options):
    voice = config("uk", phoneme_type="text", phoneme_id_map=ids_of(alphabet))
    found = prompt(voice, text, **options)
    (ids,) = found.parts
    words = ["".join(alphabet[n] for n in ids[a:b:2]) for a, b in found.words]
    return unicodedata.normalize("NFC", "".join(alphabet[n] for n in ids[2:-1:2])), words


@pytest.fixture
def load_with(tmp_path):
    """Real weights under a changed config."""

    def load(**fields):
        published, path = locate(DEFAULT_MODEL), tmp_path / "voice.onnx"
        path.symlink_to(published)
        changed = json.loads(config_path(published).read_bytes()) | fields
        config_path(path).write_text(json.dumps(changed))
        return load_model(str(path), Placement("cpu"))

    return load


@pytest.mark.parametrize(
    "fields",
    [
        {"phoneme_type": "PhonemeType.ESPEAK"},
        {"speaker_id_map": None, "phoneme_map": [], "vowel_clusters": {}, "language": "es"},
    ],
)
def test_other_spellings_of_a_config_mean_the_same(fields):
    assert config("es-419", **fields) == config("es-419")


@pytest.mark.parametrize(
    ("voice", "text", "fields"),
    [
        ("ar", "صعد الحارس الدرج", {}),
        ("he", "השומר עלה במדרגות", {"phoneme_type": "hebrew"}),
        ("en-us", "My [[ bˈoʊt ]] is about to go.", {}),
        (
            "en-us",
            "My boat is about to go.",
            {
                "vowel_clusters": [["a", "ɪ"], ["o", "ʊ"]],
                "phoneme_id_map": DEFAULT_PHONEME_ID_MAP | {"aɪ": [200], "oʊ": [201]},
            },
        ),
        ("uk", "їжак йде.", {"phoneme_type": "text", "phoneme_id_map": ids_of(UKRAINIAN)}),
    ],
    ids=["arabic", "hebrew", "written phonemes", "clusters", "letters"],
)
def test_ids_are_those_of_piper_tts(voice, text, fields):
    published = {"audio": {"sample_rate": 16_000}, "espeak": {"voice": voice}, "num_speakers": 1}
    published |= {"num_symbols": 256, "phoneme_id_map": DEFAULT_PHONEME_ID_MAP} | fields
    peer = PiperVoice(session=None, config=PiperConfig.from_dict(published))
    (phonemes,) = peer.phonemize(text)
    assert prompt(config(voice, **fields), text).parts == (tuple(peer.phonemes_to_ids(phonemes)),)


def test_a_phoneme_that_training_replaced_is_replaced():
    mapped = config("pt-br", phoneme_map={"c": ["k"]})
    assert prompt(mapped, "[[aci]]").parts == prompt(config("pt-br"), "[[aki]]").parts


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("Київ, ЇЖАК і Йосип.", "київ, їжак і йосип."),
        ("М’яч коштує 25!", "м'яч коштує двадцять п'ять!"),
        ("Це 3,05", "це три кома нуль п'ять"),
        ("Це 2 000, ^а_не$ 7 77", "це дві тисячі, ане сім сімдесят сім"),
    ],
)
def test_a_letter_voice_keeps_capitals_and_digits(text, read):
    assert letters_read(text)[0] == read


@pytest.mark.parametrize("language", ["uk", "he", "zu"])
def test_no_digit_is_left_unspelled(language):
    words = ["0", "3,05", "1", "000", "७७", "9" * 12, "9" * 13, "1,000,000"]
    spelled = spell_numbers(words, language)
    assert len(spelled) == len(words)
    assert not any(map(str.isdigit, "".join(spelled)))


def test_a_spelled_number_is_one_word_in_time():
    assert letters_read("Це 22 дні")[1] == ["це", "двадцять два", "дні"]


def test_a_letter_voice_is_given_the_capitals_and_digits_that_it_knows():
    assert letters_read("Це 22", UKRAINIAN + "Ц0123456789")[0] == "Це 22"


def test_a_hebrew_voice_does_not_clip(load_with):
    model = load_with(phoneme_type="hebrew", language={"code": "he_IL"})
    generation = begin(model, "עצור מיד! מה אתה עושה?")
    finish(model, generation)
    samples = audible(
        generation, model.decoder.decode(np.concatenate(generation.frames)), last=True
    )
    assert 0.2 < abs(samples).max() < 1


def test_a_voice_that_cannot_read_the_calibration_phrase_is_not_amplified(load_with):
    fields = {"phoneme_id_map": ids_of(UKRAINIAN), "language": {"code": "crh_UA"}}
    assert load_with(phoneme_type="text", **fields).networks.gain == 1


def test_an_unknown_espeak_voice_is_named_at_the_start(load_with):
    with pytest.raises(ModelError, match=r"cannot be used.*nowhere"):
        load_with(espeak={"voice": "nowhere"})
