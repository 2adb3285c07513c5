"""NumPy's .npy and .npz files."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError

import numpy as np

from opwire._base.errors import FileError
from opwire._base.files import unreadable
from opwire._tensors.spec import Array


def load_array(path: Path) -> Array:
    try:
        with path.open("rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except OSError as error:
        raise unreadable(path, error) from None
    except (ValueError, MemoryError, SyntaxError, TokenError) as error:
        raise FileError(
            f"{path}: not a .npy file of numbers: {error}",
            remediation="write it with numpy.save",
        ) from None


def save_array(path: Path, array: Array) -> None:
    # Given a real file, NumPy would use `tofile`, which can miss a full disk.
    np.lib.format.write_array(data := io.BytesIO(), array, allow_pickle=False)
    path.write_bytes(data.getbuffer())


def save_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    """Write an .npz file. `numpy.savez` cannot take an array named "file"."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
