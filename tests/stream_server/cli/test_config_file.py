"""``--config``: what wins over what, and how mistakes are told."""

import pickle

import click
import pytest
from click.testing import CliRunner
from processes import environment

from legato.session.lineup import Lineup
from legato.stream_server.cli import cluster, main, serve
from legato.stream_server.cli.configuration import Configuration


@pytest.fixture
def read(tmp_path):
    def read(text, *flags, command=serve.command, encoding="utf-8", **variables):
        (path := tmp_path / "legato.toml").write_text(text, encoding)
        reading = click.Command(
            "", params=command.params, callback=lambda **_: Configuration().read()
        )
        result = CliRunner().invoke(
            reading,
            ["--config", str(path), *flags],
            env=environment(**variables),
            standalone_mode=False,
            catch_exceptions=False,
        )
        return result.return_value

    return read


def test_a_flag_wins_over_a_variable_and_that_over_the_file(read, caplog):
    text = 'port = 1\nhost = "file"\nmax_contexts = 3\n[alias]\na = "x"\nhost = "y"'
    setup = read(text, "--port", "2", "--alias", "a=z", LEGATO_PORT="3", LEGATO_HOST="variable")
    assert (setup.server.port, setup.server.host) == (2, "variable")
    assert setup.server.limits.contexts == 3
    assert dict(setup.service.aliases) == {"a": "z", "host": "y"}
    assert "host in" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_paths_start_from_the_file_and_tables_become_one_value(read, tmp_path, encoding):
    for name in ("own.onnx", "words.txt"):
        (tmp_path / name).write_text("SQL = sequel")
    text = """
        model = ["own.onnx", "kokoro"]
        allow_origin = "HTTPS://Example.com:443"
        voices_dir = "voices"
        [keys.sales]
        key = "s3cret"
        max_streams = 4
        pronunciations = "words.txt"
        [dictionaries]
        pd_1 = { GIF = "jif" }
    """
    setup = read(text, encoding=encoding)
    assert setup.service.models == (str(tmp_path / "own.onnx"), "kokoro")
    assert setup.service.voices_dir == tmp_path / "voices"
    assert setup.server.allowed_origins == ("https://example.com",)
    lineup = pickle.loads(pickle.dumps(Lineup.of(setup.service)))
    sales = lineup.teams["sales"]
    assert (sales.key, sales.max_streams, list(lineup.dictionaries)) == ("s3cret", 4, ["pd_1"])
    assert sales.pronunciations
    assert "s3cret" not in repr(lineup)


def test_a_cluster_reads_its_own_flags(read):
    assert read("min_replicas = 2", command=cluster.command).flags["min_replicas"] == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("# prot\nprot = 1", "line 2: prot: there is no such setting (did you mean port?)"),
        ('models = ["a"]', "(did you mean model?)"),
        ("max-streams = 1", "(did you mean max_streams?)"),
        ('[key.a]\nkey = "s3cret"', "line 1: key: there is no such setting"),
        ('host = "port"\nport = 1.5', "line 2: port: '1.5' is not a valid integer"),
        ("port = true", "line 1: port: must be a number"),
        ("port = [1, 2]", "takes one value"),
        ('dtype = "bflaot16"', "(did you mean bfloat16?)"),
        ('tls_cert = "gone.pem"', "line 1: tls_cert: File"),
        ("\nhost = 0.0.0.0", "line 2"),
        ('[alias]\na = "b"\napi_key = "s3cret"', "line 3: alias.api_key: api_key is the"),
        ('[alias]\nv1.0 = "b"', "quotes around a name that has a dot"),
        ('alias = ["a=b"]', "must be a table"),
        ('[keys]\na = "s3cret"', "line 2: keys.a: must be a table, under a line [keys.a]"),
        ("[keys.a]\nmax_streams = 1", "line 1: keys.a: needs key"),
        ('[keys.a]\nkey = "s3crét"', "line 2: keys.a.key: it must be printable ASCII"),
        ('[keys.a]\nkey = "k"\nmax_stream = 1', "line 3: keys.a.max_stream: there is no such"),
        ('[keys.a]\nkey = "k"\nmax_streams = 0', "1 or more"),
        ('[keys.a]\nkey = "s3cret"\n[keys.b]\nkey = "s3cret"', "line 4: keys.b.key: is the same"),
        ('api_key = "s3cret"\n[keys.a]\nkey = "s3cret"', "the same as api_key"),
        ('[dictionaries]\nd = "gone.txt"', "line 2: dictionaries.d: "),
        ("[dictionaries.d]\nSQL = 1", "line 1: dictionaries.d: the pronunciation of 'SQL'"),
    ],
)
def test_a_mistake_is_one_line_with_its_place_and_no_secret(tmp_path, monkeypatch, text, words):
    monkeypatch.setattr(serve, "configure_logs", lambda *_: None)
    (path := tmp_path / "legato.toml").write_text(text, "utf-8")
    result = CliRunner().invoke(main, ["serve", "--config", str(path)], env=environment())
    (line,) = result.output.splitlines()
    assert result.exit_code == 1
    assert line.startswith(f"Error: {path}")
    assert words in line
    assert "s3cr" not in line
