"""Fetch files from the Hugging Face hub, and explain what goes wrong."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from opwire._base.errors import FileError, HubUnreachable, OpwireError
from opwire._base.extras import extra
from opwire._base.files import as_path
from opwire._formats.gguf import SHARD_NAME, shard_paths

_FILE_ON_HUB = re.compile(
    r"(?P<scheme>hf:(//?)?)?(?P<repo>(?P<owner>\w[\w.-]*)/\w[\w.-]*)"
    r"[/:](?P<file>.+\.(gguf|model))"
)
# With no ending such as .opw, which would make it a file's name.
_REPO_ON_HUB = re.compile(r"(?!.*\.[a-z]+$)(?P<owner>\w[\w.-]*)/\w[\w.-]*")


class NoSuchFile(FileError):
    """The hub has the model, but not this file of it."""


def locate(model: str | os.PathLike[str]) -> Path:
    """A path as it is, or OWNER/REPO/FILE downloaded, with its other shards."""
    name = _FILE_ON_HUB.fullmatch(model) if isinstance(model, str) else None
    if name is None and _is_repo_alone(model):
        raise FileError(
            f"{model}: cannot read: No such file or directory",
            remediation="for a model on the hub, name its file: OWNER/REPO/FILE.gguf, "
            f"or make one with `opwire convert {model} -o FILE.gguf`",
        )
    # A slip in a path under a folder that exists is no reason to ask the hub.
    if name is None or (not name["scheme"] and as_path(name["owner"]).exists()):
        return as_path(model)
    with extra("models", f"{model} is not here, and downloading it"):
        from huggingface_hub import hf_hub_download

    shard = SHARD_NAME.fullmatch(name["file"])
    files = shard_paths(Path(name["file"]), int(shard["count"]) if shard else 1)
    with talking_to_hub(str(model), progress=True):
        paths = [hf_hub_download(name["repo"], file.as_posix()) for file in files]
    return Path(paths[0])


def _is_repo_alone(model: object) -> bool:
    name = _REPO_ON_HUB.fullmatch(model) if isinstance(model, str) else None
    return name is not None and not as_path(name["owner"]).exists()


@contextmanager
def talking_to_hub(repo: str, progress: bool) -> Iterator[None]:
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


def _explain(repo: str, error: BaseException) -> OpwireError:
    from huggingface_hub import errors

    if isinstance(error, errors.LocalEntryNotFoundError):  # the cache was a last resort
        error = error.__cause__ or error
    response: Any = getattr(error, "response", None)
    status = getattr(response, "status_code", None)
    match error:
        case errors.GatedRepoError():
            return FileError(
                f"{repo}: the model is gated",
                remediation="accept its terms on the hub, then run `hf auth login`",
            )
        case errors.EntryNotFoundError() if status == 404:
            return NoSuchFile(
                f"{repo}: the model on the hub has no such file",
                remediation="check the name in the model's list of files",
            )
        case _ if status in (401, 404) or isinstance(error, errors.HFValidationError):
            return FileError(
                f"{repo}: no such path, and no such model on the hub",
                remediation="check the name; for a private model, run `hf auth login`",
            )
        case _ if status in range(400, 500) and status != 408:  # which is a timeout
            said = response.headers.get("X-Error-Message", "no reason given")
            advice = "check that the token of `hf auth login` may read this model"
            return FileError(
                f"{repo}: the hub refuses the request (HTTP {status}: {said!r:.300})",
                remediation="wait, and try again" if status == 429 else advice,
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
        remediation="check the connection, or give the path of a local copy",
    )
