"""Find a model's files, in a folder or on the Hugging Face hub."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from opwire._convert.reading import TRY_LLAMA_CPP
from opwire._errors import FileError, OpwireError
from opwire._extras import models_extra

# Everything but the weights, so that a model can be refused before they are fetched.
_DESCRIPTION = [
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
    "config.json",
    "model.safetensors.index.json",
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
]
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_PATIENCE_SECONDS = 10


class HubUnreachable(FileError):
    """The hub does not answer, and the model is not in its local cache."""


@dataclass(frozen=True, slots=True)
class Source:
    """A folder that holds a model's description, if not yet its weights."""

    name: str
    folder: Path
    repo: str | None = None


def open_source(source: str) -> Source:
    """A folder if there is one by this name, or else a model on the hub."""
    path = Path(source)
    if path.is_dir():
        return Source(path.resolve().name, path)
    if path.exists():
        raise FileError(f"{source}: is a file", remediation="name the model's folder")
    if not _HUB_NAME.fullmatch(source):
        raise FileError(
            f"{source}: no such folder",
            remediation="give a folder, or a hub name such as OWNER/MODEL",
        )

    with models_extra("downloading a model"):
        from huggingface_hub import (
            model_info,
            snapshot_download,
            try_to_load_from_cache,
        )

    try:
        with _talking_to_hub(source, progress=False):
            model_info(source, timeout=_PATIENCE_SECONDS)  # downloads wait far longer
            folder = snapshot_download(source, allow_patterns=_DESCRIPTION)
    except HubUnreachable:
        cached = try_to_load_from_cache(source, "config.json")
        if not isinstance(cached, str):
            raise
        return Source(path.name, Path(cached).parent, source)
    return Source(path.name, Path(folder), source)


def fetch(source: Source, name: str, progress: bool) -> Path:
    """The path of one of the model's files, downloaded if need be."""
    path = source.folder / name
    if source.repo is None or path.exists():
        return path

    from huggingface_hub import hf_hub_download

    with _talking_to_hub(source.repo, progress):
        commit = source.folder.name  # the hub's cache names a snapshot so
        return Path(hf_hub_download(source.repo, name, revision=commit))


@contextmanager
def _talking_to_hub(repo: str, progress: bool) -> Iterator[None]:
    from huggingface_hub.utils.tqdm import (
        are_progress_bars_disabled,
        disable_progress_bars,
        enable_progress_bars,
    )

    silence = not progress and not are_progress_bars_disabled()
    if silence:
        disable_progress_bars()
    try:
        yield
    except Exception as error:  # the client's HTTP library varies with its version
        raise _explain(repo, error) from error
    finally:
        if silence:
            enable_progress_bars()


def _explain(repo: str, error: Exception) -> OpwireError:
    from huggingface_hub import errors

    status = getattr(getattr(error, "response", None), "status_code", None)
    match error:
        case errors.GatedRepoError():
            return FileError(
                f"{repo}: the model is gated",
                remediation="accept its terms on the hub, then run `hf auth login`",
            )
        case errors.EntryNotFoundError() if status == 404:
            return FileError(
                f"{repo}: the hub has no safetensors weights for this model",
                remediation=TRY_LLAMA_CPP,
            )
        case _ if status in (401, 404) or isinstance(error, errors.HFValidationError):
            return FileError(
                f"{repo}: no such folder, and no such model on the hub",
                remediation="check the name; for a private model, run `hf auth login`",
            )
        case OSError(errno=int(), strerror=reason) if not isinstance(
            error, ConnectionError | TimeoutError
        ):
            return FileError(
                f"{repo}: cannot store the download: {reason}",
                remediation="set HF_HOME to a writable folder with enough room",
            )
    reason = f"HTTP {status}" if status else str(error).partition("\n")[0]
    if isinstance(error, errors.OfflineModeIsEnabled):
        reason = "HF_HUB_OFFLINE is set"
    return HubUnreachable(
        f"{repo}: cannot reach the model hub ({reason})",
        remediation="check the connection, or give a folder that holds the model",
    )
