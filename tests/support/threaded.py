"""A uvicorn server in a thread, which stops at once if nobody is connected."""

import asyncio
import threading
from contextlib import contextmanager, suppress


@contextmanager
def in_thread(server, sockets=None):
    """Yield once it serves. uvicorn would take 0.15 s to stop, and the suite starts hundreds."""
    started, wake = threading.Event(), []
    main_loop, shutdown = server.main_loop, server.shutdown

    async def serve_until_woken():
        serving = asyncio.ensure_future(main_loop())
        wake.append(lambda: serving.get_loop().call_soon_threadsafe(serving.cancel))
        started.set()
        await asyncio.wait([serving])
        if not serving.cancelled():
            serving.result()

    async def shut_down(sockets=None):
        if server.server_state.connections:
            await asyncio.sleep(0.01)  # for the hang-ups that are on their way
        if server.server_state.connections or server.server_state.tasks:
            await shutdown(sockets)
        for listener in server.servers:
            listener.close()

    server.main_loop, server.shutdown = serve_until_woken, shut_down
    thread = threading.Thread(target=server.run, args=[sockets], daemon=True)
    thread.start()
    try:
        assert started.wait(60), "the server did not start"
        yield
    finally:
        server.should_exit = True
        for cancel in wake:
            with suppress(RuntimeError):  # it has ended by itself
                cancel()
        thread.join(30)
        assert not thread.is_alive(), "the server did not stop"
