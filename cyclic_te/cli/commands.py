"""The commands and their arguments. The work is imported only once they are parsed, which keeps --help quick."""

from enum import StrEnum
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from . import options
from .options import listed
lazy from . import applying, cluster, training

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


class Family(StrEnum):
    Cyclic = "cyclic"
    GBDTE = "gbdte"


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(version("cyclic_te"))
        raise typer.Exit


@app.callback()
def root(
    _: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    """Factor models and boosted trees for tables whose patterns drift."""


@app.command()
def demo(
    output: options.Page = Path("demo.html"),
    rows: Annotated[int, typer.Option(help="Size of the table.", min=100, metavar="N")] = 30_000,
    jobs: options.Jobs = None,
    quiet: options.Quiet = False,
) -> None:
    """Compare the models on simulated retail sales. Needs no file and no network."""
    _require_writable(output)
    training.demo(rows, output, n_jobs=jobs, verbose=not quiet)


@app.command()
def compare(
    file: options.File,
    target: options.Target,
    time: options.Time,
    output: options.Page = Path("comparison.html"),
    features: options.Features = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    exposure: options.Exposure = None,
    prior_prediction: options.Prior = None,
    sample_weight: options.Weight = None,
    split: Annotated[
        list[str] | None,
        typer.Option(
            help="Where the future begins; by default the latest quarter of rows. Repeatable.", metavar="TIME"
        ),
    ] = None,
    gap: Annotated[
        str | None, typer.Option(help="Time to leave out before each split, such as 30D.", metavar="LENGTH")
    ] = None,
    horizon: options.Horizon = None,
    loss: options.Loss = "auto",
    link: options.Link = "auto",
    quantile: options.Quantile = None,
    skip: Annotated[list[str] | None, typer.Option(help="Models to leave out, such as GLM.", metavar="A,B,...")] = None,
    periods: Annotated[int, typer.Option(help="How many periods to score the future in.", min=1, metavar="N")] = 12,
    jobs: options.Jobs = None,
    seed: options.Seed = 0,
    quiet: options.Quiet = False,
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    date_format: options.DateFormat = None,
    missing: options.Missing = None,
) -> None:
    """Train several models on a table's past, score them on its future, and write a report."""
    _require_writable(output, file)
    source = training.Source(file, encoding, delimiter, decimal, date_format, missing)
    roles = training.Roles(target, time, exposure, prior_prediction, sample_weight, *_features(features, categorical))
    training.compare(
        training.read_training(source, roles, listed(ignore)),
        output,
        **vars(roles),
        split=listed(split) or None,
        gap=gap,
        horizon=horizon,
        loss=loss,
        link=link,
        quantile=quantile,
        skip=listed(skip),
        n_periods=periods,
        n_jobs=jobs,
        random_state=seed,
        verbose=not quiet,
    )


@app.command()
def fit(
    file: options.File,
    target: options.Target,
    time: options.OptionalTime = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model to write.", dir_okay=False)] = Path(
        "model.json"
    ),
    model: Annotated[Family, typer.Option(help="Factor model or trees.", case_sensitive=False)] = Family.Cyclic,
    features: options.Features = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    exposure: options.Exposure = None,
    prior_prediction: options.Prior = None,
    sample_weight: options.Weight = None,
    horizon: options.Horizon = None,
    loss: options.Loss = "auto",
    link: options.Link = "auto",
    quantile: options.Quantile = None,
    scheduler: options.Scheduler = None,
    jobs: options.Jobs = None,
    seed: options.Seed = 0,
    quiet: options.Quiet = False,
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    date_format: options.DateFormat = None,
    missing: options.Missing = None,
) -> None:
    """Train one model on all rows of a table, and save it."""
    _require_writable(output, file)
    source = training.Source(file, encoding, delimiter, decimal, date_format, missing)
    roles = training.Roles(target, time, exposure, prior_prediction, sample_weight, *_features(features, categorical))
    settings = {"horizon": horizon, "n_jobs": jobs, "random_state": seed, "verbose": not quiet}
    recipe = training.Recipe(model.name, loss, link, quantile, settings)
    if scheduler or file.is_dir():
        cluster.fit(file, scheduler, roles, listed(ignore), recipe, output, jobs)
    else:
        training.fit(training.read_training(source, roles, listed(ignore)), roles, recipe, output)


@app.command()
def predict(
    model: options.ModelFile,
    file: options.File,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A CSV or Parquet file, or a new folder; else standard output."),
    ] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add each term's share of the score.")] = False,
    quantiles: Annotated[
        list[str] | None, typer.Option(help="Add these quantiles, such as 0.1,0.5,0.9.", metavar="A,B,...")
    ] = None,
    scheduler: options.Scheduler = None,
    jobs: options.Jobs = None,
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    date_format: options.DateFormat = None,
    missing: options.Missing = None,
) -> None:
    """Write a table's rows again, each with its prediction."""
    if output:
        _require_writable(output, model, file)
    levels = _levels(quantiles)
    if scheduler or (file.is_dir() and output and not output.suffix):
        if output is None or output.suffix:
            raise ValueError("Workers write a folder of Parquet files. Give --output a new folder's name, with no dot.")
        return cluster.predict(model, file, scheduler, output, explain, levels, jobs)
    source = applying.Source(file, encoding, delimiter, decimal, date_format, missing)
    applying.predict(model, source, output, explain, levels, jobs)


@app.command()
def report(
    model: options.ModelFile,
    file: Annotated[Path | None, typer.Argument(help="A table to check the model against.", exists=True)] = None,
    target: options.OptionalTarget = None,
    output: options.Page = Path("report.html"),
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    date_format: options.DateFormat = None,
    missing: options.Missing = None,
) -> None:
    """Write a page that shows what a saved model has learned."""
    _require_writable(output, model, file)
    if (file is None) != (target is None):
        raise ValueError("A table and --target go together. Give both, or neither for a report on the model alone.")
    source = applying.Source(file, encoding, delimiter, decimal, date_format, missing) if file else None
    applying.report(model, source, target, output)


def _features(features: list[str] | None, categorical: list[str] | None) -> tuple[tuple | None, tuple]:
    return tuple(listed(features)) or None, tuple(listed(categorical))


def _levels(quantiles: list[str] | None) -> list[float]:
    try:
        return sorted(set(map(float, listed(quantiles))))
    except ValueError as error:
        raise ValueError(f"--quantiles takes numbers such as 0.1,0.5,0.9: {error}.") from None


def _require_writable(output: Path, *inputs: Path | None) -> None:
    """Fail now, and not after a long fit."""
    if not output.resolve().parent.is_dir():
        raise ValueError(f"Cannot write {output}: the folder {output.parent} does not exist.")
    if output.exists() and any(output.samefile(path) for path in inputs if path):
        raise ValueError(f"The output would replace the input {output}. Choose another --output.")
