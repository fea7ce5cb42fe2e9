"""Tables as spreadsheets, databases, R and banks write them, with rows and marks that are no data."""

import json
import re
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mtbayes import limits
from mtbayes.errors import InvalidInput, TooLarge
from mtbayes.storage.datasets import DATASETS, Dataset, content_id
from mtbayes.tables.encoding import Encoding
from mtbayes.tables.merging import merged
from tests.tables.files import kinds, read, read_for, written
from tests.tables.test_reading import workbook
from tests.tables.test_types import column

FRAME = pd.DataFrame(
    {
        "city": ["New York", "Paris", "Oslo"] * 2,
        "mass": [51.5, 48.25, 70.5, 62.5, 55.75, 80.5],
        "age": [70, 21, 35, 44, 19, 58],
        "label": ["yes", "no"] * 3,
    }
)
CLEAN = FRAME.to_csv(index=False)
HEADER, *LINES = CLEAN.splitlines()
ROWS = [line.split(",") for line in CLEAN.splitlines()]
SHEET = [list(FRAME), *FRAME.to_numpy().tolist()]
RULE = "+".join(["-" * 10] * 4)


def under_header(*lines):
    return "\n".join([HEADER, *lines, *LINES])


def printed(bar, rule, frame="", above=(), below=()):
    header, *lines = (frame + bar.join(cell.center(8) for cell in row) + frame for row in ROWS)
    return "\n".join([*above, header, rule, *lines, *below])


