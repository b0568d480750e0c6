"""PDF through Typst, with no TeX installed."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from derive.errors import DeriveError
from derive.extras import import_extra


def compile_pdf(source: str, images: Mapping[str, bytes]) -> bytes:
    """The source can read only its own folder. Under PDF/A a letter that no font has is an error, not an empty box."""
    typst = import_extra("typst", "pdf")
    with TemporaryDirectory() as folder:
        for name, content in {**images, "main.typ": source.encode()}.items():
            Path(folder, name).write_bytes(content)
        try:
            return typst.compile(Path(folder, "main.typ"), root=folder, pdf_standards="a-2b", timestamp=0)
        except typst.TypstError as error:
            advice = "; install a font that has it, such as Nanum or Noto Sans CJK" * ("displayed" in str(error))
            raise DeriveError(f"cannot typeset the PDF: {error}{advice}") from error
