"""Zeroconf, on loopback alone: no test may announce to the machine's networks."""

import asyncio
import queue
from ipaddress import IPv4Interface, IPv4Network
from unittest.mock import Mock

import psutil
import pytest
from processes import TONE_LEGATO, launched
from wyoming.client import AsyncTcpClient
from wyoming.info import Describe, Info
from zeroconf import ServiceBrowser, ServiceStateChange, Zeroconf

from legato.stream_server.host.discovery import OnNetwork, addresses_of

# As Home Assistant's manifest has it.
WYOMING = "_wyoming._tcp.local."
OWN = ["127.0.0.1/8", "192.168.1.5/24", "172.17.0.1/16"]


async def describe(host, port):
    async with AsyncTcpClient(host, port) as client:
        await client.write_event(Describe().event())
        return Info.from_event(await client.read_event())


def test_a_browser_finds_wyoming_and_is_told_when_it_goes():
    changes = queue.SimpleQueue()

    def note(zeroconf, service_type, name, state_change):
        changes.put((name, state_change))

    def wait_for_change(name_end, wanted):
        while True:  # Other tests' servers are on loopback too.
            name, change = changes.get(timeout=60)
            if name.endswith(name_end) and change is wanted:
                return name

    with (
        Zeroconf(interfaces=["127.0.0.1"]) as zeroconf,
        ServiceBrowser(zeroconf, WYOMING, [note]),
        launched(*TONE_LEGATO, "serve", "--wyoming-port", "0") as server,
    ):
        port = int(server.log.partition("Wyoming is on port ")[2].partition(";")[0])
        name = wait_for_change(f"-{port}.{WYOMING}", ServiceStateChange.Added)
        found = zeroconf.get_service_info(WYOMING, name, timeout=60_000)
        assert (found.parsed_addresses(), found.port) == (["127.0.0.1"], port)
        assert asyncio.run(describe("127.0.0.1", found.port)).tts[0].installed

        # One socket hears the group, and each interface that is spoken on has another.
        sockets = psutil.Process(server.process.pid).net_connections("udp")
        assert sorted(each.laddr.ip for each in sockets) == ["0.0.0.0", "127.0.0.1"]

        server.process.terminate()
        wait_for_change(name, ServiceStateChange.Removed)


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("127.0.0.1", ["127.0.0.1/8"]),
        ("127.0.0.2", ["127.0.0.2/8"]),
        ("192.168.1.5", ["192.168.1.5/24"]),
        ("0.0.0.0", OWN[1:]),
        ("::", OWN[1:]),
        ("::1", []),
    ],
)
def test_it_is_announced_only_where_it_listens(host, expected):
    assert [str(each) for each in addresses_of(host, map(IPv4Interface, OWN))] == expected


def test_a_query_from_another_network_is_not_answered():
    transport = Mock()
    protocol = OnNetwork(IPv4Network("127.0.0.0/8"), transport)
    protocol.datagram_received(b"from afar", ("192.168.1.9", 5353))
    protocol.datagram_received(b"from here", ("127.0.0.1", 5353))
    heard = transport.get_protocol().datagram_received
    heard.assert_called_once_with(b"from here", ("127.0.0.1", 5353))
