"""The `derive` command: arguments, printing and exit status."""

import gc
import io
import sys

REFUSED, INTERRUPTED = 2, 130


def main() -> None:
    # A derivation is full of Σ and Greek, which a pipe on Windows or a bare C locale would fail to encode.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    # Modules and SymPy's caches live until the process ends, so searching them for garbage only costs time.
    gc.disable()
    try:
        from derive.cli.commands import commands

        gc.freeze()
        gc.set_threshold(100_000)
        gc.enable()
        commands(prog_name="derive", windows_expand_args=False)
    except KeyboardInterrupt:
        interrupted()
    except Exception as error:  # Python's own status for this is 1, which would read as "wrong formula"
        print(f"derive: internal error, not a fault of your input: {error!r}", file=sys.stderr)
        sys.exit(REFUSED)
    finally:
        gc.freeze()


def interrupted() -> None:
    print("\nderive: interrupted", file=sys.stderr)
    sys.exit(INTERRUPTED)
