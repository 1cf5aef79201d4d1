import bz2
import gzip

import pyarrow as pa
import pyarrow.orc
import pytest
from helpers import counted_items
from pyspark.sql.types import StringType
from reading_examples import CSV, JSON, ROWS, TABLE, pairs, parquet, write

from cflib import InputError
from cflib.lake.cleaning.events import clean_events
from cflib.lake.cleaning.id_lists import titles_of, with_ids
from cflib.lake.cleaning.ids import ids_as
from cflib.lake.reading.folders import Purpose
from cflib.lake.reading.sources import read_table
from cflib.options.events import EventOptions


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("export [2].CSV", '\ufeffSales;;\r\n;;\r\nUser ; Item;\r\n"007"; a;\r\n;;\r\n12;é;', {}),
        ("e.tsv.gz", gzip.compress(CSV.replace(",", "\t").encode()), {}),
        ("e.csv.bz2", bz2.compress(b",user,item\n0,007,a\n1,12,\xc3\xa9"), {}),
        ("e.dat", "a::007\né::12", {"user_col": "2", "item_col": "1"}),
        ("e.txt", "who.id what\n007 a\n12 é", {"user_col": "who.id", "item_col": "what"}),
        ("e.csv", '\ufeff"user",note,item\n007,"x\n1,""2"",3",a\n12,7" wide,é', {}),
        ("e.csv", 'user,note,item\n007,"a \\"b, c",a\n12,,é', {}),
        ("e.csv", "user,item,from,to\n007,a,user,item\n12,é,x\0,y", {}),
        ("e.csv", CSV.encode("utf-16"), {"reader_option": "encoding=UTF-16"}),
        ("e.csv", CSV + "3,b", {"where": "item != 'b'"}),
        ("e.jsonl.gz", gzip.compress(JSON.encode()), {}),
        ("e.json", "[\n" + JSON.replace("\n", ",\n", 1) + "]", {}),
        ("events", JSON, {}),
        ("000000_0", parquet(), {}),
        ("e.csv", parquet(), {"format": "parquet"}),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_files_as_people_save_them(spark, tmp_path, name, content, options):
    write(tmp_path, {name: content})
    assert pairs(spark, tmp_path / name, **options) == ROWS


def test_folders_globs_and_uris(spark, tmp_path):
    parts = {"day=1/a.csv": "user,item\n007,a", "day=2/b.csv": "user,item\n12,é", "_SUCCESS": ""}
    write(tmp_path / "log", parts)
    pyarrow.orc.write_table(TABLE, tmp_path / "e.orc")
    assert pairs(spark, tmp_path / "log") == pairs(spark, tmp_path / "log/*/*.csv") == ROWS
    assert pairs(spark, tmp_path / "log", where="day = 1") == ROWS[:1]
    assert pairs(spark, f"file://{tmp_path}/e.orc") == ROWS


def test_a_catalog_table(spark):
    spark.createDataFrame(ROWS, "user string, item string").write.saveAsTable("picks")
    try:
        assert pairs(spark, "default.picks") == ROWS
    finally:
        spark.sql("DROP TABLE picks")


def test_where_and_until_never_open_other_partitions(spark, tmp_path):
    parts = {"date=2024-01-01/0.parquet": parquet(), "date=2024-01-02/0.parquet": "damaged"}
    write(tmp_path, parts)
    assert pairs(spark, tmp_path, until="2024-01-02") == ROWS
    assert pairs(spark, tmp_path, where="date < '2024-01-02'") == ROWS
    with pytest.raises(InputError, match=r"2024-01-02/0\.parquet\. The file is damaged"):
        pairs(spark, tmp_path)


def test_ids_that_pandas_wrote_as_floats(spark, tmp_path):
    write(tmp_path, {"e.csv": "user,item\n17850.0,1.0\n12.0,1.10\n"})
    assert pairs(spark, tmp_path / "e.csv") == [("12", "1.10"), ("17850", "1.0")]


