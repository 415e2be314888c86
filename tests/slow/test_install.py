"""Installing into a clean environment outside the checkout, and what the result does there."""

import json
import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import httpx
import pytest
from helpers import ROOT, SMALL, command, free_port, server

pytestmark = pytest.mark.slow

#: Notes each name that any Python process looks up, and each address that it contacts.
WITNESS = """
import os, sys
def note(event, arguments):
    address = arguments[1] if event in ("socket.connect", "socket.sendto") else arguments
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        if isinstance(address, tuple):
            with open(os.environ["CONTACTS"], "a") as file:
                print(address[0], file=file)
sys.addaudithook(note)
"""


def run(*arguments, **options):
    return subprocess.run(list(map(str, arguments)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def source(kind, folder):
    copy = shutil.copytree(
        ROOT, folder / "source", ignore=shutil.ignore_patterns(".*", "demo", "mlruns", "__pycache__")
    )
    if kind == "wheel":
        run(*command("uv", "build", "-q", "--wheel", "-o", folder, copy))
        return next(folder.glob("*.whl"))
    for step in ("init -q", "add .", "-c user.name=test -c user.email=test@example.org commit -qm all"):
        run("git", *step.split(), cwd=copy)
    return f"git+{Path(copy).as_uri()}"


@pytest.mark.parametrize(("kind", "python"), [("git", "3.11"), ("wheel", "3.13")])
def test_a_clean_install_trains_verifies_serves_and_bundles_on_loopback_alone(kind, python, tmp_path, herd):
    hidden = ("MLFLOW", "BENTOML", "GX", "PYTHON", "PYTEST", "CI")  # the product must turn telemetry off by itself
    environment = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
    environment |= {"PYENV_VERSION": python, "BENTOML_HOME": str(tmp_path / "bentoml")}
    if subprocess.run(command("uv", "venv", "--no-python-downloads", "-p", python, "env"), env=environment).returncode:
        pytest.skip(f"Python {python} is not installed")
    run(*command("uv", "pip", "install", "-q", "-p", "env", source(kind, tmp_path)))
    shutil.rmtree("source")
    (next(tmp_path.glob("env/lib/*/site-packages")) / "sitecustomize.py").write_text(WITNESS)
    resight, options = tmp_path / "env/bin/resight", {"env": environment | {"CONTACTS": str(tmp_path / "contacts")}}

    assert "herd:1 is the champion" in run(resight, "train", herd.table, "--pairs", herd.pairs, *SMALL, **options)
    verdict = json.loads(run(resight, "verify", herd.a, herd.b, "--json", **options))
    assert verdict["p_positive"] > 0.5
    address = f"http://127.0.0.1:{(port := free_port())}"
    with server([resight, "serve", "--port", str(port), "--workers", "1"], f"{address}/readyz", **options):
        client = httpx.Client(base_url=address, trust_env=False, timeout=60)
        assert client.post("/verify", files={"a": herd.a.read_bytes(), "b": herd.b.read_bytes()}).json() == verdict
        assert client.get("/pages/try.js").status_code == 200
    assert "Built resight-herd:" in run(resight, "bundle", **options)
    assert {"127.0.0.1"} <= set(Path("contacts").read_text().split()) <= {"127.0.0.1", "::1", "localhost"}


@pytest.mark.parametrize("platform", ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"])
@pytest.mark.parametrize("python", ["3.11", "3.13"])
def test_wheels_resolve_for_windows_and_macs(platform, python):
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    # Hydra's parser is pure Python, and is published as source alone.
    flags = "--only-binary", ":all:", "--no-binary", "antlr4-python3-runtime", "--python-version", python
    resolved = run(
        *command("uv", "pip", "compile", "-q", "-", "--python-platform", platform, *flags),
        input="\n".join(needs),
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "15.0"},
    )
    assert "numba==" in resolved
