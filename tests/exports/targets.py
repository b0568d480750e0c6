"""Runs exports: all of a list's jobs in one R process, one C library, or one session of a database.

Each runner gives, for every job, its estimates by name or None for a refusal.
"""

import csv
import ctypes
import io
import math
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from glob import glob
from keyword import iskeyword
from pathlib import Path

import numpy as np
import pytest

from derive.codegen.lower.inputs import has_own_value
from derive.expressions.lags import lag_of
from tests.reference import solved

STRICT_C = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-O1", "-fPIC"]


@dataclass(eq=False)
class Job:
    model: str
    data: dict

    @property
    def derivation(self):
        return solved(self.model)

    @property
    def problem(self):
        return self.derivation.solution.problem

    @property
    def columns(self):
        return [column for sample in self.problem.model.samples for column in sample.columns if not lag_of(column)]

    @property
    def inputs(self):
        return [*self.columns, *self.problem.model.constants]

    def array(self, name):
        """As C and Numba take it: a matrix has two axes, and labels are codes."""
        values = np.asarray(self.data[name.name])
        if name in self.problem.model.label_counts:
            codes = np.searchsorted(self.labels(name), values)
            return codes.astype(float if has_own_value(name, self.problem.model) else np.uintp)
        return (
            values
            if values.dtype.kind == "U"
            else np.array(values, float, ndmin=(name in self.columns) * (1 + name.is_Matrix))
        )

    def labels(self, name):
        """Those of a column, and of the others that share them."""
        counts = self.problem.model.label_counts
        return np.unique(
            [label for each in self.columns if counts.get(each) == counts[name] for label in self.data[each.name]]
        )

    def without_weights(self):
        """The same data with each row repeated, or None if that cannot be."""
        data = dict(self.data)
        counts = np.asarray(data.pop("weights", 1))
        if np.any(counts % 1) or counts.min() < 0 or counts.sum() > 10**5:
            return None
        repeated = {
            each.name: np.repeat(data[each.name], counts.astype(int), 0).tolist()
            for each in self.columns
            if counts.ndim
        }
        return Job(self.model, data | repeated)


@cache
def source(model, language, **options):
    return solved(model).source(language, **options)


def required(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def attempt(function, *arguments, **keywords):
    try:
        return function(*arguments, **keywords)
    except ValueError:
        return None


@cache
def python_module(model, **options):
    namespace = {"__name__": "estimator"}
    exec(source(model, "python", **options), namespace)
    return namespace


def in_python(jobs):
    spelt = ({name + "_" * iskeyword(name): value for name, value in job.data.items()} for job in jobs)
    return [attempt(python_module(job.model)["estimate"], **data) for job, data in zip(jobs, spelt, strict=True)]


def in_numba(jobs):
    pytest.importorskip("numba")
    results = (attempt(job.derivation.compile(), *(job.array(name)[()] for name in job.inputs)) for job in jobs)
    return [
        found and dict(zip(job.derivation.estimates, found, strict=True))
        for job, found in zip(jobs, results, strict=True)
    ]


def r_literal(value):
    if np.ndim(value) == 2:
        return f"matrix({r_literal(np.ravel(value).tolist())}, {len(value)}, byrow = TRUE)"
    if np.ndim(value) == 1:
        return f"c({', '.join(map(r_literal, value))})" if len(value) else "numeric(0)"
    if isinstance(value, str):
        return f"intToUtf8(c({', '.join(str(ord(letter)) for letter in value)}))"
    return float(value).hex() if math.isfinite(value) else str(value).replace("nan", "NaN").replace("inf", "Inf")


def in_r(jobs):
    lines = ["by_rows <- function(v) c(aperm(as.array(v)))"]
    lines += ["show <- function(fit) cat(sprintf('%.17g', unlist(lapply(fit, by_rows))), '\\n')"]
    for job in jobs:
        arguments = [r_literal(job.data[name.name]) for name in job.inputs]
        arguments += [f"weights = {r_literal(job.data['weights'])}"] if "weights" in job.data else []
        call = f"tryCatch(show(estimate({', '.join(arguments)})), error = function(e) cat('refused\\n'))"
        lines += ["local({", source(job.model, "r"), call, "})"]
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "all.R")).write_text("\n".join(lines), "utf-8")
        printed = subprocess.run([required("Rscript"), "--vanilla", script], capture_output=True, text=True)
    assert printed.returncode == 0, printed.stderr
    outputs = zip(jobs, printed.stdout.splitlines(), strict=True)
    return [None if line == "refused" else unpacked(job, np.array(line.split(), float)) for job, line in outputs]


def sizes_of(job):
    """By their symbols, in the order that C takes them."""
    model = job.problem.model
    sizes = {sample.size: len(job.array(sample.columns[0])) for sample in model.samples}
    for name in job.inputs:
        if name.is_Matrix and job.array(name).ndim:
            sizes.setdefault(name.rows, job.array(name).shape[-1])
        if name in model.label_counts:
            sizes.setdefault(
                model.label_counts[name] if model.label_counts[name].is_Symbol else name, len(job.labels(name))
            )
    return {size: value for size, value in sizes.items() if size.is_Symbol}


def shape_of(job, name):
    return tuple(int(length.subs(sizes_of(job))) for length in job.problem.block(name).axes)


def unpacked(job, flat):
    """Estimates that follow one another, each row by row."""
    found, parameters = {}, {name.name: name for name in job.problem.parameters}
    for name in job.derivation.estimates:
        shape = shape_of(job, parameters[name])
        found[name], flat = flat[: math.prod(shape)].reshape(shape), flat[math.prod(shape) :]
    return found


