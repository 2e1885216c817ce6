"""What systems do differently: processes, signals, sockets, pipes, files and their names."""

import io
import socket
import struct
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

import httpx
import psutil
import soundfile
from calls import audio_of, first_audio, next_error, open_socket
from peers import hear, say, wait_for
from processes import environment, launched

OPEN_TEXT = "A first sentence. With no"


@contextmanager
def serving(install, *flags):
    """Leaving checks that no process of the server is left."""
    with launched(
        install.command, "serve", "--max-streams=4", *flags, **install.variables
    ) as server:
        family = psutil.Process(server.process.pid).children(recursive=True)
        yield server
        assert "Traceback" not in server.log
    wait_for(lambda: not any(map(is_running, family)))


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def speaking(stack, url):
    caller = stack.enter_context(open_socket(url))
    caller.send(type="text", text=OPEN_TEXT)
    first_audio(caller)
    return caller


def test_workers_serve_a_crowd_reload_and_drain_at_ctrl_c(install):
    config = install.home / "legato.toml"
    config.write_text("")
    flags = "--workers=2", "--grace-seconds=200", f"--config={config}"
    with serving(install, *flags) as server, ExitStack() as stack:
        url, address = server.url, ("127.0.0.1", urlsplit(server.url).port)
        with ExitStack() as crowd:  # more than Windows' select() takes
            for number in range(600):
                caller = crowd.enter_context(socket.create_connection(address))
                if number % 10 == 0:  # A reset, perhaps before it has been accepted.
                    caller.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                    caller.close()
            assert audio_of(url, "Hello.")

        config.write_text('alias."zoë" = "en_US-ljspeech-medium"', "utf-8")
        httpx.post(f"{url}/v1/reload", timeout=60).raise_for_status()
        assert audio_of(url, "Hello.", "/v1/stream?voice=zo%C3%AB")

        finishing, endless = speaking(stack, url), speaking(stack, url)
        server.press_ctrl_c()
        wait_for(lambda: server.log.count("draining") == 2)
        say(finishing, " end until now, which the phonemiser must still be there to read.")
        assert hear(finishing).audio
        server.press_ctrl_c()
        assert "shut down" in next_error(endless)["message"]
        assert server.process.wait(60) == 0


def test_a_killed_server_tells_its_callers_and_leaves_no_process(install):
    with serving(install, "--workers=1") as server, ExitStack() as stack:
        caller = speaking(stack, server.url)
        server.process.kill()
        assert "engine has stopped" in next_error(caller)["message"]


def test_say_takes_its_text_as_typed_and_pipes_its_audio_whole(install):
    def said(*arguments, **options):
        command = [install.command, "say", "--seed=1", "-o", "-", *arguments]
        variables = environment(**install.variables, PRICE="nothing at all")
        return subprocess.check_output(command, env=variables, **options)

    text = "Zoë pays %PRICE% or $PRICE."
    typed = said(text)
    assert typed == said("-", input=text.encode())
    assert len(soundfile.read(io.BytesIO(typed))[0]) == (len(typed) - 44) // 2
