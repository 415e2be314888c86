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
ON_REQUEST = {"openpyxl", "distributed", "torch", "transformers"}


@pytest.fixture(scope="module")
def imports():
    return grimp.build_graph("resight", include_external_packages=True, cache_dir=None)


@pytest.fixture(scope="module")
def distributions():
    return packages_distributions()


@pytest.mark.parametrize(("entry", "more"), [("resight.batch", ()), ("resight.web.service", SERVING_LIBRARIES)])
def test_every_import_is_staged_or_pinned(entry, more, imports, distributions, cascading, tmp_path):
    imported = imports.find_upstream_modules(entry)
    ours = {name for name in imported if name.split(".")[0] == "resight"}
    pinned = {pin.split("==")[0] for pin in pinned_requirements(cascading, *more)}
    libraries = imported - ours - sys.stdlib_module_names - ON_REQUEST
    assert "numba" in libraries
    assert {name for name in libraries if not pinned & set(map(canonicalize_name, distributions[name]))} == set()

    stage_package(tmp_path)
    paths = [tmp_path.joinpath(*name.split(".")) for name in ours]
    assert [path for path in paths if not (path.is_dir() or path.with_suffix(".py").is_file())] == []


def test_the_stored_script_imports_nothing_that_may_be_renamed():
    script = ast.parse((PACKAGE / "ops/pyfunc.py").read_text())
    imported = {
        f"{node.module}.{alias.name}"
        for node in ast.walk(script)
        if isinstance(node, ast.ImportFrom) and node.module.startswith("resight")
        for alias in node.names
    }
    assert imported - {f"resight.{name}" for name in resight.__all__} == {"resight.batch.score_rows"}
