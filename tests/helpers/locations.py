"""Where the tests find their data. Only external tests may use SHARED and PEERS."""

import os
from pathlib import Path

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests/data"
SHARED = Path(os.environ.get("OPWIRE_SHARED") or ROOT.parent / "shared")
PEERS = Path(os.environ.get("OPWIRE_PEERS") or _CACHE / "opwire-peers")
