"""Real nginx, with the example configuration."""

import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from peers import wait_for

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
EXAMPLE = Path(__file__).parents[2] / "deploy" / "nginx.conf"

needs_nginx = pytest.mark.skipif(NGINX is None, reason="nginx is not installed")


@contextmanager
def nginx(folder, upstreams, *, tls=False, without=()):
    """Yield its URL. TLS uses the folder's cert.pem and key.pem. ``without`` names directives."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    example = EXAMPLE.read_text()
    (server,) = re.findall(r"server 127\.0\.0\.1:8000.*;", example)
    addresses = (url.removeprefix("http://") for url in upstreams)
    for ours, theirs in [
        (server, "".join(server.replace("127.0.0.1:8000", each) for each in addresses)),
        ("listen 443 ssl", f"listen 127.0.0.1:{port} {'ssl' if tls else ''}"),
        ("/etc/ssl/legato", str(folder)),
        ("/var/log/nginx", str(folder)),
    ]:
        assert ours in example
        example = example.replace(ours, theirs)
    for directive in [*without, *([] if tls else ["ssl_certificate"])]:
        example = re.sub(rf"\n *{directive}.*;", "", example)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    head = f"daemon off; master_process off; pid {folder}/pid; events {{}}"
    (folder / "nginx.conf").write_text(f"{head} http {{ access_log off; {scratch} {example} }}")
    with subprocess.Popen([NGINX, "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            wait_for(lambda: (folder / "pid").exists() or process.poll() is not None)
            assert process.poll() is None
            yield f"{'https' if tls else 'http'}://127.0.0.1:{port}"
        finally:
            process.terminate()
