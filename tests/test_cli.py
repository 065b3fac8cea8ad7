import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import cyclic_te
from cyclic_te.cli import main
from cyclic_te.datasets import make_retail

ROLES = ["--target", "sales", "--time", "date"]


@pytest.fixture(scope="module")
def sales():
    table = make_retail(900, n_items=3, n_stores=3)[["date", "item", "store", "price", "sales"]]
    return table.assign(store=table.store.map({"store_1": "007", "store_2": "12", "store_3": "NA"}).astype(str))


@pytest.fixture(scope="module")
def model_file(sales, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    sales.to_csv(folder / "sales.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    assert main(["fit", str(folder / "sales.csv"), *ROLES, "-o", str(folder / "model.json")]) == 0
    return folder / "model.json"


@pytest.fixture(autouse=True)
def folder(sales, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sales.to_csv("sales.csv", index=False)
    return tmp_path


@pytest.fixture
def run(capsys):
    def run(*arguments):
        assert main(list(map(str, arguments))) == 0, capsys.readouterr().err
        return capsys.readouterr().out

    return run


def test_compare_prints_the_librarys_result_and_writes_a_page(sales, run, folder):
    skip = ["GBDTE", "GBDTE (static)", "HistGradientBoosting"]
    printed = run("compare", "sales.csv", *ROLES, "--split", "2024-01-01,2024-07-01", "--skip", ",".join(skip))
    expected = cyclic_te.compare(sales, "sales", "date", split=["2024-01-01", "2024-07-01"], skip=skip)
    assert expected.verdict.headline in printed
    assert all(f"{loss:.5g}" in printed for loss in expected.scores.loss)
    assert expected.verdict.winner in (folder / "comparison.html").read_text(encoding="utf-8")


def test_demo_needs_no_file(run, folder):
    assert "GBDTE (static)" in run("demo", "--rows", 600)
    assert "promotion" in (folder / "demo.html").read_text(encoding="utf-8")


def test_fit_and_predict_agree_with_the_library(sales, model_file, run):
    X = sales.drop(columns="sales")
    model = cyclic_te.CyclicRegressor(loss="poisson", time="date", random_state=0).fit(X, sales.sales)
    found = pd.read_csv(io.StringIO(run("predict", model_file, "sales.csv", "--explain", "--quantiles", "0.9,0.1")))
    np.testing.assert_allclose(found.prediction, model.predict(X))
    np.testing.assert_allclose(found.filter(like="effect_").sum(axis=1), np.log(found.prediction), atol=1e-9)
    np.testing.assert_allclose(found[["quantile_0.1", "quantile_0.9"]], model.predict_quantiles(X, [0.1, 0.9]))


@pytest.mark.parametrize("store", ["007", "12", "NA"])
def test_predict_reads_columns_as_the_model_learned_them(sales, model_file, run, store):
    rows = sales[sales.store == store].drop(columns="sales")
    rows.rename(columns=str.upper).iloc[:, ::-1].to_csv("rows.csv", index=False)
    run("predict", model_file, "rows.csv", "-o", "out.parquet")
    found = pd.read_parquet("out.parquet")
    np.testing.assert_allclose(found.prediction, cyclic_te.load(model_file).predict(rows))
    assert (found.store == store).all()


def test_lost_zeros_are_refused_and_new_categories_are_reported(sales, model_file, capsys):
    for store, status, message in [("7", 1, "leading zeros"), ("new", 0, "not seen in training, such as 'new'")]:
        sales.assign(store=store).to_csv("rows.csv", index=False)
        assert main(["predict", str(model_file), "rows.csv"]) == status
        assert message in capsys.readouterr().err


def test_a_static_tree_classifier_with_text_labels(sales, run):
    sales.assign(sales=np.where(sales["item"] == "item_1", "yes", "no")).to_parquet("labels.parquet")
    assert "probability that 'sales' is 'yes'" in run("fit", "labels.parquet", "--target", "sales", "--model", "gbdte")
    assert isinstance(cyclic_te.load("model.json"), cyclic_te.GBDTEClassifier)
    found = pd.read_csv(io.StringIO(run("predict", "model.json", "labels.parquet")))
    assert (found.prediction == found.sales).all()
    assert ((found.probability > 0.5) == (found.sales == "yes")).all()


def test_a_folder_is_fitted_and_predicted_on_workers(sales, run, folder):
    pytest.importorskip("distributed")
    from cyclic_te.engine.cluster import local_client

    # Only the last file shows that the target is no count.
    table = sales.assign(sales=sales.sales + 0.5 * (sales.index == 899), paid=sales.date)
    (folder / "parts").mkdir()
    for number, rows in enumerate([table[:0], table[:600], table[600:]]):
        rows.to_parquet(f"parts/{number}.parquet")
    assert "squared_error" in run("fit", "parts", "--target", "sales", "--jobs", 1)
    with local_client(1, processes=False, protocol="tcp") as client:
        run("predict", "model.json", "parts", "-o", "predicted", "--scheduler", client.scheduler.address)
    X = table[["item", "store", "price"]]
    found = pd.read_parquet("predicted").prediction
    np.testing.assert_allclose(found, cyclic_te.load("model.json").predict(X))
    local = cyclic_te.CyclicRegressor(random_state=0).fit(X, table.sales).predict(X)
    assert ((found - table.sales) ** 2).mean() == pytest.approx(((local - table.sales) ** 2).mean(), rel=0.005)


def test_report_on_a_saved_model(model_file, run, folder):
    run("report", model_file, "sales.csv", "--target", "sales")
    assert "price" in (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare sales.csv --target sale --time date", "Did you mean 'sales'?"),
        ("compare sales.csv --target sales", "--time"),
        ("compare absent.csv --target sales --time date", "does not exist"),
        ("compare sales.csv --target sales --time date --split 2030-01-01", "no rows to score"),
        ("compare sales.csv --target sales --time date --skip GML", "Cannot skip 'GML'"),
        ("fit sales.csv --target sales --loss gamma --ignore sales", "to be ignored"),
        ("fit sales.csv --target item", "3 labels"),
        ("predict sales.csv sales.csv", "sales.csv"),
        ("predict sales.csv sales.csv --quantiles half", "--quantiles takes numbers"),
        ("report sales.csv sales.csv", "go together"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_the_output_whole(folder, capsys, arguments, message):
    (folder / "out").write_text("earlier")
    assert main([*arguments.split(), "-o", "out"]) != 0
    (line,) = (line for line in capsys.readouterr().err.splitlines() if "Error" in line)
    assert message in line
    assert (folder / "out").read_text() == "earlier"
    assert {path.name for path in folder.iterdir()} == {"out", "sales.csv"}


@pytest.mark.parametrize(("output", "message"), [("sales.csv", "replace the input"), ("absent/m", "does not exist")])
def test_a_bad_output_is_refused(capsys, output, message):
    assert main(["fit", "sales.csv", *ROLES, "-o", output]) == 1
    assert message in capsys.readouterr().err


def test_help_imports_nothing_heavy():
    script = "import sys; from cyclic_te.cli import main; main(['fit', '--help']); sys.exit('numpy' in sys.modules)"
    assert "--target" in subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.decode()
