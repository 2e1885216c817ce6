import pytest

from legato.errors import BadOptionError
from legato.stream_server.dialects.delivery import Delivery


def test_only_what_changes_is_written_and_ratios_are_to_the_first():
    delivery = Delivery({"voice": "tone", "speed": 2, "instructions": "sad"})
    changes = [
        ({"speed": 2, "instructions": "sad"}, ""),
        ({"speed": 1, "instructions": "sad"}, '<speed ratio="0.500000"/>'),
        ({"speed": None, "instructions": None}, ""),
        ({"speed": 1, "instructions": 'glad"/> now'}, '<emotion value="glad now"/>'),
        ({"speed": 2, "instructions": None}, '<speed ratio="1.000000"/><emotion value="neutral"/>'),
    ]
    assert [delivery.change_to(options) for options, _ in changes] == [tags for _, tags in changes]


@pytest.mark.parametrize("change", [{"speed": 99}, {"speed": float("nan")}, {"volume": 1}])
def test_a_change_that_cannot_be_made_is_refused(change):
    with pytest.raises(BadOptionError):
        Delivery({"volume": 0}).change_to(change)
