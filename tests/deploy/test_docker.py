"""What can be tried of the Dockerfile with no Docker engine."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import trustme
from processes import TONE_LEGATO, environment, launched

DOCKERFILE = (Path(__file__).parents[2] / "deploy" / "Dockerfile").read_text()


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_health_check_follows_a_config_file_to_tls(tmp_path):
    command = re.search(r"^HEALTHCHECK .* CMD (.*)", DOCKERFILE.replace("\\\n", ""), re.M)[1]
    assert "LEGATO_URL_FILE=" in DOCKERFILE
    variables = {"LEGATO_URL_FILE": str(tmp_path / "url")}

    def is_healthy():
        return not subprocess.run(["sh", "-c", command], env=environment(**variables)).returncode

    certificate = trustme.CA().issue_cert("speech.example.com")
    certificate.private_key_and_cert_chain_pem.write_to_path(tmp_path / "site.pem")
    (config := tmp_path / "legato.toml").write_text('tls_cert = "site.pem"\napi_key = "secret"')
    assert not is_healthy()
    with launched(*TONE_LEGATO, "serve", "--config", str(config), **variables) as server:
        assert server.url.startswith("https://")
        assert is_healthy()
    assert not is_healthy()
