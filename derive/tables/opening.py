"""A path or standard input as bytes, and bytes as text."""

import io
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryFile
from typing import BinaryIO

from charset_normalizer import from_bytes

from derive.errors import DataError

_SAMPLE_BYTES = 2**20
# What spreadsheets and editors save in, with the lower rank preferred. Among all the encodings that exist, a short
# table is often misjudged; and text in another encoding is almost never valid UTF-8.
_ENCODINGS = {"utf_8": 0, "utf_16": 0, "cp949": 1, "cp1252": 1, "cp932": 1, "gb18030": 2, "utf_16_le": 3}


@contextmanager
def opened(path: str) -> Iterator[BinaryIO]:
    """A file that can be rewound. "-" is standard input. Whatever goes wrong while it is read names the file."""
    name = "standard input" if path == "-" else path
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            if not file.seekable() or file.tell():
                pipe, file = file, stack.enter_context(TemporaryFile())
                shutil.copyfileobj(pipe, file)
                file.seek(0)
            yield file
    except OSError as error:
        raise DataError(f"cannot read {name}: {error.strerror or error}") from None
    except DataError as error:
        raise DataError(f"{name}: {error}") from None
    except UnicodeError:
        raise DataError(f"{name}: the text changes its encoding part of the way through; save it as UTF-8") from None


class _Borrowing(io.TextIOWrapper):
    def close(self) -> None:
        """The file stays open for its owner, who still asks how far it has been read."""


def decoded(file: BinaryIO) -> io.TextIOWrapper:
    """Text whose lines all end in \\n."""
    sample = file.read(_SAMPLE_BYTES)
    file.seek(0)
    if len(sample) == _SAMPLE_BYTES:
        sample = sample[: sample.rfind(b"\n")]  # not through the middle of a character
    matches = from_bytes(sample, cp_isolation=list(_ENCODINGS), threshold=0.9, enable_fallback=False)
    match = min(matches, key=lambda each: _ENCODINGS[each.encoding], default=None)
    if match is None:
        raise DataError("this is not text in an encoding that can be recognised; save it as UTF-8")
    return _Borrowing(file, "utf_8_sig" if match.encoding == "utf_8" else match.encoding)


def read_text(path: str) -> str:
    with opened(path) as file:
        return decoded(io.BytesIO(file.read(2**24))).read()
