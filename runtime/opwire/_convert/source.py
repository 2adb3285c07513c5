"""Find a model's files, in a folder or on the Hugging Face hub."""

import os
import re
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from opwire._base.errors import FileError, HubUnreachable
from opwire._base.extras import extra
from opwire._base.files import as_path
from opwire._convert.reading import TRY_OTHER_CONVERTER
from opwire._formats.hub import NoSuchFile, talking_to_hub

# Everything but the weights, so that a model can be refused before they are fetched.
_DESCRIPTION = [
    "added_tokens.json",
    "additional_chat_templates/*.jinja",
    "chat_template.jinja",
    "chat_template.json",
    "config.json",
    "generation_config.json",
    "model.safetensors.index.json",
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
]
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_PATIENCE_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Source:
    """A folder with a model's config and tokenizer. Weights may be fetched later."""

    name: str
    folder: Path
    repo: str | None = None

    @property
    def files(self) -> list[Path]:
        """The files that a conversion may read."""
        patterns = *_DESCRIPTION, "*.safetensors"
        return [path for pattern in patterns for path in self.folder.glob(pattern)]


def open_source(source: str | os.PathLike[str]) -> Source:
    """A folder if there is one by this name, or else a model on the hub."""
    path = as_path(source)
    if path.is_dir():
        name = os.fsencode(path.resolve().name).decode(errors="replace")  # any locale
        return Source(name, path)
    if path.exists():
        raise FileError(f"{source}: is a file", remediation="name the model's folder")
    if not (isinstance(source, str) and _HUB_NAME.fullmatch(source)):
        raise FileError(
            f"{source}: no such folder",
            remediation="give a folder, or a hub name such as OWNER/MODEL",
        )

    with extra("models", "downloading a model"):
        from huggingface_hub import hf_hub_download, model_info, try_to_load_from_cache

    try:
        with talking_to_hub(source, progress=False):
            # This comes first, since a download waits far longer for a silent hub.
            files = model_info(source, timeout=_PATIENCE_SECONDS).siblings or []
            folder = Path(hf_hub_download(source, "config.json")).parent
            for name in (file.rfilename for file in files):
                if any(fnmatch(name, pattern) for pattern in _DESCRIPTION):
                    hf_hub_download(source, name, revision=folder.name)
    except NoSuchFile as error:
        raise FileError(
            f"{source}: the hub has no config.json for this model",
            remediation="name a model in the transformers layout",
        ) from error
    except HubUnreachable:
        cached = try_to_load_from_cache(source, "config.json")
        if not isinstance(cached, str):
            raise
        return Source(path.name, Path(cached).parent, source)
    return Source(path.name, folder, source)


def fetch(source: Source, name: str, progress: bool) -> Path:
    """The path of one of the model's files, downloaded if need be."""
    path = source.folder / name
    if source.repo is None or path.exists():
        return path

    from huggingface_hub import hf_hub_download

    try:
        with talking_to_hub(source.repo, progress):
            commit = source.folder.name  # the hub's cache names a snapshot so
            return Path(hf_hub_download(source.repo, name, revision=commit))
    except NoSuchFile as error:
        raise FileError(
            f"{source.repo}: the hub has no safetensors weights for this model",
            remediation=TRY_OTHER_CONVERTER,
        ) from error
