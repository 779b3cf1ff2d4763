import shutil

import huggingface_hub
import pytest
from click.testing import CliRunner

from phenomix.cli.main import main
from phenomix.text.encoder import encoder_folder
from phenomix.text.encoder_download import DIGESTS, MODEL, REVISION


@pytest.fixture
def hub(encoder, monkeypatch):
    """A stand-in that serves the real files, of which `changed` maps some to other bytes or to an error."""

    def serve(repository, name, *, revision, local_dir, token):
        assert (revision, token) == (REVISION, False)
        serve.asked.append(name)
        path, change = local_dir / name, serve.changed.get(name)
        if isinstance(change, Exception):
            raise change
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(change) if change else shutil.copy(encoder / name, path)
        return str(path)

    serve.asked, serve.changed = [], {}
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", serve)
    return serve


def download(*arguments):
    return CliRunner().invoke(main, ["download", *map(str, arguments)])


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_a_download_is_found_by_default_and_is_not_repeated(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("PHENOMIX_ENCODER", str(tmp_path / "models" / "encoder"))
    assert download().exit_code == download().exit_code == 0
    assert sorted(hub.asked) == files(encoder_folder(None)) == sorted(DIGESTS)


def test_a_folder_can_be_carried(hub, tmp_path):
    assert "--encoder" in download("-o", tmp_path / "stick").output
    assert encoder_folder(None) is None
    carried = (tmp_path / "stick").rename(tmp_path / "elsewhere")
    assert files(encoder_folder(carried)) == sorted(DIGESTS)


@pytest.mark.parametrize(
    ("change", "message"),
    [(b"<html>Sign in to the proxy</html>", "not the one that was published"), (ConnectionError(), "no internet")],
)
def test_a_failed_download_leaves_nothing(hub, tmp_path, change, message):
    hub.changed[MODEL] = change
    result = download("-o", tmp_path / "encoder")
    assert result.exit_code == 1
    assert message in result.output
    assert list(tmp_path.iterdir()) == []


def test_another_encoder_is_never_replaced(hub, write, tmp_path):
    own = write("own/tokenizer.json", "{}")
    assert "belongs to another encoder" in download("-o", tmp_path / "own").output
    assert own.read_text() == "{}"
    assert hub.asked == []