def in_c(jobs):
    with tempfile.TemporaryDirectory() as folder:
        models = {model: f"estimate_{number}" for number, model in enumerate(dict.fromkeys(job.model for job in jobs))}
        for model, name in models.items():
            text = f"#define estimate {name}\n" + source(model, "c")
            Path(folder, f"{name}.c").write_text(text, "utf-8")
        files = [f"{name}.c" for name in models.values()]
        built = subprocess.run(
            [required("cc"), *STRICT_C, "-shared", *files, "-o", "all.so", "-lm"],
            cwd=folder,
            capture_output=True,
            text=True,
        )
        assert built.returncode == 0, built.stderr
        library = ctypes.CDLL(str(Path(folder, "all.so")))
    return [called(getattr(library, models[job.model]), job) for job in jobs]


def called(function, job):
    arguments, out = [*map(ctypes.c_size_t, sizes_of(job).values())], np.full(10_000, np.nan)
    arrays = [job.array(name) for name in job.inputs]
    for name, values in zip(job.inputs, arrays, strict=True):
        if values.dtype.kind == "U":
            arguments.append((ctypes.c_char_p * len(values))(*(text.encode() for text in values)))
        elif name in job.columns or name.is_Matrix:
            whole = values if name in job.columns else np.broadcast_to(values, shape_of(job, name))
            arguments.append(np.ascontiguousarray(whole).ctypes)
        else:
            arguments.append(ctypes.c_double(values))
    return None if function(*arguments, out.ctypes) else unpacked(job, out)


def sql_literal(value):
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None or value != value else f"CAST('{float(value)!r}' AS DOUBLE PRECISION)"


def sql_script(job, by=None):
    """The statements that make the tables, and last the query."""
    tables = {
        "data": [*(each.name for each in job.columns), *([by] if by else [])],
        "constants": [each.name for each in job.problem.model.constants],
    }
    script = [f"DROP TABLE IF EXISTS {table}" for table in tables]
    for table, names in tables.items():
        columns = {
            '"' + name.replace('"', '""') + '"': np.atleast_1d(np.array(job.data[name], object)) for name in names
        }
        types = (
            f"{name} {'TEXT' if str in map(type, values) else 'DOUBLE PRECISION'}" for name, values in columns.items()
        )
        script += [f"CREATE TABLE {table} ({', '.join(types)})"] if names else []
        rows = [f"({', '.join(map(sql_literal, row))})" for row in zip(*columns.values(), strict=True)]
        script += [f"INSERT INTO {table} VALUES {', '.join(rows)}"] if rows else []
    return [*script, source(job.model, "sql", by=by)]


def embedded(connection, scripts):
    def rows(script):
        for statement in script[:-1]:
            connection.execute(statement)
        return connection.execute(script[-1]).fetchall()

    return [*map(rows, scripts)]


def in_sqlite(scripts):
    connection = sqlite3.connect(":memory:")
    if ("ENABLE_MATH_FUNCTIONS",) not in connection.execute("PRAGMA compile_options").fetchall():
        pytest.skip("this SQLite lacks the mathematical functions")
    return embedded(connection, scripts)


def in_duckdb(scripts):
    return embedded(pytest.importorskip("duckdb").connect(config={"threads": 1}), scripts)


@contextmanager
def postgresql():
    """The command of a client of a new server, which has only a socket in a folder of its own."""
    control = Path(next(iter(glob("/usr/lib/postgresql/*/bin/pg_ctl")), None) or required("pg_ctl"))
    user = {"user": "postgres"} if os.geteuid() == 0 else {}  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, "postgres")

        def run(*words):
            subprocess.run([control, "-s", "-D", f"{folder}/data", *words], cwd=folder, check=True, **user)

        run("init", "-o", "--username=test --no-sync --encoding=UTF8 --locale=C --auth=trust")
        run(
            "start",
            "-l",
            f"{folder}/log",
            "-o",
            f"-c listen_addresses= -c unix_socket_directories={folder} -c fsync=off",
        )
        try:
            yield [control.with_name("psql"), "-X", "-q", "-t", "--csv", "-h", folder, "-U", "test", "postgres"]
        finally:
            run("stop", "-m", "immediate")


def in_postgresql(scripts):
    text = "".join(";\n".join(script) + ";\n\\echo end\n" for script in scripts)
    with postgresql() as client:
        printed = subprocess.run(
            client, input=text, capture_output=True, text=True, env=os.environ | {"PGCLIENTENCODING": "UTF8"}
        )
    assert "ERROR" not in printed.stderr, printed.stderr
    tables = printed.stdout.split("end\n")[:-1]
    return [[[cell or None for cell in row or [""]] for row in csv.reader(io.StringIO(table))] for table in tables]


def in_sql(database):
    def run(jobs):
        rows = (table[0] for table in database([sql_script(job) for job in jobs]))
        return [
            None if None in row else dict(zip(job.derivation.estimates, map(float, row), strict=True))
            for job, row in zip(jobs, rows, strict=True)
        ]

    return run


DATABASES = {"SQLite": in_sqlite, "DuckDB": in_duckdb, "PostgreSQL": in_postgresql}
RUNNERS = {"Python": in_python, "R": in_r, "C": in_c, "Numba": in_numba} | {
    name: in_sql(each) for name, each in DATABASES.items()
}


def serves(target, job):
    """Whether the target has an export of the model, and a way to be handed these data."""
    language = "sql" if target in DATABASES else {"Numba": "c"}.get(target, target)
    if any(name.name not in job.data for name in job.inputs) or not attempt(source, job.model, language):
        return False
    samples = [{*sample.columns} & {*job.columns} for sample in job.problem.model.samples]
    together = [job.columns] if language == "sql" else samples
    return target in ("Python", "R", "Numba") or all(
        len({np.size(job.data[each.name], 0) if np.ndim(job.data[each.name]) else 1 for each in own}) == 1
        for own in together
    )
