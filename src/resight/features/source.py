"""The source code of a user's feature file: held as inert text, and run only if it is trusted.

`Source.module` is the only place where resight runs code that came with a model.
"""

import ast
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from types import ModuleType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from resight.runtime.arrays import Learned
from resight.runtime.errors import InputError
from resight.runtime.trust import is_trusted


class FeatureFileError(InputError):
    """A feature file has a mistake. The message names the file and, if there is one, the line."""


class Untrusted(InputError):
    """A model needs a feature file that this user has not agreed to run."""

    @classmethod
    def of(cls, file: str, sha256: str, model_option: str = "--model MODEL") -> Self:
        """The error for one file. `model_option` is how `resight trust` is told which model it is in."""
        return cls(
            f"The model needs the feature file {file}, which is Python code that you have not trusted, so it was not "
            f"run. Its SHA-256 is {sha256}.\nTo read it, and to see how to trust it: resight trust {model_option}"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Source(Learned):
    """A file's content, which a verifier file stores among its arrays. `sha256` is always computed from the content."""

    utf8: NDArray[np.uint8]

    @classmethod
    def of(cls, content: bytes) -> Self:
        """The source with these bytes."""
        return cls(np.frombuffer(content, np.uint8))

    @cached_property
    def text(self) -> str:
        """The code, as it is both shown and run. Whatever Python takes for the end of a line is a plain newline."""
        return self.utf8.tobytes().decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")

    @property
    def is_trusted(self) -> bool:
        """Whether this user has agreed to run it."""
        return is_trusted(self.sha256)

    def module(self, file: str) -> ModuleType:
        """The module that the code defines, which is run once per process. Raises `Untrusted` or `FeatureFileError`."""
        if not self.is_trusted:
            raise Untrusted.of(file, self.sha256)
        return _run(self, file)

    def mistake(self, file: str, name: str, problem: str) -> FeatureFileError:
        """The error for a problem with one of the file's top-level names, at the line that last defines it."""
        lines = [statement.lineno for statement in ast.parse(self.text).body if name in _names_defined(statement)]
        return FeatureFileError(f"{located(file, lines[-1] if lines else None)}: {problem}")

    def __repr__(self) -> str:
        return f"Source({self.sha256})"  # it keys the cache, so it is the same for a `TrustedSource`

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker may be on another machine, which has never seen the file. So the sender's trust goes with it."""
        return TrustedSource if self.is_trusted else Source, (self.utf8,)


class TrustedSource(Source):
    """A source that its holder has vouched for. Reading a verifier file never gives one."""

    @property
    def is_trusted(self) -> bool:
        """Always true."""
        return True


def located(file: str, line: int | None) -> str:
    """Such as `spots.py, line 12`."""
    return f"{file}, line {line}" if line else file


@contextmanager
def blaming(file: str, doing: str) -> Iterator[None]:
    """Turn what the file's code raises into a `FeatureFileError`, with its innermost line and what it was `doing`."""
    try:
        yield
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == file]
        line = lines[-1] if lines else None
        message = str(error).strip()
        if isinstance(error, SyntaxError) and error.filename == file:
            line = error.lineno
            message = error.msg
        raise FeatureFileError(f"{located(file, line)}: {type(error).__name__}: {message} (while {doing})") from error


@cache
def _run(source: Source, file: str) -> ModuleType:
    module = ModuleType(f"resight_feature_file_{source.sha256}")
    vars(module)["print"] = _print_to_stderr
    sys.modules[module.__name__] = module  # where a dataclass looks for its module
    with blaming(file, "loading the file"):
        exec(compile(source.text, file, "exec", dont_inherit=True), vars(module))
    return module


def _print_to_stderr(*values: object, **options: Any) -> None:
    """A feature file's `print`. Standard output is kept for a command's result."""
    print(*values, **{"file": sys.stderr, **options})


def _names_defined(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef):
        return {statement.name}
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}
