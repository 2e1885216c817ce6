from queue import SimpleQueue

import numpy as np
import pytest

from legato.errors import OverloadedError, UnknownVoiceError
from legato.session.engine.inbox import Inbox
from legato.session.link import SocketLink, socket_pair
from legato.session.messages import Answer, Close, Decoded, Fault, Hangup


@pytest.fixture
def ends():
    near, far = socket_pair()
    with near, far:
        yield near, far


def listening(end):
    link, received = SocketLink(end), SimpleQueue()
    link.listen(received.put)
    return link, lambda: received.get(timeout=30)


def test_a_sender_never_waits_for_a_stuck_peer_and_nothing_is_lost_or_reordered(ends):
    link, _ = listening(ends[0])
    sizes = np.random.default_rng(0).integers(1, 300_000, 60)
    for number, size in enumerate(sizes):
        link.send([Decoded(number, np.full(size, number, np.float32), None, False, None)])
    _, receive = listening(ends[1])
    for number, size in enumerate(sizes):
        (decoded,) = receive()
        assert (decoded.utterance, len(decoded.samples)) == (number, size)
        assert (decoded.samples == number).all()


def test_a_batch_of_more_arrays_than_one_write_takes_arrives_whole(ends):
    (link, _), (_, receive) = map(listening, ends)
    arrays = [np.arange(size % 5, dtype=np.float32)[:: 1 + size % 2] for size in range(3000)]
    link.send([Decoded(0, array, None, False, None) for array in arrays])
    assert [each.samples.tolist() for each in receive()] == [array.tolist() for array in arrays]


def test_an_inbox_reads_a_link_on_its_own_thread_until_it_closes(ends):
    inbox, received, (far, _) = Inbox(), SimpleQueue(), listening(ends[1])
    SocketLink(ends[0]).listen(received.put, inbox.watch)
    inbox.serve()
    far.send([Close(1)])
    inbox.wait()
    assert received.empty()
    inbox.serve()
    assert received.get_nowait() == [Close(1)]
    inbox.close()
    far.send([Hangup(planned=True)])
    assert received.get(timeout=30) == [Hangup(planned=True)]


@pytest.mark.parametrize("last_bytes", [b"", b"\xff\x00", b"\xff\x00\x00\x00\x00\x00\x00\x00]"])
def test_a_peer_that_dies_even_in_mid_message_is_a_hangup(ends, last_bytes):
    link, receive = listening(ends[0])
    ends[1].sendall(last_bytes)
    ends[1].close()
    assert receive() == [Hangup(planned=False)]
    link.send([Hangup()])


@pytest.mark.parametrize("error", [OverloadedError("full", 5), UnknownVoiceError("no such")])
def test_an_error_arrives_whole(ends, error):
    (link, _), (_, receive) = map(listening, ends)
    link.send([Answer(0, Fault(error))])
    arrived = receive()[0].outcome.error
    assert (type(arrived), str(arrived), vars(arrived)) == (type(error), str(error), vars(error))
