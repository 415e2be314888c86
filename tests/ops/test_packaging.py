"""What travels with a model is what its code imports."""

import ast
import sys
from importlib.metadata import packages_distributions

import grimp
import pytest
from packaging.utils import canonicalize_name

import resight
from resight.ops.packaging import SERVING_LIBRARIES, pinned_requirements, stage_package
from resight.runtime.files import PACKAGE

#: Imported only on use, by what a stored model never does: reading a workbook, joining a cluster, a deep backbone.
#: A detector's libraries are pinned only for a Bento that has one.
ON_REQUEST = {"openpyxl", "distributed", "torch", "transformers", "safetensors", "huggingface_hub"}


@pytest.fixture(scope="module")
def imports():
    return grimp.build_graph("resight", include_external_packages=True, cache_dir=None)


@pytest.fixture(scope="module")
def distributions():
    return packages_distributions()


@pytest.mark.parametrize(("entry", "extra"), [("resight.batch", ()), ("resight.web.service", SERVING_LIBRARIES)])
def test_every_import_is_staged_or_pinned(entry, extra, imports, distributions, cascading, tmp_path):
    imported = imports.find_upstream_modules(entry)
    our_modules = {name for name in imported if name.split(".")[0] == "resight"}
    libraries = imported - our_modules - sys.stdlib_module_names - ON_REQUEST
    assert "numba" in libraries

    pinned = {pin.split("==")[0] for pin in pinned_requirements(cascading, *extra)}
    for library in libraries:
        providers = {canonicalize_name(name) for name in distributions[library]}
        assert providers & pinned, f"{library} is not pinned"

    stage_package(tmp_path)
    for module in our_modules:
        path = tmp_path.joinpath(*module.split("."))
        assert path.is_dir() or path.with_suffix(".py").is_file(), f"{module} is not staged"


def test_only_the_stored_script_imports_the_root_of_the_package(imports):
    assert imports.find_modules_that_directly_import("resight") == {"resight.ops.pyfunc"}


def test_the_stored_script_imports_nothing_that_may_be_renamed():
    script = ast.parse((PACKAGE / "ops/pyfunc.py").read_text())
    imported = set()
    for node in ast.walk(script):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("resight"):
            imported |= {f"{node.module}.{alias.name}" for alias in node.names}
    assert imported - {f"resight.{name}" for name in resight.__all__} == {"resight.batch.score_rows"}