# Each with the numbers of the rows that are left out.
SAME_TABLE = {
    "units": (under_header(",kg,years,"), [2]),
    "units in brackets": (under_header("name,(kg),[a],-"), [2]),
    "units beside names": (under_header("name,kg/m^2,years,outcome"), [2]),
    "units that say so": (under_header("Unit,Kilograms,Winters,"), [2]),
    "no units": (under_header(",-,-,"), [2]),
    "notes under a source": (CLEAN + "Source: survey,,,\nSecond wave: May,,,\nPage 1 of 1\n", [8, 9, 10]),
    "types": (under_header("string,float,float,string"), [2]),
    "questions": (under_header("Where?,What do you weigh?,Age?,Happy?", "{1},{2},{3},{4}"), [2, 3]),
    "units and notes in a sheet": (workbook([SHEET[0], [None, "kg"], *SHEET[1:], [], ["By: us"]]), [2, 10]),
    "count of rows": (CLEAN.replace(",", "|") + "(6 rows)\n", [8]),
    "notes": (CLEAN + ',,,\n"Source: survey, 2024",,,\n* provisional,,,\n', [9, 10]),
    "note with commas": (CLEAN + "\nConfidential\nSurvey, second wave\n", [9, 10]),
    "statement": ("Account:,1234\n\n" + CLEAN + '\nClosing balance:,"1,234.00"\n', [11]),
    "end of a DOS file": (CLEAN.rstrip() + "\x1a\n", []),
    "totals and rounded means": (CLEAN + "Total,369,247,\nAverage,61.5,41.17,\n", [8, 9]),
    "statistics": (CLEAN + "Mean,61.5,41.2,\nMax,80.5,70,\nCount,6,6,\n", [8, 9, 10]),
    "totals with no name": (CLEAN + ",369,247,\n", [8]),
    "totals in another language": (CLEAN + "Yhteensä,369,247,\n", [8]),
    "total among the numbers": (CLEAN + ",Total,247,\n", [8]),
    "subtotals": (
        "\n".join([HEADER, *LINES[:2], "North Total,99.75,91,", *LINES[2:], "Grand Total,369,247,"]),
        [4, 9],
    ),
    "only subtotals": (
        "\n".join([HEADER, *LINES[:2], "Total,99.75,91,", *LINES[2:], "Total,269.25,156,"]),
        [4, 9],
    ),
    "totals on top": (under_header("Total,369,247,", ",,,"), [2]),
    "totals set off": (CLEAN + ",,,\nTotal,369,247,\n", [9]),
    "totals set off in a sheet": (workbook([*SHEET, [], ["Total", 369, 247]]), [9]),
    "header again in a sheet": (workbook([*SHEET[:4], SHEET[0], *SHEET[4:]]), []),
    "totals in a sheet": (workbook([*SHEET, ["Total", 369, 247]]), [8]),
    "Markdown": (printed(" | ", "|:--|--:|--:|:-:|", "|", ["# Survey", ""]), []),
    "psql": (printed(" | ", RULE, below=["(6 rows)", ""]), [9]),
    "mysql": (printed("|", f"+{RULE}+", "|", [f"+{RULE}+"], [f"+{RULE}+", "6 rows in set (0.00 sec)"]), [11]),
    "box": (printed("│", "├──┼──┤", "│", ["┌──┬──┐"], ["└──┴──┘"]), []),
    "sqlite": (printed("  ", "  ".join(["-" * 8] * 4)), []),
    "sqlcmd": (under_header("----,----,---,-----") + "\n\n(6 rows affected)\n", [2, 10]),
    "fixed width": (FRAME.to_string(), []),
    "fixed width in groups": (FRAME.to_string(index=False).replace("no\n", "no\n\n", 1), []),
    "fixed width in pages": (
        f"{FRAME[:4].to_string(col_space=9)}\n\n{FRAME[4:].to_string(col_space=9)}\n\n6 rows selected.",
        [11],
    ),
    "R's row names": (FRAME.set_axis(list("abcdef")).to_csv(sep=" ", quoting=2, index_label=False), []),
    "single quotes": (FRAME.to_csv(index=False, quoting=2, quotechar="'"), []),
    "kept as text for Excel": (CLEAN.replace("Oslo", '="Oslo"'), []),
    "declared separator": ("sep=!\n" + CLEAN.replace(",", "!"), []),
    "Hive": (CLEAN.replace(",", "\x01"), []),
    "wrapped records": (json.dumps({"data": {"rows": FRAME.to_dict("records")}, "errors": []}), []),
    "wrapped lists": (json.dumps({"range": "A1:D7", "values": ROWS}), []),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_the_rows_of_data_are_found_for_an_upload_and_for_a_model(form):
    data, skipped = SAME_TABLE[form]
    table, clean = read(data), read(CLEAN)
    assert (content_id(table), list(table.skipped_rows)) == (content_id(clean), skipped)
    rows, warnings = read_for(clean, data)
    assert_array_equal(rows.dense, read_for(clean, CLEAN)[0].dense)
    assert [list(map(int, re.findall(r"\d+", one))) for one in warnings] == [skipped] * bool(skipped)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN + "Rio de Janeiro,50,,\n",
        CLEAN + "Bern,,,\n",
        CLEAN + "Rio de Janeiro,,,\n",
        CLEAN + "Max,80.5,70,\n",
        "grade,x,label\npoor,1,a\ngood,3,b\naverage,2,a\n",
        "film,label\nAlien,a\nJaws,b\nMission: Impossible,\n",
        "name,x\nAnn,0.01\nBob,0.03\nMean,0.05\n",
        "x,label\n1,a\n2,a\n3,b\n4,b\n10,\n",
        ",x,y\nAnn,,\nBob,1,2\nCy,3,5\n",
        CLEAN + "average,50,12,\n",
        "text,label\nwe liked the room,a\nthe bed was hard,b\n\nNote: it was loud,\n",
        "kind,x\ntotal,3\npartial,1\npartial,2\ntotal,6\n",
        "a,b\n1,-1\n1,1\n-1,1\n1,-1\n-1,1\n1,1\n",
        "a|b\n1|2\n-|-\n3|4\n",
        "x,y,label\n1,2,poor\n3,4,good\n2,3,average\n",
        under_header("Total SA,90,30,"),
        "grade,x\npoor,1\naverage,3\ngood,3\ngood,1\naverage,2\n",
        "name,x,label\nAcme,10,a\nBolt,20,b\nTotal SA,30,a\n",
        "x,y,label\n" + "".join(f"{2**row},{2**row},{row % 2}\n" for row in range(25)),
        "id,x,y\n#1,1,2\n#2,3,4\n#3,,\n",
    ],
)
def test_a_row_that_only_resembles_a_note_or_a_total_stays(text):
    assert len(read(text)) == len(text.replace("\n\n", "\n").splitlines()) - 1


