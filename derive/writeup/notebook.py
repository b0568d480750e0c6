"""A Jupyter notebook: the write-up, a section a cell, and then code that runs."""

import json
import re
from collections.abc import Sequence

_KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def notebook(markdown: str, code: Sequence[str]) -> str:
    prose = [{"cell_type": "markdown", "source": text.strip()} for text in re.split(r"\n\n(?=\*\*|## )", markdown)]
    runs: list[dict] = [{"cell_type": "code", "source": text, "execution_count": None, "outputs": []} for text in code]
    cells: list[dict] = [
        {**cell, "id": f"cell-{number}", "metadata": {}} for number, cell in enumerate([*prose, *runs], 1)
    ]
    content = {"cells": cells, "metadata": {"kernelspec": _KERNEL}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(content, ensure_ascii=False, indent=1) + "\n"
