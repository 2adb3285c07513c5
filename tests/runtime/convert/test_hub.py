"""Downloads and their failures, against a small hub on the loopback interface.

The hub's client reads its settings on import, so each case runs in a new process.
"""

import hashlib
import json
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from helpers.hf_models import edit_json, write_model
from helpers.model_samples import LLAMA, rewrite

COMMIT = "c" * 40
PROGRAM = """
import sys
from pathlib import Path
from opwire import convert
from opwire._base.errors import OpwireError

for source in sys.argv[1:]:
    try:
        convert(source, Path("out.gguf"), "f16", progress=False)
        print("converted")
    except OpwireError as error:
        print(f"{type(error).__name__}: {error}")
"""


class Hub(BaseHTTPRequestHandler):
    """Serves each folder under `server.root` as the model `test/FOLDER`."""

    def do_GET(self):
        path = self.path.partition("?")[0].removeprefix("/api/models")
        _, _, name, *rest = path.split("/")
        folder = self.server.root / name
        if name == "barred":
            return self.reply(403)
        if not folder.exists():
            return self.reply(404, error="RepoNotFound")
        match rest:
            case ["resolve", *_] if name == "gated":
                return self.reply(403, error="GatedRepo")
            case ["resolve", _, file] if not (folder / file).exists():
                return self.reply(404, error="EntryNotFound")
            case ["resolve", _, file]:
                self.server.requested.add(f"{name}/{file}")
                return self.reply(200, (folder / file).read_bytes())
            case _:
                files = [{"rfilename": file.name} for file in folder.iterdir()]
                listing = {"id": f"test/{name}", "sha": COMMIT, "siblings": files}
        return self.reply(200, json.dumps(listing).encode())

    do_HEAD = do_GET

    def reply(self, status, body=b"", error=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        if error:
            self.send_header("X-Error-Code", error)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.root, server.requested = tmp_path / "hub", set()
        server.root.mkdir()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def python(folder, port, *arguments, **settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("HF_")}
    settings |= {
        "HF_ENDPOINT": f"http://127.0.0.1:{port}",
        "HF_HOME": str(folder / "cache"),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "no_proxy": "127.0.0.1",
    }
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, cwd=folder, env=inherited | settings, capture_output=True, text=True
    )


def run(folder, port, *sources, **settings):
    result = python(folder, port, "-c", PROGRAM, *sources, **settings)
    assert result.stderr == ""
    return result.stdout.splitlines()


def test_downloads_failures_and_the_cache(hub, tmp_path):
    for name in "good", "other", "gated", "pickled", "bare":
        write_model(hub.root / name, "llama-gqa-f32")
    (hub.root / "good/consolidated.safetensors").write_text("not needed")
    edit_json(hub.root / "other/config.json", architectures=["BertModel"])
    (hub.root / "pickled/model.safetensors").unlink()
    (hub.root / "bare/config.json").unlink()

    names = ["good", "other", "gated", "pickled", "bare", "absent", "barred"]
    good, other, *failures = run(
        tmp_path, hub.server_port, *(f"test/{n}" for n in names)
    )
    assert good == "converted"
    assert "cannot convert a BertModel model" in other
    assert [line.partition(";")[0] for line in failures] == [
        "FileError: test/gated: the model is gated",
        "FileError: test/pickled: the hub has no safetensors weights for this model",
        "FileError: test/bare: the hub has no config.json for this model",
        "FileError: test/absent: no such path, and no such model on the hub",
        "FileError: test/barred: the hub refuses the request "
        "(HTTP 403: 'no reason given')",
    ]
    weights = {name for name in hub.requested if name.endswith(".safetensors")}
    assert weights == {"good/model.safetensors"}

    offline = run(
        tmp_path, hub.server_port, "test/good", "test/new", HF_HUB_OFFLINE="1"
    )
    assert offline == [
        "converted",
        "HubUnreachable: test/new: cannot reach the model hub (HF_HUB_OFFLINE is set); "
        "check the connection, or give the path of a local copy",
    ]


def test_a_hub_that_does_not_answer(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        (message,) = run(tmp_path, closed.getsockname()[1], "test/good")
    assert message.startswith("HubUnreachable: test/good: cannot reach the model hub (")
    assert not (tmp_path / "out.gguf").exists()


LOAD = """
import sys, opwire

for name in sys.argv[1:]:
    try:
        print(opwire.load_model(name).logits([1]).shape)
    except opwire.OpwireError as error:
        print(str(error).partition(";")[0])
"""


def test_a_model_file_on_the_hub(hub, tmp_path):
    (hub.root / "tiny").mkdir()
    rewrite(LLAMA, hub.root / "tiny/m.gguf", split_max_tensors=11)
    shard = "m-00002-of-00002.gguf"
    names = f"test/tiny/{shard}", f"hf://test/tiny:{shard}", "test/tiny/x.gguf"
    result = python(tmp_path, hub.server_port, "-c", LOAD, *names, "hub/tiny/x.gguf")
    assert result.stdout.splitlines() == [
        "(1, 512)",
        "(1, 512)",
        "test/tiny/x.gguf: the model on the hub has no such file",
        "hub/tiny/x.gguf: cannot read: No such file or directory",
    ]