def test_the_row_above_the_totals_is_not_tried_as_totals_too():
    table = read("x,y\n" + "1,2\n" * 8 + "8,16\n16,32\n")
    assert (len(table), table.skipped_rows) == (9, [11])


def test_the_order_of_dates_holds_under_a_name_in_another_case():
    training = column(["13/01/1970", "14/01/1970"])
    assert read_for(training, "C,x\n02/01/1970,5\n")[0].dense[0, 1] == 1


def test_a_category_that_the_model_knows_is_no_total():
    training = read("name,x,y,label\n" + "total,1,2,a\npartial,2,1,b\nnone,0,1,a\n" * 2)
    for rows in (["none,0,1", "partial,1,0", "total,1,1"], ["none,1,1"] * 5 + ["partial,5,5"]):
        assert len(read_for(training, "\n".join(["name,x,y", *rows]))[0]) == len(rows)


@pytest.mark.parametrize("header", ["text", "text,label"])
@pytest.mark.parametrize("text", ["-", ":-|", "* great place", "Updated: still bad", "(5 rows were broken)"])
def test_every_text_gets_an_answer(header, text):
    training, texts = read("text,label\ngood,a\nbad,b\n", text=["text"]), [text, "good", "bad", text]
    data = "\n".join([header, *(one + "," * header.count(",") for one in texts)])
    assert read_for(training, data)[0].texts[0].tolist() == texts


def test_a_record_is_not_taken_for_the_list_of_objects_in_it():
    record = {"mass": 50, "age": 30, "city": "Oslo", "visits": FRAME.to_dict("records")}
    assert read_for(read(CLEAN), json.dumps(record))[0].dense.tolist() == [[50, 30, 1]]


@pytest.mark.parametrize("index", [True, False])
def test_cells_that_are_flush_right_keep_their_first_word(index):
    frame = FRAME.assign(at=pd.date_range("2024-01-30 08:00", periods=6), group=["Arm A", "Arm B"] * 3)
    frame = frame[["city", "mass", "at", "age", "group", "label"]]
    assert content_id(read(frame.to_string(index=index))) == content_id(read(frame.to_csv(index=False)))


def test_rows_that_are_named_like_a_total_stay_above_a_real_one():
    table = read("name,x,y\nAcme,900,500\nTotal SA,2,1\nBolt,800,700\nMax,3,2\nTotal,1705,1203\n")
    assert (table.features[:, 0].tolist(), table.skipped_rows) == ([900, 2, 800, 3], [6])


@pytest.mark.parametrize(("head", "line"), [(b"|a|b|\n|---|---|\n", b"|1|2|\n"), (b"", b"__label__a b\n")])
def test_too_many_lines_are_refused_before_they_take_memory(head, line):
    data = head + line * (limits.ROWS + 1000)
    tracemalloc.start()
    try:
        with pytest.raises(TooLarge, match="rows"):
            read(data)
        assert tracemalloc.get_traced_memory()[1] < 2 * len(data)  # one copy, to check its encoding
    finally:
        tracemalloc.stop()


