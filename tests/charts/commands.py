"""Running a command as a user would."""

from click.testing import CliRunner

from phenomix.cli.main import main


def run(*arguments, fails=False):
    """What it printed."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.output
