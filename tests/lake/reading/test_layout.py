import pytest

from cflib.lake.reading.layout import NO_SEPARATOR, find_layout


@pytest.mark.parametrize(
    ("text", "separator", "header", "first"),
    [
        ("user,item\n1,a", ",", ["user", "item"], ["1", "a"]),
        ("1;a;3,5\n2;b;4,5", ";", None, ["1", "a", "3,5"]),
        ("1::Up, Up::A|B\n2::Down::C|D", "::", None, ["1", "Up, Up", "A|B"]),
        ("1 a\n2 b", " ", None, ["1", "a"]),
        ("sep=|\nuser|item\n1,2|a,b", "|", ["user", "item"], ["1,2", "a,b"]),
        (
            "Sales,,\nDate,2024-01-01,\nuser,item,n\n1,a,2",
            ",",
            ["user", "item", "n"],
            ["1", "a", "2"],
        ),
        ("Sales, by day\nwho\twhat\n1\ta", "\t", ["who", "what"], ["1", "a"]),
        ("ann,tea\nbob,tea", ",", None, ["ann", "tea"]),
        ("1,2\n1,3,5\n2,3,4", ",", None, ["1", "2"]),
        ("1,2,a,b\n1,3,user,item", ",", None, ["1", "2", "a", "b"]),
        ("u1,i1\nu2,i2", ",", None, ["u1", "i1"]),
        ("1,2,page\n3,4,product", ",", None, ["1", "2", "page"]),
        (",user,item\n0,1,a", ",", ["", "user", "item"], ["0", "1", "a"]),
    ],
)
def test_separator_header_and_first_row(text, separator, header, first):
    layout = find_layout(text.split("\n"))
    assert (layout.separator, layout.header, layout.rows[0]) == (separator, header, first)


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("POST\n85123\n22423", ["POST", "85123", "22423"]),
        ("```csv\nitem\n1\n```", ["1"]),
        ("sep=,\nitem\n1", ["1"]),
        ("Item ID\n1", ["1"]),
        ("StockCode\n1", ["1"]),
        ("Items to leave out\nitem\n1", ["1"]),
        ("tea\nproduct\nmilk", ["tea", "product", "milk"]),
        ("green tea\nsalt, fine\nmilk", ["green tea", "salt, fine", "milk"]),
    ],
)
def test_a_list_loses_no_id_as_a_header(text, ids):
    layout = find_layout(text.split("\n"), ["StockCode"], id_list=True)
    assert (layout.separator, [row[0] for row in layout.rows]) == (NO_SEPARATOR, ids)
