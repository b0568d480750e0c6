"""What the page can ask for. Each task is a call or two on a `Derivation`.

Pyodide has no NumPy here, so the tasks that fit import it only when they run.
"""

from base64 import b64encode
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from derive import DeriveError, printer, solve
from derive.language import read_model
from derive.model import Model
from derive.phrases import Spelt, Voice
from derive.web.marking import marked
from derive.web.markup import html
from derive.web.refusals import model_refusal
from derive.web.request import Request

_solved = lru_cache(maxsize=16)(solve)  # the tabs ask about one model many times


def read(request: Request) -> dict[str, Any]:
    """How the model was understood. Nothing is solved, so this is quick however hard the model is."""
    try:
        model = read_model(request.model)
    except DeriveError as error:
        return model_refusal(error, request.model)
    show = Voice(request.lang, "html").show
    columns = [column for sample in model.samples for column in sample.columns]
    return {
        "html": html("reading", request.lang, model=model, columns=columns, show=show),
        "estimates": _estimates(model),
        "constants": [{"name": constant.name, "html": show(constant)} for constant in model.constants],
        "columns": [{"name": column.name, "html": show(column)} for column in columns],
    }


def _estimates(model: Model) -> dict[str, str]:
    """What a formula may be an estimate of, as typed and as shown: each parameter, and σ² if the model has that."""
    printed, estimates = printer.text(tuple(model.observations)), {}
    for parameter in model.parameters:
        shown = estimates[parameter.name] = printer.text(parameter)
        if f"{shown}²" in printed:
            estimates[f"{parameter.name}^2"] = f"{shown}²"
    return estimates


def derive(request: Request) -> dict[str, Any]:
    derivation = _solved(request.model)
    write_up = Spelt(derivation.render("html", request.lang, fragment=True, **_options(request)))
    return {"html": html("write-up", request.lang, write_up=write_up)}


def export(request: Request) -> dict[str, Any]:
    return {"text": _solved(request.model).render(request.form, request.lang, **_options(request))}


def _options(request: Request) -> dict[str, Any]:
    return {"detail": request.detail, "sections": request.sections}


def check(request: Request) -> dict[str, Any]:
    return {"html": marked(_solved(request.model), request)}


def fit(request: Request) -> dict[str, Any]:
    from derive.web.fitting import estimates

    return {"html": estimates(_solved(request.model), request)}


def pdf(request: Request) -> dict[str, Any]:
    from derive.web.fitting import fitted_table

    derivation = _solved(request.model)
    data = fitted_table(derivation, request).data if request.table else None
    with TemporaryDirectory() as folder:
        path = Path(folder, "derivation.pdf")
        derivation.save(path, request.lang, data=data, **_options(request))
        return _download(path.name, path.read_bytes())


def code(request: Request) -> dict[str, Any]:
    return _download("estimator.py", _solved(request.model).source("python").encode())


def _download(name: str, content: bytes) -> dict[str, Any]:
    return {"name": name, "content": b64encode(content).decode()}
