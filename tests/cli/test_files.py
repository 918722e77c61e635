import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fitfit_jax.cli.dataset import read_dataset
from fitfit_jax.cli.options import Columns, FileFormat
from fitfit_jax.data.response import encode_data


@pytest.fixture(scope="module", params=["made up", "cars"])
def clean(request):
    if request.param == "cars":
        return pd.read_csv(request.getfixturevalue("reference_data") / "susedcars.csv")
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "price": rng.uniform(500, 90_000, 300).round(2),
            "größe": rng.choice(["4.6", "5.5", "other", "a, b"], 300),
            "mileage": rng.integers(100, 200_000, 300),
            "ratio": rng.random(300),
            "sold": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 700, 300), "D"),
            "owned": rng.random(300) < 0.5,
        }
    )
    return table.assign(
        **{name: table[name].mask(rng.random(300) < 0.1) for name in ("größe", "ratio")}
    )


def as_csv(table, **options):
    return table.to_csv(**{"index": False, "lineterminator": "\n", **options})


def with_gaps(table):
    lines = as_csv(table).splitlines()
    return "\n".join(
        ["", lines[0], "", *lines[1:9], "  ", "," * (table.shape[1] - 1), *lines[9:], ""]
    )


def grouped(table, mark):
    return table.assign(
        price=table.price.map("{:,.2f}".format).str.translate(mark),
        mileage=table.mileage.map("{:,}".format).str.translate(mark),
    )


SAVED_AS = {
    "tabs": lambda t: as_csv(t, sep="\t"),
    "bars": lambda t: as_csv(t, sep="|"),
    "semicolons": lambda t: as_csv(t, sep=";"),
    "decimal commas": lambda t: as_csv(t.astype({"price": float}), sep=";", decimal=","),
    "quoted decimal commas": lambda t: as_csv(t.astype({"price": float}), decimal=","),
    "thousands commas": lambda t: as_csv(grouped(t, {})),
    "thousands points": lambda t: as_csv(grouped(t, {44: ".", 46: ","}), sep=";", decimal=","),
    "byte-order mark": lambda t: "\ufeff" + as_csv(t),
    "CRLF": lambda t: as_csv(t, lineterminator="\r\n"),
    "empty rows": with_gaps,
    "title": lambda t: 'Cars, used\n"Sold; by\nus",,,\n\n' + as_csv(t),
    "spaces around names": lambda t: as_csv(t.rename(columns=" {} ".format)),
    "index": lambda t: as_csv(t, index=True),
    "R's row names": lambda t: as_csv(t, sep="\t", index=True, index_label=False),
    "trailing separator": lambda t: as_csv(t).replace("\n", ",\n"),
    "totals": lambda t: as_csv(t) + f"{t.price.sum()},Total\n",
    "day first": lambda t: as_csv(t, date_format="%d.%m.%Y"),
    "month first": lambda t: as_csv(t, date_format="%m/%d/%Y"),
    "two totals": lambda t: as_csv(t) + f"{t.price.sum()},TOTAL\n{t.price.mean()},Average:\n",
    "bare sum": lambda t: as_csv(t) + f"{t.price.sum():.2f}{',' * (t.shape[1] - 1)}\n",
    "group headings": lambda t: ",".join(f"part {i}" for i in range(t.shape[1])) + "\n" + as_csv(t),
    "counter": lambda t: as_csv(t.set_axis(range(1, len(t) + 1)), index=True, index_label="Obs."),
    "two-digit years": lambda t: as_csv(t, date_format="%d-%b-%y"),
    "NA": lambda t: as_csv(t, na_rep="NA"),
    "#N/A": lambda t: as_csv(t, na_rep="#N/A"),
}


def assert_reads_as(path, table, **form):
    dataset = read_dataset(path, FileFormat(**form), Columns("price"))
    design, response = encode_data(table.drop(columns="price"), table.price)
    assert dataset.design.names == design.names
    assert_array_equal(dataset.design.values, design.values)
    assert_array_equal(dataset.response.values, response.values)


@pytest.mark.parametrize("way", SAVED_AS)
def test_text_files_give_the_clean_table(clean, way, tmp_path):
    path = tmp_path / "cars.csv"
    path.write_bytes(SAVED_AS[way](clean).encode())
    assert_reads_as(path, clean)


def test_parquet_gives_the_clean_table(clean, tmp_path):
    clean.to_parquet(tmp_path / "cars.parquet")
    assert_reads_as(tmp_path / "cars.parquet", clean)


def test_a_workbook_gives_the_table_on_whichever_sheet(clean, tmp_path):
    table = clean.round({"ratio": 6})
    with pd.ExcelWriter(tmp_path / "cars.XLSX", engine="openpyxl") as book:
        pd.DataFrame({"About": ["prices"]}).to_excel(book, sheet_name="notes")
        table.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
        book.sheets["data"]["A1"] = "Used cars"
    assert_reads_as(tmp_path / "cars.XLSX", table)


