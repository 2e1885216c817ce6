"""Announces the Wyoming port by zeroconf (multicast DNS), which is how Home Assistant finds it."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from ipaddress import IPv4Interface, IPv4Network, ip_address
from typing import Any, cast

import ifaddr

log = logging.getLogger(__name__)

SERVICE = "_wyoming._tcp.local."
_GOODBYE_SECONDS = 2.0


@contextmanager
def discoverable(sock: socket.socket) -> Iterator[None]:
    """Announce a listening socket from a thread of its own, and withdraw it afterwards."""
    over: Future[None] = Future()
    announcing = _announce_all(sock, over)
    thread = threading.Thread(target=asyncio.run, args=(announcing,), name="zeroconf", daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set_result(None)
        thread.join(_GOODBYE_SECONDS)


def addresses_of(host: str, own: Iterable[IPv4Interface]) -> list[IPv4Interface]:
    """Where a socket that is bound to ``host`` is announced, given the machine's addresses."""
    bound = ip_address(host)
    if bound.is_unspecified:
        return [address for address in own if not address.is_loopback]
    prefixes = [address.network.prefixlen for address in own if bound in address.network]
    return [IPv4Interface((host, max(prefixes)))] if prefixes else []


async def _announce_all(sock: socket.socket, over: Future[None]) -> None:
    host, port, *_ = sock.getsockname()
    addresses = addresses_of(host, _own_addresses()) if _takes_ipv4(sock) else []
    if not addresses:
        log.warning("Wyoming is not announced by zeroconf, since it has no IPv4 address")
    # Each network is told only the address that the server has on it.
    await asyncio.gather(*(_announce(address, port, over) for address in addresses))


async def _announce(address: IPv4Interface, port: int, over: Future[None]) -> None:
    from zeroconf import Error, ServiceInfo
    from zeroconf.asyncio import AsyncZeroconf

    # Home Assistant knows a server by its name, which must outlast a restart and a new address.
    name = f"legato-{socket.gethostname().partition('.')[0]:.40}-{port}"
    try:
        service = ServiceInfo(
            SERVICE,
            f"{name}.{SERVICE}",
            port,
            addresses=[address.packed],
            # The machine's own name belongs to the system's responder.
            server=f"legato-{str(address.ip).replace('.', '-')}.local.",
        )
        async with AsyncZeroconf(interfaces=[str(address.ip)]) as responder:
            await responder.zeroconf.async_wait_for_start()
            for reader in responder.zeroconf.engine.readers:
                reader.transport.set_protocol(OnNetwork(address.network, reader.transport))
            await responder.async_register_service(service, allow_name_change=True)
            log.info("Wyoming is announced by zeroconf at %s:%d", address.ip, port)
            await asyncio.wrap_future(over)
    except (OSError, Error) as error:
        log.warning("Wyoming is not announced by zeroconf at %s: %r", address.ip, error)


class OnNetwork(asyncio.DatagramProtocol):
    """Passes on only one network's packets. zeroconf would answer a query from any interface."""

    def __init__(self, network: IPv4Network, transport: asyncio.BaseTransport) -> None:
        self._network = network
        self._protocol = cast(asyncio.DatagramProtocol, transport.get_protocol())

    def datagram_received(self, data: bytes, addr: tuple[str | Any, int]) -> None:
        if ip_address(addr[0]) in self._network:
            self._protocol.datagram_received(data, addr)


def _own_addresses() -> list[IPv4Interface]:
    ips = (ip for adapter in ifaddr.get_adapters() for ip in adapter.ips)
    return [IPv4Interface((ip.ip, ip.network_prefix)) for ip in ips if ip.is_IPv4]


def _takes_ipv4(sock: socket.socket) -> bool:
    is_ipv6 = sock.family == socket.AF_INET6
    return not (is_ipv6 and sock.getsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY))
