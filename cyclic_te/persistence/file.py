"""The file around the entries: its header, its checksum, and what is said when it cannot be read."""

import hashlib
import json
import os
import zlib
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from .. import limits
from ..atomic import replacing
from ..base import Estimator
from .objects import Entry, UnknownPart, from_entries, require_storable_size, to_entries

FORMAT_VERSION = 1
_FORMAT = "cyclic_te model"
_HEAD_BYTES = 4096
_WHAT_DAMAGE_RAISES = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError, zlib.error)


class ModelFileError(ValueError):
    """The file is damaged, is not a model file, or comes from a newer version of the library."""


def save(estimator: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to `path`. If that fails, an existing file stays as it was."""
    if not isinstance(estimator, Estimator):
        raise TypeError(f"save takes one of cyclic_te's four models, not a {type(estimator).__name__}. Use pickle.")
    estimator._fitted()
    entries = to_entries(estimator)
    require_storable_size(entries)
    lines = [canonical(entry) for entry in entries]
    _require_size(sum(map(len, lines)) + 2 * len(lines) + _HEAD_BYTES)
    header = {"format": _FORMAT, "version": FORMAT_VERSION, "library": version("cyclic_te"), "sha256": checksum(lines)}
    with replacing(path) as draft, draft.open("wb") as file:
        file.write(json.dumps(header).encode()[:-1] + b', "entries": [')
        for position, line in enumerate(lines):
            file.writelines([b",\n" if position else b"\n", line])
        file.write(b"\n]}\n")


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator that `save` wrote to `path`. Nothing in the file is executed."""
    name = repr(os.fspath(path))
    document = _read(Path(path), name)
    written_in = document.get("version")
    if type(written_in) is not int or written_in < 1:
        raise _damaged(name, f"its format version is {written_in!r}")
    if written_in > FORMAT_VERSION:
        raise ModelFileError(
            f"{name} has format version {written_in}, which is newer than version {FORMAT_VERSION} that this "
            "cyclic_te reads. Upgrade cyclic_te."
        )
    try:
        if checksum(map(canonical, document["entries"])) != document["sha256"]:
            raise ValueError("its contents do not match its checksum")
        return from_entries(document["entries"])
    except UnknownPart as error:
        raise ModelFileError(
            f"{name} holds {error}, which this cyclic_te does not know. The file may come from a newer one (it says "
            f"{document.get('library')!r}). Upgrade cyclic_te."
        ) from None
    except _WHAT_DAMAGE_RAISES as error:
        raise _damaged(name, f"{error} is missing" if isinstance(error, KeyError) else str(error)) from error


def canonical(entry: Entry) -> bytes:
    """The one spelling of an entry, so that indenting the file or changing its line ends does no harm."""
    return json.dumps(entry, sort_keys=True, separators=(",", ":"), allow_nan=False).encode()


def checksum(lines: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for line in lines:
        digest.update(line)
    return digest.hexdigest()


def _require_size(size: int) -> None:
    limits.require_at_most(size, limits.MAX_FILE_BYTES, "The model file's size in bytes", "Use fewer cells or trees.")


def _read(path: Path, name: str) -> dict[str, Any]:
    foreign = f"{name} is not a cyclic_te model file"
    remedy = "Give a file that a model's save method wrote."
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        if not head.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{"):
            cause = "is empty" if not head else "looks like a pickle" if head[0] == 0x80 else "is not a JSON object"
            raise ModelFileError(f"{foreign}: it {cause}. {remedy}")
        _require_size(os.fstat(file.fileno()).st_size)
        try:
            document = json.loads(head + file.read())
        except (ValueError, RecursionError) as error:
            if _FORMAT.encode() in head:
                raise _damaged(name, f"it is truncated, or is not valid JSON ({error})") from None
            raise ModelFileError(f"{foreign}, or is truncated: it is not valid JSON. {remedy}") from None
    if document.get("format") != _FORMAT:
        raise ModelFileError(f"{foreign}: it is JSON of another kind. {remedy}")
    return document


def _damaged(name: str, cause: str) -> ModelFileError:
    return ModelFileError(f"The model file {name} is damaged: {cause}. Copy it again, or save the model again.")