@pytest.mark.parametrize(
    ("content", "cause", "option", "x"),
    [
        ('y,x\n1,"1,500"\n2,7\n3,8', "'1,500' could be 1500 or 1.5", "--decimal .", "7 to 1500"),
        ("y;x\n1;1.500\n2;7\n3;8", "'1.500' could be 1.5 or 1500", "--decimal ,", "7 to 1500"),
        ("y,x\n1,01/02/24\n2,01/03/24\n3,", "day or the month", "--date-order dmy", "2024-02-01"),
        (
            "y,x\n1,1\n2,5\n3,6\n4,oops",
            "'oops' in 1 of its cells, first in row 5",
            "--numeric x",
            "1 to 6",
        ),
        ("y,x\n1,1\n2,5\n3,6\n4,oops", "'oops'", "--missing oops", "1 to 6"),
        ("y,x\n1,01\n2,01\n3,1\n4,oops", "'oops'", "--factor x", "'01', '1', 'oops'"),
        ("y;x\n1;-9.0\n2;5\n3;6\n4;oops", "'oops'", "--missing oops --missing -9", "5 to 6"),
        ("y:x\n1:4\n2:5\n3:6", "no column 'y'", "--separator :", "4 to 6"),
        ("y,x\n1,13/01/55\n2,13/01/75\n3,", "two centuries", "--first-year 1930", "1955-01-13"),
        (
            'y,x\n1,"a\n2,b\n3,a"\n4,b\n5,b',
            "row 2 of t.csv",
            "--quotes ignore",
            """'"a', 'a"', 'b'""",
        ),
        ('y,x\n1,"a\nb, c"\n4,b\n5,b', "swallow", "--quotes trust", "'a b, c', 'b'"),
        ("y,x\n1,é\n2,é\n3,a", "not utf-8 text", "--encoding cp1252", "'a', 'é'"),
    ],
)
def test_doubt_names_the_cause_and_the_option_that_settles_it(
    fitfit, tmp_path, content, cause, option, x
):
    (tmp_path / "t.csv").write_text(content, encoding="cp1252")
    refused = fitfit("read", "t.csv", "--target", "y")
    assert refused.status == 1
    assert cause in refused.err
    assert option.split()[0] in refused.err
    settled = fitfit("read", "t.csv", "--target", "y", "--json", *option.split())
    assert json.loads(settled.out)["contents"]["x"].startswith(x)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "price,x\n", "no rows"),
        ("t.csv", "price\n1\n2\n", "no column to predict 'price' from"),
        ("t.csv", "prise,x\n1,2\n", "Did you mean 'prise'?"),
        ("t.csv", "price,x,x\n1,2,3\n", "repeats the column name 'x'"),
        ("t.csv", "price,x\n1,2\n2,3,5\n3,4\n", "Row 3 of t.csv has more cells"),
        ("t.csv", "price;x\n1;2;a\n5;3;b\n3;4;c\n", "Row 2 of t.csv has more cells"),
        ("t.csv", "price,x\n" + "1,2\n" * 300 + "2,3,5\n", "Row 302"),
        ("t.csv", 'price,x\n1,"2\n2,3\n', "Check its quotes"),
        ("t.csv", "price,x\na,1\nb,2\n?,3\nb,4\n", "name it with --missing"),
        ("t.csv", "price,x\n,1\nNA,2\n", "missing in every row"),
        ("t.csv", "price,x\n1,2\n2,Inf\n", "'x' is infinite in 1 of its rows, first in row 3"),
        ("t.xlsx", "price,x\n", "not a whole, unlocked workbook"),
        ("t.parquet", "price,x\n", "not a whole Parquet file"),
    ],
)
def test_a_bad_file_gets_one_message(fitfit, tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    refused = fitfit("read", name, "--target", "price")
    assert (refused.status, refused.out, refused.err.count("\n")) == (1, "", 1)
    assert cause in refused.err


def test_stored_numbers_are_not_read_again_as_text(tmp_path):
    stored = {"price": [1, 2, 3], "gap": [1.234, 2.345, "n.a."], "mixed": [1.234, "2,5", 3]}
    table = pd.DataFrame(stored).assign(gap=[1.234, 2.345, None], mixed=[1.234, 2.5, 3])
    pd.DataFrame(stored).to_excel(tmp_path / "t.xlsx", index=False)
    assert_reads_as(tmp_path / "t.xlsx", table)
    table.assign(mixed=list(map(Decimal, ["1.234", "2.5", "3"]))).to_parquet(tmp_path / "t.pq")
    assert_reads_as(tmp_path / "t.pq", table)


def test_short_rows_are_pointed_out(fitfit, tmp_path):
    (tmp_path / "t.csv").write_text("Title\ny,a,b\n1,2,\n\n2,3\n3,4,5\n")
    assert "Fewer cells than names in row 5:" in fitfit("read", "t.csv", "--target", "y").out


def test_two_sheets_that_could_serve_need_a_choice(fitfit, tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for size in (3, 4):
            pd.DataFrame({"y": range(size), "x": 1}).to_excel(book, sheet_name=f"n{size}")
    assert "'n3', 'n4': choose one with --sheet" in fitfit("read", "t.xlsx", "--target", "y").err
    assert "Used 4 rows" in fitfit("read", "t.xlsx", "--target", "y", "--sheet", "n4").out


def test_the_output_accounts_for_every_row_and_column(fitfit, tmp_path):
    rows = ["y,name,a,b,kind", "n,w,1,1,Red", ",x,2,1,red", "y,y,-99,1,red", "n,z,4,1,Red"]
    (tmp_path / "t.csv").write_text("\n".join(rows))
    shown = fitfit("read", "t.csv", "--target", "y", "--drop", "b", "--missing", "-99").out
    assert shown.split("\n\n")[0].splitlines() == [
        "Used 3 rows of t.csv. The outcome y is binary, with the probability of 'y' against 'n'.",
        "Left out 1 of 4 rows, where y is missing.",
        "  left out: a row label (different text in every row): name",
        "  number, some missing: a",
        "  left out: given to --drop: b",
        "  factor, 2 levels ('Red' and 'red' count as two: a slip?): kind",
    ]


def test_names_cannot_drive_the_terminal(fitfit, tmp_path):
    (tmp_path / "t.csv").write_text("y,\x1b[2Jx,[bold]b\n1,2,3\n2,3,4\n3,4,4\n")
    assert "number: \\x1b[2Jx, [bold]b" in fitfit("read", "t.csv", "--target", "y").out


def test_a_centre_point_is_no_row_of_sums(fitfit, tmp_path):
    (tmp_path / "t.csv").write_text("a,b,y\n-1,-1,3\n1,-1,4\n-1,1,5\n1,1,9\n0,0,6\n")
    assert "Used 5 rows" in fitfit("read", "t.csv", "--target", "y").out


def test_a_cell_may_have_several_lines(fitfit, tmp_path):
    (tmp_path / "t.csv").write_text('y,a,b\n1,"one\ntwo, three",2\n2,b,3\n3,b,3\n')
    assert "'one two, three'" in fitfit("read", "t.csv", "--target", "y").out


@pytest.mark.parametrize(
    ("name", "width", "title", "num_titles", "is_given"),
    [
        ("t.csv", 1500, "Title", 30, True),
        ("t.csv", 1500, "Title", 30, False),
        ("t.csv", 1500, "Title" + "." * 12_000, 60, True),
        ("t.csv", 2, "Title", 250, True),
        ("t.xlsx", 2, "Title", 250, True),
    ],
    ids=["wide", "wide and not given", "wide titles", "long", "long sheet"],
)
def test_the_header_may_lie_far_down(fitfit, tmp_path, name, width, title, num_titles, is_given):
    names = ["y", *(f"measure{n}" for n in range(1, width))]
    rows = [[title]] * num_titles + [names] + [[n] * width for n in "123"]
    if name == "t.xlsx":
        pd.DataFrame(map(pd.Series, rows)).to_excel(tmp_path / name, header=False, index=False)
    else:
        (tmp_path / name).write_text("\n".join(map(",".join, rows)))
    shown = fitfit("read", name, "--target", "y", *["--header-row", num_titles + 1] * is_given)
    assert "Used 3 rows" in shown.out, shown.err


@pytest.mark.parametrize(
    ("content", "row"),
    [
        ('y,a,b\n1,2,"\n2,3,c"\n3,4,d\n4,5,d\n', 2),
        ('y,a,b\n1,2,d\n2,3,"\n3,4,"\n4,5,d\n', 3),
        ('y\ta\tb\n1\t2\td\n2\t3\t"\n3\t4\t"\n4\t5\td\n', 3),
        ('b,a,y\nd,2,1\n"c,3,2\n",4,3\nd,5,4\n', 3),
        ('y,a,"b\n1,2,c"\n2,3,d\n3,4,d\n4,5,d\n', 1),
    ],
    ids=["opens at an end", "ditto marks", "between tabs", "closes at a start", "in the header"],
)
def test_stray_quotes_cannot_hide_one_row(fitfit, tmp_path, content, row):
    (tmp_path / "t.csv").write_text(content)
    read = ("read", "t.csv", "--target", "y")
    refused = fitfit(*read)
    assert f"In row {row} of t.csv, a quoted cell seems to swallow" in refused.err, refused.out
    assert "Used 4 rows" in fitfit(*read, "--quotes", "ignore").out


def test_a_cell_may_start_or_end_with_a_line_break(fitfit, tmp_path):
    (tmp_path / "t.csv").write_text('y,a,b\n1,"one\n",2\n2,"\none",3\n3,"\ntwo, three\n",3\n')
    assert "'one', 'two, three'" in fitfit("read", "t.csv", "--target", "y").out


def test_na_is_a_level_only_where_the_column_shows_it(fitfit, tmp_path):
    rows = ["y,country,word,named", "1,NA,NA,NA", "2,ZA,low,low", "3,KE,high,", "4,ZA,low,low"]
    (tmp_path / "t.csv").write_text("\n".join(rows))
    told = json.loads(fitfit("read", "t.csv", "--target", "y", "--factor", "named", "--json").out)
    assert [name for name, levels in told["contents"].items() if "'NA'" in levels] == [
        "country",
        "named",
    ]
