"""A file as people save it gives the same table as its clean twin, or an error that names the cause."""

import gzip

import numpy as np
import pandas as pd
import pytest

from cyclic_te.cli.files import Source, write_table

CLEAN = "date,store,region,price,sales\n2024-01-02,007,NA,1234.5,3\n2024-01-31,010,Süd,0.25,0\n"
TABLE = pd.DataFrame(
    {
        "date": pd.to_datetime(["2024-01-02", "2024-01-31"]),
        "store": ["007", "010"],
        "region": ["NA", "Süd"],
        "price": [1234.5, 0.25],
        "sales": [3, 0],
    }
)
SEMICOLONS = CLEAN.replace(",", ";")
ROLES = {"date": "time", "sales": "target"}


@pytest.fixture
def read(tmp_path):
    def read(content, expected=ROLES, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Source(path, **options).read(expected, others="any")

    return read


@pytest.fixture
def read_column(read):
    def read_column(cells, expected="any", delimiter=";", **options):
        text = "".join(f"{cell}{delimiter}x\n" for cell in ["value", *cells])
        return read(text, {"value": expected}, **options)["value"]

    return read_column


def with_dates(first, second):
    return CLEAN.replace("2024-01-02", first).replace("2024-01-31", second)


TWINS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1234", "1\u00a0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "title": "Sales\n\n" + CLEAN,
    "padded title": "Sales, by store;;;;\n;;;;\n" + SEMICOLONS,
    "spaces": CLEAN.replace(",", " , "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "header case": CLEAN.replace("date", "Date").replace("sales", "SALES"),
    "day first": with_dates("02/01/2024", "31/01/2024"),
    "month first": with_dates("1/2/2024", "1/31/2024"),
    "short year": with_dates("1/2/24", "1/31/24"),
    "dots": with_dates("02.01.2024", "31.01.2024"),
    "month names": with_dates("2 Jan 2024", "31 Jan 2024"),
    "year first": with_dates("2024/01/02", "2024/01/31"),
    "compact dates": with_dates("20240102", "20240131"),
}


@pytest.mark.parametrize("twin", TWINS)
def test_twins_give_the_clean_table(read, twin):
    assert read(TWINS[twin]).to_dict("list") == TABLE.to_dict("list")


def test_compressed_and_legacy_files(read):
    assert read(gzip.compress(CLEAN.encode()), name="table [1].csv.gz").to_dict("list") == TABLE.to_dict("list")
    assert read(CLEAN.encode("cp1252"), encoding="cp1252").to_dict("list") == TABLE.to_dict("list")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (CLEAN.splitlines()[0] + "\n", "no rows"),
        (CLEAN.splitlines()[0], "no rows"),
        (CLEAN.encode("cp1252"), "--encoding cp1252"),
        ((CLEAN.replace("ü", "u") + "2024-02-01,1,a,1,1\n" * 9000 + "2024-02-01,1,ü,1,1").encode("cp1252"), "--enc"),
        (CLEAN + "2024-02-01,007", "Row 4 .* has 2 fields"),
        (CLEAN.replace("0.25", "0,25"), "Row 3 .* has 6 fields"),
        (CLEAN + "Total,,,1234.75,3\n", "'date', 'Total' in data row 3 is not a date"),
        (CLEAN.replace("sales", "sale"), "no column 'sales'. Did you mean 'sale'"),
        (CLEAN.replace("region", "store"), "'store' occurs more than once"),
        (with_dates("01/02/2024", "01/03/2024"), "ambiguous.*--date-format '%d/%m/%Y' or --date-format '%m/%d/%Y'"),
        (with_dates("13/01/2024", "01/13/2024"), "is not a date of the form"),
        (with_dates("2024-01-02T10:00", "2024-01-31T10:00Z"), "with and without a time zone"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_faulty_files_are_refused_with_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["1", "2", "about 3"], {}, "'value', 'about 3' in data row 3 is not a number.*--missing"),
        (["1.5", "2.5", "3,5"], {}, "'3,5' in data row 3 is not a number"),
        (["1,5", "2,5"], {"decimal": "."}, "'1,5' in data row 1 is not a number"),
        (["1,234", "567"], {}, "'1,234' .* ambiguous.*--decimal"),
        (["1.234", "567"], {}, "'1.234' .* ambiguous.*--decimal"),
        ([f"{weight} kg" for weight in range(30)], {}, "the unit 'kg'"),
        (["NA", "x", "y"], {"expected": "number"}, "'x' in data row 2 is not a number"),
    ],
)
def test_doubtful_numbers_are_refused(read_column, cells, options, message):
    with pytest.raises(ValueError, match=message):
        read_column(cells, **options)


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1,234", "567"], {"decimal": ","}, [1.234, 567]),
        (["1,234", "567"], {"decimal": "."}, [1234, 567]),
        (["1.234", "567"], {"delimiter": ","}, [1.234, 567]),
        (["1", "NA", "", "n/a", "-inf"], {}, [1, None, None, None, -np.inf]),
        (["1", "2", "?"], {"missing": ["?"]}, [1, 2, None]),
        (["1", "2", "3+"], {"expected": "label"}, ["1", "2", "3+"]),
        (["0.30000000000000004", "1e-3"], {}, [0.1 + 0.2, 0.001]),
        (["12345678901234567890", "12345678901234567891"], {}, ["12345678901234567890", "12345678901234567891"]),
        (["9007199254740993", ""], {"expected": "number"}, [9007199254740993, None]),
        (["TRUE", "false", ""], {}, [True, False, None]),
        (["None", "Some"], {"expected": "target"}, ["None", "Some"]),
        (["007", "010"], {"expected": "number"}, [7, 10]),
        (["12", "NA"], {"expected": ["12", "A7"]}, ["12", None]),
        (["NA", "a"], {"expected": ["NA", "a "]}, ["NA", "a "]),
        (["01/02/2024"], {"expected": "time", "date_format": "%d/%m/%Y"}, [pd.Timestamp("2024-02-01")]),
        (["2024/01/02"], {"expected": "time"}, [pd.Timestamp("2024-01-02")]),
        (["2024-03-31T12:00+02:00"], {"expected": "time"}, [pd.Timestamp("2024-03-31T10:00Z")]),
        (["1999", "2000"], {"expected": "time"}, [1999, 2000]),
    ],
)
def test_values_of_a_column(read_column, cells, options, values):
    assert [None if pd.isna(value) else value for value in read_column(cells, **options)] == values


