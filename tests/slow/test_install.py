"""Installing into a clean environment outside the checkout, and what the result does there."""

import json
import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import httpx
import pytest
from helpers import ROOT, SMALL, command, free_port, server, without_id

pytestmark = pytest.mark.slow

#: As `sitecustomize`, this makes every Python process write each host that it looks up or contacts to $CONTACTS.
RECORD_CONTACTS = """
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
    """Run a command that must succeed, and return what it printed."""
    return subprocess.run(list(map(str, arguments)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def installable(kind, folder):
    """Copy the project to `folder / "source"`, and return what to install: a wheel of it, or its git URL."""
    ignore = shutil.ignore_patterns(".*", "demo", "mlruns", "__pycache__")
    copy = shutil.copytree(ROOT, folder / "source", ignore=ignore)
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
    venv = subprocess.run(command("uv", "venv", "--no-python-downloads", "-p", python, "env"), env=environment)
    if venv.returncode != 0:
        pytest.skip(f"Python {python} is not installed")
    run(*command("uv", "pip", "install", "-q", "-p", "env", installable(kind, tmp_path)))
    shutil.rmtree("source")
    site_packages = next(tmp_path.glob("env/lib/*/site-packages"))
    (site_packages / "sitecustomize.py").write_text(RECORD_CONTACTS)
    resight = tmp_path / "env/bin/resight"
    options = {"env": environment | {"CONTACTS": str(tmp_path / "contacts")}}

    assert "herd:1 is the champion" in run(resight, "train", herd.table, "--pairs", herd.pairs, *SMALL, **options)
    verdict = json.loads(run(resight, "verify", herd.a, herd.b, "--json", **options))
    assert verdict["p_positive"] > 0.5
    port = free_port()
    address = f"http://127.0.0.1:{port}"
    with server([resight, "serve", "--port", str(port), "--workers", "1"], f"{address}/readyz", **options):
        client = httpx.Client(base_url=address, trust_env=False, timeout=60)
        served = client.post("/verify", files={"a": herd.a.read_bytes(), "b": herd.b.read_bytes()}).json()
        assert without_id(served) == verdict
        assert client.get("/pages/try.js").status_code == 200
    assert "Built resight-herd:" in run(resight, "bundle", **options)

    contacts = set(Path("contacts").read_text().split())
    assert "127.0.0.1" in contacts  # so the recording works
    assert contacts <= {"127.0.0.1", "::1", "localhost"}


@pytest.mark.parametrize("platform", ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"])
@pytest.mark.parametrize("python", ["3.11", "3.13"])
def test_wheels_resolve_for_windows_and_macs(platform, python):
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    # Hydra's parser is pure Python, and is published as source alone.
    flags = "--only-binary", ":all:", "--no-binary", "antlr4-python3-runtime", "--python-version", python
    resolved = run(
        *command("uv", "pip", "compile", "-q", "-", "--python-platform", platform, *flags),
        input="\n".join(dependencies),
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "15.0"},
    )
    assert "numba==" in resolved
