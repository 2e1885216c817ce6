"""What OmniVoice makes of the controls in a text."""

from contextlib import closing

import pytest
from listening import only, speak

from legato.models.omnivoice.narrator import OmniVoiceNarrator
from legato.session.config import ServiceConfig
from legato.session.events import Ignored, Segment
from legato.session.service import Service

pytestmark = pytest.mark.anyio


async def test_sounds_are_in_its_notation_and_one_voice_outlasts_a_span(omni, monkeypatch):
    begun, begin = [], OmniVoiceNarrator.begin
    monkeypatch.setattr(
        OmniVoiceNarrator, "begin", lambda *both: begun.append(both) or begin(*both)
    )
    text = '[laughter] A [[beɪs]]. <lang xml:lang="de"><speed ratio="2"/>3</lang>'
    with closing(Service([omni], ServiceConfig())) as service:
        begun.clear()
        events = await speak(service, text, steps=1)
    assert [s.spoken for s in only(Segment, events)] == ["[laughter] A [B EY1 S].", "drei"]
    assert not only(Ignored, events)
    (narrator, _), (same, later) = begun
    assert same is narrator
    assert not any(canvas.sets_voice for canvas in later.canvases)
