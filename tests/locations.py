"""Where the tests find their data. Only external tests may use SHARED and PEERS."""

import os
from pathlib import Path

_TESTS = Path(__file__).resolve().parent
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")

DATA = _TESTS / "data"
SHARED = Path(os.environ.get("OPWIRE_SHARED") or _TESTS.parent.parent / "shared")
PEERS = Path(os.environ.get("OPWIRE_PEERS") or _CACHE / "opwire-peers")
