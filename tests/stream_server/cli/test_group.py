import click
import pytest
from click.testing import CliRunner

from legato.stream_server.cli import main


def flags_with_one_value(command=main, path=()):
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from flags_with_one_value(command.get_command(None, name), (*path, name))
    for option in command.params:
        if isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            yield path, option


def test_no_flag_drops_a_value():
    flags = list(flags_with_one_value())
    assert {("serve",), ("voices", "add")} <= {path for path, _ in flags}
    for path, option in flags:
        result = CliRunner().invoke(main, [*path, option.opts[-1], "s3cret", option.opts[0], "b"])
        assert result.exit_code == 2
        assert f"{option.opts[0]} takes one value" in result.stderr
        assert "s3cret" not in result.stderr


def test_the_same_value_may_be_given_twice(tmp_path):
    result = CliRunner().invoke(main, ["voices", "list", *[f"--voices-dir={tmp_path}"] * 2])
    assert result.exit_code == 0


@pytest.mark.parametrize(
    "command", ["say -o a.wav", "check --text", "bench URL --text", "bench URL --transcript"]
)
def test_a_files_name_is_not_taken_for_words(command):
    result = CliRunner().invoke(main, [*command.split(), __file__])
    assert result.exit_code == 2
    assert "is the name of a file" in result.stderr
