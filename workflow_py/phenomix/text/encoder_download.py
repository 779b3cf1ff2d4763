"""The default text encoder: where it is kept, and the only code in phenomix that fetches anything."""

import os
from pathlib import Path

from phenomix.io.errors import InputError
from phenomix.io.output import atomic_folder, file_sha256
from phenomix.io.scratch import NO_ROOM, scratch_folder

NAME = "all-MiniLM-L6-v2"  # By sentence-transformers, under Apache-2.0. docs/results/accuracy.md says why this one.
REPOSITORY, REVISION = f"Xenova/{NAME}", "751bff37182d3f1213fa05d7196b954e230abad9"
MODEL = "onnx/model.onnx"
DIGESTS = {
    "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    MODEL: "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
}
VARIABLE = "PHENOMIX_ENCODER"


def default_folder() -> Path:
    """Where `download` puts the encoder and `fit` looks for it."""
    from platformdirs import user_data_path

    return Path(os.environ.get(VARIABLE) or user_data_path("phenomix") / NAME).expanduser()


def download_encoder(folder: Path) -> None:
    """Fetch and check the files that `folder` lacks. They appear together or not at all."""
    missing = [name for name in DIGESTS if not (folder / name).exists()]
    for name, expected in DIGESTS.items():
        if name not in missing and file_sha256(folder / name) != expected:
            raise InputError(
                f"{folder / name} is damaged or belongs to another encoder. Delete it, or name another folder."
            )
    if not missing:
        return
    with atomic_folder(folder) as draft, scratch_folder(draft) as incoming:
        for name in missing:
            fetched = _fetch(name, incoming)
            if file_sha256(fetched) != DIGESTS[name]:
                raise InputError(
                    f"The {name} that arrived is not the one that was published, so nothing was kept. "
                    "A proxy may have changed it. Try again, or download on another machine with -o."
                )
            (draft / name).parent.mkdir(exist_ok=True)
            fetched.rename(draft / name)
    for name in missing:  # Unlike our other outputs it is public, and one copy may serve all of a machine's users.
        (folder / name).chmod(0o644)


def _fetch(name: str, folder: Path) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(REPOSITORY, name, revision=REVISION, local_dir=folder, token=False))
    except Exception as error:  # The client's own errors and those of its HTTP library share no narrower class.
        if getattr(error, "errno", None) in NO_ROOM:
            raise
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(
            f"Could not fetch {REPOSITORY} from the Hugging Face hub ({cause}). If this machine has no internet, run "
            "`phenomix download -o FOLDER` on one that has, copy the folder here, and give it to `fit` with --encoder."
        ) from error