@pytest.mark.parametrize(
    ("last", "options", "value"),
    [("NA", {}, np.nan), ("Null", {}, np.nan), ("-9.5", {"missing": ["-9.5"]}, np.nan), ("1,234.5", {}, 1234.5)],
)
def test_the_end_of_a_long_column_of_decimals_is_read_like_its_start(read_column, last, options, value):
    np.testing.assert_array_equal(read_column(["0.25"] * 3000 + [last], **options), [0.25] * 3000 + [value])


@pytest.mark.parametrize("last", ["0,5", "0x10", "-nan", "1.5 kg"])
def test_a_stray_at_the_end_of_a_long_column_is_refused(read_column, last):
    with pytest.raises(ValueError, match="data row 3,001"):
        read_column(["0.25"] * 3000 + [last])


def test_a_long_table_is_written_whole_and_in_order(tmp_path):
    table = pd.DataFrame({"number": np.arange(300_000) / 7, "text": np.resize(["a", None, "b,c"], 300_000)})
    write_table(table, tmp_path / "long.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "long.csv"), table)


def test_serial_dates_are_pointed_out_and_can_be_read(read):
    with pytest.warns(UserWarning, match="--date-format serial"):
        assert read(with_dates("45293", "45322")).date.tolist() == [45293, 45322]
    assert read(with_dates("45293", "45322"), date_format="serial").to_dict("list") == TABLE.to_dict("list")


def test_another_column_settles_the_decimal_mark(read):
    assert read("a;b\n1.234;0,5\n", {})["a"].tolist() == [1234]


def test_a_saved_index_is_a_column_only_if_it_has_a_name(read, tmp_path):
    with pytest.warns(UserWarning, match="has no name"):
        assert list(read(TABLE.to_csv())) == list(TABLE)
    assert read(TABLE.set_index("date").to_parquet(), name="table.PARQUET").equals(TABLE)


def test_written_text_cannot_become_a_formula(tmp_path):
    texts = ["=1+1", "@SUM(A1)", "+A1", "-2+3", " =A1", "-2.5", "plain", None]
    write_table(pd.DataFrame({"=name": texts, "level": pd.Categorical(texts), "n": -1.5}), tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)
    safe = ["'=1+1", "'@SUM(A1)", "'+A1", "'-2+3", "' =A1", "-2.5", "plain", ""]
    assert written.to_dict("list") == {"'=name": safe, "level": safe, "n": [-1.5] * 8}