def test_a_rule_inside_a_cell_is_text():
    text = "a | b\n---|---\n1 | 2"
    assert read(f'note,x\n"{text}",1\nok,2\n', text=["note"]).texts["note"][0] == text


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (under_header("Bern,n.d.,n.d.,"), "Row 2, column 'mass'"),
        (under_header(",unknown,,"), "Row 2, column 'mass'"),
        (under_header("Oslo,heavy,old,yes"), "Row 2, column 'mass'"),
        (under_header(",absent,sick,"), "Row 2, column 'mass'"),
        (under_header("Bern,did not answer,was not home,"), "Row 2, column 'mass'"),
        ("dose,x,label\n1,5,a\n2,6,b\n3,7,a\nall,8,b\n", "Row 5, column 'dose'"),
        ("children,x\n0,1\n1,1\n5,1\n3+,1\n", "Row 5, column 'children'"),
        ("task,x\na,1\n,2\n", "Row 3, column 'task' is empty.*fill it in"),
        (CLEAN + "Rio de Jan", "Row 8 has 1 cells"),
        (CLEAN + "Bern,about 50 kg,30,yes\n", "Row 8, column 'mass'"),
        (CLEAN + "New Yo", "Row 8 has 1 cells"),
        (CLEAN + "\nBern,50,30\n", "Row 9 has 3 cells"),
        (CLEAN + "\na,b\n1,2\n3,4\n", "Row 9 has 2 cells"),
        (printed(" | ", RULE).replace("70.5", "much"), "Row 5, column 'mass'"),
        ("w,x\n" + "".join(f"{row} {'kg' if row % 3 else 'g'},1\n" for row in range(30)), "Row 3.*in 'g'"),
        ("w,x\n" + "".join(f"{row}{'kg' if row % 3 else 'g'},1\n" for row in range(30)), "Row 3.*in 'g'"),
        ("price,x\n$5,1\n€6,2\n", r"Row 3, column 'price' is not a number in '\$'"),
        ("share,x\n5%,1\n10,2\n", "Row 3, column 'share' is not a number in '%'"),
        (" t   | x \n-----+---\n a  +| 1\n b   | \n c   | 2\n", "line 3 goes on"),
        (" x |  t  \n---+-----\n 1 | A+\n 2 | a  +\n   | b\n", "line 4 goes on"),
        ("+---+---+\n".join(["", "|x|t|\n", "|1|a|\n", "|2|b|\n| |c|\n", "|3|d|\n", ""]), "line 6 goes on"),
        ("cylinders,x\n" + "4,1\n6,2\n" * 20 + "rotary,1\n", "Row 42, column 'cylinders'"),
        ("month,x\nJan 24,1\nFeb 23,2\n", "date_order"),
        ("__label__a __label__b both\n", "Line 1 has 2 labels"),
        (FRAME.to_html(), "HTML"),
        (written(FRAME.to_stata), "Stata"),
        ('[{"a.b": 1, "a": {"b": 2}}]', "Two columns are named 'a.b'"),
    ],
)
def test_a_fault_is_named(data, message):
    with pytest.raises(InvalidInput, match=message):
        read(data)


@pytest.mark.parametrize("options", [{"quoting": 2}, {"quoting": 3}, {"quoting": 2, "sep": "\t"}])
def test_backslashes_escape_quotes(options):
    notes = ['he said "hi", twice', '5" nail', "C:\\tmp\\", "two\nlines"]
    text = pd.DataFrame({"note": notes, "x": 1}).to_csv(
        index=False, doublequote=False, escapechar="\\", **options
    )
    assert read(text, text=["note"]).texts["note"].tolist() == notes


def test_a_backslash_before_a_doubled_or_closing_quote_is_a_character():
    notes = ["C:\\a, b\\", '{"a": "\\"b\\""}']
    assert column(notes, text=["c"]).texts["c"].tolist() == notes


def test_sentences_under_one_name_keep_their_commas():
    lines = ["we liked it, all in all", "the bed was hard", "the staff were kind, the food was not"]
    assert read("\n".join(["text", *lines])).texts["text"].tolist() == lines


