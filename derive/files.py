"""Writing a file so that it is replaced only by a complete one."""

import shutil
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from derive.errors import DeriveError


def write_whole(path: str | PathLike[str], content: str | bytes) -> None:
    """The content is written beside the file and then renamed over it. A link is followed, and permissions are kept."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise DeriveError(f"cannot write {path}: it is not a regular file")
    try:
        with TemporaryDirectory(dir=target.parent, prefix=".derive-") as folder:
            draft = Path(folder, target.name)
            draft.write_bytes(content.encode() if isinstance(content, str) else content)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise DeriveError(f"cannot write {path}: {error.strerror}") from error
