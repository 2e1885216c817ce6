"""Phonemes as a caller gets them, from a real voice."""

from itertools import pairwise

from serving import running

from legato.stream_server.client import BlockingClient, Words

TEXT = "<speak>My fee: 25</speak>"


def test_each_word_has_its_place_and_its_sounds_if_they_are_asked_for(piper_service):
    def hear(**options):
        with BlockingClient(url, seed=1, **options) as client:
            events = [event for event in client.speak(TEXT) if isinstance(event, Words)]
        return [word for event in events for word in event.words]

    with running(piper_service) as url:
        words, plain = hear(phonemes=True), hear()
    assert [TEXT[word.offset :][: word.length] for word in words] == ["My", "fee:", "25"]
    assert [(sound.ipa, sound.viseme) for sound in words[1].phonemes] == [
        ("f", "FF"),
        ("ˈiː", "ih"),
    ]
    assert [sound.ipa for sound in words[2].phonemes[-3:]] == ["f", "ˈaɪ", "v"]
    for word, bare in zip(words, plain, strict=True):
        assert (word.start, word.end, bare.phonemes) == (bare.start, bare.end, ())
        assert (word.phonemes[0].start, word.phonemes[-1].end) == (word.start, word.end)
        assert all(a.start < a.end <= b.start for a, b in pairwise(word.phonemes))