def test_a_header_of_two_rows_gives_names_that_would_repeat_their_group():
    summary = FRAME.groupby("city")[["mass", "age"]].agg(["min", "max"])
    table = read(summary.to_csv())
    assert table.columns == ["mass.min", "mass.max", "age.min", "age.max"]
    assert_array_equal(table.features, summary)


def test_a_scale_with_a_gap_is_not_taken_for_data():
    counts = np.random.default_rng(0).integers(3000, size=(30, 12))
    years = [str(year) for year in range(1985, 1998) if year != 1993]
    assert read(pd.DataFrame(counts, columns=years).to_csv(index=False)).columns == years
    with pytest.raises(InvalidInput, match="header=true"):
        read(pd.DataFrame(counts, columns=np.arange(20, 32) ** 2).to_csv(index=False))
    assert len(read(pd.DataFrame(np.sort(counts)).to_csv(index=False, header=False))) == 30


def test_months_above_numbers_are_a_header():
    assert read("shop,Jan-24,Feb-24,Total\na,1,5,6\nb,3,4,7\n").columns == ["Jan-24", "Feb-24", "Total"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12 kg", "0", "1,200.5 KG", "n/a"], [12, 0, 1200.5, np.nan]),
        (["0", "1", "3+", "2"], [0, 1, 3, 2]),
        (["\uff11\uff12\uff0e\uff15", "3"], [12.5, 3]),
        (["8GB", "16GB"], [8, 16]),
        (["7/10", "9/10"], [7, 9]),
        (["-3.5°C", "21°C"], [-3.5, 21]),
        (["1 year", "12 years"], [1, 12]),
        (["$1.5K", "$2M", "$3"], [1500, 2e6, 3]),
        (["12.50 CR", "3.00 DR"], [12.5, -3]),
        (["1.5D+03", ".a", "2"], [1500, np.nan, 2]),
    ],
)
def test_numbers_with_units_and_suffixes(cells, expected):
    assert_allclose(column(cells).features[:, 0], expected)


TICKETS = [str(113_000 + 37 * row) for row in range(16)] + [
    "A/5 21171",
    "PC 17599",
    "STON/O2. 3101282",
    "LINE",
]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (TICKETS, "ignored"),
        (["3G", "4G"] * 9, "category"),
        (["12pm", "1pm"] * 9, "category"),
        (["12 PM", "1 PM"] * 9, "category"),
        (["2x4", "4x4"] * 9, "category"),
        (["120/80", "130/80"] * 9, "category"),
        ([f"{row}_left.png" for row in range(30)], "ignored"),
        (["Set 1", "Set 2"] * 9, "category"),
        (["11th Gen", "12th Gen"] * 9, "category"),
        (["12A", "12B", "14A"] * 9, "category"),
        ([f"{row}th" for row in range(4, 9)] * 4, "category"),
        (["< 1 year", "2 years", "3 years", "4 years", "10+ years"] * 4, "category"),
    ],
)
def test_codes_and_levels_with_digits_are_no_measures(cells, kind):
    assert kinds(column(cells))["c"] == kind


def test_a_currency_holds_for_the_model():
    training = column(["$12", "$13"])
    for model, cell in ((training, "7 USD"), (training, "7"), (column([12, 13]), "€7")):
        assert read_for(model, f"c,x\n{cell},5\n")[0].dense[0, 0] == 7
    with pytest.raises(InvalidInput, match=r"is in '¥', and must be in '\$'"):
        read_for(training, "c,x\n¥700,5\n")


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ("C,x\n1.250,5\n", 1250),
        ("c;x\n1.250;5\n", 1250),
        ('[{"c": "1.250", "x": 5}]', 1250),
        ('[{"c": 1.250, "x": 5}]', 1.25),
        ("c,x\n1.250,5.5\n", 1.25),
        ("c,x\n1250.125,5\n", 1250.125),
    ],
)
def test_thousands_in_training_are_thousands_in_a_row_that_cannot_show_it(data, expected):
    uploaded = Dataset({}, column(["1.250", "950", "2.300"], decimal="comma"))
    training = DATASETS.from_archive(DATASETS.to_archive(uploaded)).table
    assert read_for(training, data)[0].dense[0, 0] == expected


