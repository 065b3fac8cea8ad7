"""The arguments that several commands share."""

import csv
from pathlib import Path
from typing import Annotated, Any

import typer


def _column(meaning: str) -> Any:
    return typer.Option(help=meaning, metavar="COLUMN", rich_help_panel="Columns", show_default=False)


def _columns(meaning: str) -> Any:
    return typer.Option(help=meaning, metavar="A,B,...", rich_help_panel="Columns", show_default=False)


def _reading(meaning: str, metavar: str) -> Any:
    return typer.Option(help=meaning, metavar=metavar, rich_help_panel="Reading CSV files", show_default=False)


File = Annotated[Path, typer.Argument(help="A CSV or Parquet file, or a folder of Parquet files.", exists=True)]
ModelFile = Annotated[Path, typer.Argument(help="A model written by 'fit'.", exists=True, dir_okay=False)]
Page = Annotated[Path, typer.Option("--output", "-o", help="The HTML page to write.", dir_okay=False)]
Jobs = Annotated[int | None, typer.Option(help="Cores to use; all by default.", min=1, metavar="N")]
Scheduler = Annotated[
    str | None, typer.Option(help="A Dask scheduler whose workers can read the Parquet files.", metavar="ADDRESS")
]
Seed = Annotated[int, typer.Option(help="Seed of all random choices.", min=0, metavar="N")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress bar.")]

Target = Annotated[str, _column("What to predict.")]
OptionalTarget = Annotated[str | None, _column("What was predicted; needed with a table.")]
Time = Annotated[str, _column("When each row happened: dates or numbers.")]
OptionalTime = Annotated[str | None, _column("When each row happened. Without it, the model is static.")]
Features = Annotated[list[str] | None, _columns("By default, all other columns but ids, dates and constants.")]
Ignore = Annotated[list[str] | None, _columns("Columns not to use, such as those known only after the fact.")]
Categorical = Annotated[list[str] | None, _columns("Numeric columns to treat as categories.")]
Exposure = Annotated[str | None, _column("A rate's denominator, such as years insured.")]
Prior = Annotated[str | None, _column("An earlier model's prediction, to be updated.")]
Weight = Annotated[str | None, _column("How many rows each row stands for.")]

Loss = Annotated[
    str,
    typer.Option(
        help="log_loss, squared_error, poisson, negative_binomial, gamma, tweedie, absolute_error or quantile. "
        "'auto' takes log loss for two values, Poisson for counts, and else squared error.",
        metavar="NAME",
    ),
]
Link = Annotated[str, typer.Option(help="'additive' or 'multiplicative', where the loss allows both.", metavar="NAME")]
Quantile = Annotated[float | None, typer.Option(help="The level of the quantile loss, such as 0.9.")]
Horizon = Annotated[
    str | None, typer.Option(help="How far ahead to predict: a number, or a duration such as 28D.", metavar="LENGTH")
]

Encoding = Annotated[str | None, _reading("Such as cp1252. By default UTF-8, or what a byte-order mark says.", "NAME")]
Delimiter = Annotated[str | None, _reading("What separates columns: a character, or 'tab'. Detected.", "CHAR")]
Decimal = Annotated[str | None, _reading("The decimal mark, '.' or ','. Detected unless ambiguous.", "CHAR")]
DateFormat = Annotated[str | None, _reading("Such as %d/%m/%Y, or 'serial'. Detected unless ambiguous.", "FORMAT")]
Missing = Annotated[list[str] | None, _reading("A text that means a missing value. Repeatable.", "TEXT")]


def listed(values: list[str] | None) -> list[str]:
    """The items of an option that may be repeated or hold commas. Double quotes protect a comma in an item."""
    return [item.strip() for row in csv.reader(values or (), skipinitialspace=True) for item in row if item.strip()]
