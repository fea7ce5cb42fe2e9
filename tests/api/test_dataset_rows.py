"""The rows of a stored data set, as they were read."""

import pytest

FILE = """\
Kunde;city;income;opened;sector;note;place;paid;secret
a1;Lyon;2.500,50;14.01.2026;retail;=1+1 is what she wrote on the form;[1, 2];yes;x
a2;Évry;;20.01.2026;;nothing much to say of this one;;;y
a3;Lyon;900,00;;retail;asked twice for more time to pay;[3, 4.5];no;z
"""
OPTIONS = {"id": "Kunde", "task": "city", "ignore": "secret"}


def rows_of(api, content, **options):
    return f"/datasets/{api.call('/datasets', content=content, params=options)['dataset_id']}/rows"


def test_each_type_of_cell_comes_back_in_the_order_asked_for(api):
    reply = api.get(rows_of(api, FILE, **OPTIONS, label="paid"), params={"rows": [2, 1]}).json()
    assert (reply["rows"], reply["likely_labels"]) == ([2, 1], [])
    assert [tuple(column.values()) for column in reply["columns"]] == [
        ("Kunde", "id", ["a3", "a2"]),
        ("city", "task", ["Lyon", "Évry"]),
        ("paid", "label", ["no", None]),
        ("income", "feature", [900, None]),
        ("opened", "feature", [None, "2026-01-20"]),
        ("sector", "feature", ["retail", None]),
        ("note", "feature", ["asked twice for more time to pay", "nothing much to say of this one"]),
        ("place", "feature", ["[3.0,4.5]", None]),
    ]


def test_by_default_it_gives_the_first_rows_and_the_likely_labels(api):
    reply = api.get(rows_of(api, FILE, **OPTIONS)).json()
    assert (reply["rows"], reply["likely_labels"][0]) == ([0, 1, 2], "paid")


def test_as_csv_a_formula_stays_text(api):
    reply = api.get(rows_of(api, FILE, **OPTIONS), params={"rows": 0}, headers={"accept": "text/csv"})
    assert reply.text.splitlines() == [
        "row,Kunde,city,income,opened,sector,paid,note,place",
        '0,a1,Lyon,2500.5,2026-01-14,retail,yes,\'=1+1 is what she wrote on the form,"[1.0,2.0]"',
    ]


def test_a_sparse_row_is_its_stored_cells(api):
    reply = api.get(rows_of(api, "1 3:1 700:2.5\n0 5:1\n")).json()
    assert reply["columns"][-1]["cells"] == ["3:1 700:2.5", "5:1"]


@pytest.mark.parametrize("row", [3, -1, "x"])
def test_a_row_that_is_not_there_is_refused(api, row):
    reply = api.get(rows_of(api, FILE, **OPTIONS), params={"rows": row})
    assert reply.status_code == 422
    assert "rows" in reply.json()["detail"].partition(":")[0]