def test_a_unit_holds_for_the_model_and_in_a_merge():
    training, pounds = column(["12 kg", "13 kg"]), "C,x\n30 lb,5\n"
    assert read_for(training, "c,x\n7kg,5\n8,5\n")[0].dense[:, 0].tolist() == [7, 8]
    for use in (
        lambda: read_for(training, pounds),
        lambda: Encoding.learn(training).features(read(pounds)),
        lambda: merged([training, read(pounds)], "only"),
    ):
        with pytest.raises(InvalidInput, match="is in 'lb', and must be in 'kg'"):
            use()
    with pytest.raises(InvalidInput, match="must be in plain numbers"):
        Encoding.learn(column([12, 13])).features(training)
    levels = Encoding.learn(column(["12 kg", "13 kg", "heavy"]))
    assert levels.features(training).dense[:, 1].tolist() == [0, 1]


@pytest.mark.parametrize(
    "cells",
    [
        ["Jan-98", "Apr-24"],
        ["1998 Q1", "2024-q2"],
        ["Q1 1998", "2Q24"],
        ["1998m1", "2024M04"],
        ["1998 Jan", "4-2024"],
        ["1. Januar 1998", "1 de abril de 2024"],
        ["19980101T000000Z", "2024-W14"],
        ["1998/01", "Mon Apr 01 2024 00:00:00 GMT+0200 (CEST)"],
    ],
)
def test_months_quarters_and_weeks_are_their_first_day(cells):
    assert_array_equal(column(cells).dates["c"].astype("M8[s]"), np.array(["1998-01", "2024-04"], "M8[s]"))


@pytest.mark.parametrize(
    ("cells", "hours"),
    [
        (["5-Jan", "29-Feb"], 55 * 24),
        (["23:30:00", "25:30:00"], 2),
        (["0 days 02:00:00", "3 days 01:00:00"], 71),
    ],
)
def test_days_with_no_year_and_lengths_of_time_keep_their_distance(cells, hours):
    assert np.diff(column(cells).dates["c"]) == 3600 * hours


NESTED = [
    {"x": 1.5, "user": {"age": 30, "home": {"city": "Oslo"}}, "label": "a"},
    {"x": 2.5, "user": None, "label": "b"},
    {"x": 0.5, "user": {"age": 41, "home": {"city": "Bern"}}, "label": "a"},
]


@pytest.mark.parametrize("data", [json.dumps(NESTED), written(pl.DataFrame(NESTED).write_parquet)])
def test_objects_are_spread_as_pandas_does(data):
    flat = read(pd.json_normalize(NESTED).drop(columns="user").to_csv(index=False))
    assert content_id(read(data)) == content_id(flat)
    assert_array_equal(read_for(flat, data)[0].dense, [[1.5, 30, 1], [2.5, np.nan, np.nan], [0.5, 41, 0]])
    assert read(data, ignore=["user"]).types == {"x": "number"}


def test_an_object_that_is_null_has_missing_cells():
    rows, _ = read_for(read(json.dumps(NESTED)), json.dumps(NESTED[1:2]))
    assert_array_equal(rows.dense, [[2.5, np.nan, np.nan]])


def test_fasttext_lines_with_and_without_labels():
    table = read("__label__1 good, very good\n\n__label__2\tbad\nnot sure yet\n")
    assert table.labels.cells() == [1, 2, None]
    assert table.texts["text"].tolist() == ["good, very good", "bad", "not sure yet"]
    for text in ("fine, thanks\nawful\n", 'Text\n"fine, thanks"\nawful\n'):
        assert read_for(table, text)[0].texts[0].tolist() == ["fine, thanks", "awful"]