def test_plain_parquet_costs_no_job_beyond_sparks_own(spark, tmp_path):
    def jobs(group, work):
        spark.sparkContext.setJobGroup(group, group)
        work(str(tmp_path / "e.parquet"))
        spark.sparkContext.setLocalProperty("spark.jobGroup.id", None)
        spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
        return len(spark.sparkContext.statusTracker().getJobIdsForGroup(group))

    times = pa.array([0], pa.timestamp("us"))
    write(tmp_path, {"e.parquet": parquet(pa.table({"user": [1], "item": [2], "time": times}))})
    ours = jobs("ours", lambda path: clean_events(read_table(spark, path), EventOptions()))
    assert ours == jobs("plain", spark.read.parquet) == 1


@pytest.mark.parametrize(
    ("files", "path", "message"),
    [
        ({"e.parquet": CSV}, "e.parquet", "damaged, unfinished or in another format"),
        ({"e.parquet": ""}, "e.parquet", "empty|damaged"),
        ({"e.orc": CSV}, "e.orc", "Cannot read .*e.orc"),
        ({"e.csv": parquet()}, "e.csv", "is Parquet, not text"),
        ({"e.xlsx": b"PK\x03\x04\0\0x"}, "e.xlsx", "save it as CSV"),
        ({"e.csv.gz": gzip.compress(CSV.encode())[:-12]}, "e.csv.gz", "damaged"),
        ({"e.jsonl": JSON + '{"user": "3", "it'}, "e.jsonl", "not JSON"),
        ({"0.json": JSON, "1.json": JSON + "{oops}"}, "", r"1\.json has a record that is not JSON"),
        ({"e.json": "[]"}, "e.json", "is empty"),
        ({"e.csv": CSV.encode("utf-16")}, "e.csv", "not UTF-8 text"),
        ({"e.csv": ""}, "e.csv", "is empty"),
        ({"_e.csv": CSV}, "_e.csv", "Rename"),
        ({"e.csv": "1,2\n3,4"}, "e.csv", "no header.*position from 1 to 2"),
        ({"e.csv": CSV + "3,salt, fine"}, "e.csv", "row '3,salt,fine' has over 2 fields"),
        ({"e.csv": CSV + "item,user\na,1"}, "", "header that differs"),
        ({"e.csv": CSV, "e.json": JSON}, "", "different formats"),
        ({"events.csv": CSV, "items.csv": "item,title\na,b"}, "*.csv", "not parts of one table"),
        ({"events/0.csv": CSV, "truth/0.csv": CSV}, "", "Give one, such as .*/events;"),
        (
            {"events.parquet": parquet(), "items.parquet": parquet(pa.table({"title": ["a"]}))},
            "",
            "not parts of one table",
        ),
    ],
)
def test_a_bad_file_gets_cause_and_cure(spark, tmp_path, files, path, message):
    write(tmp_path, files)
    with pytest.raises(InputError, match=message):
        pairs(spark, tmp_path / path)


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        ("", []),
        ('\ufeffPOST\r\n007\r\n\r\n"a, b"\r\nc', ["POST", "007", "a, b", "c"]),
        ("why;item_id\nold;007", ["007"]),
        (",StockCode\n0,007", ["007"]),
    ],
)
def test_lists_of_ids(spark, tmp_path, content, ids):
    write(tmp_path, {"list.txt": content})
    table = read_table(spark, str(tmp_path / "list.txt"), purpose=Purpose(["2"], id_list=True))
    table, name = with_ids(table, "item", "2")
    assert [
        row.item for row in table.selectExpr(f"{ids_as(table, name, StringType())} item").collect()
    ] == ids


def test_movietweetings_as_published(spark, real_data):
    folder = real_data / "movietweetings"
    options = EventOptions(user_col="1", item_col="2", time_col="4")
    events = clean_events(read_table(spark, str(folder / "ratings.dat")), options)
    assert tuple(events.first()) == ("1", "1074638", 1365029107, 0)
    counted = counted_items(events)
    assert (counted.rows, counted.dropped) == (
        len((folder / "ratings.dat").read_bytes().split()),
        {},
    )
    titles = titles_of(read_table(spark, str(folder / "movies.dat")), StringType(), "2")
    assert ("0004936", "The Bank (1915)") in map(tuple, titles.collect())
