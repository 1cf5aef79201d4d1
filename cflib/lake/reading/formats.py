"""Which format a file or folder holds."""

from pathlib import PurePosixPath

from cflib.columns import listed
from cflib.errors import InputError
from cflib.lake.files import Location

EXTENSIONS = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ".data"), "csv"),
    ".orc": "orc",
    ".avro": "avro",
}
# Read as plain Parquet, these tables would bring back their deleted rows.
TABLE_MARKERS = {"_delta_log": "delta", ".hoodie": "hudi"}
MAX_SHOWN = 8


def format_by_name(name: str) -> str | None:
    """From the last known extension, as in events.csv.gz and part-0.gz.parquet."""
    suffixes = reversed(PurePosixPath(name.lower()).suffixes)
    return next((EXTENSIONS[suffix] for suffix in suffixes if suffix in EXTENSIONS), None)


def is_hidden(name: str) -> bool:
    """Spark passes over these."""
    return name.startswith(("_", ".")) and "=" not in name


def table_format(folder: Location) -> str | None:
    return next((TABLE_MARKERS[name] for name in folder.names() if name in TABLE_MARKERS), None)


def first_files(location: Location, nested: bool) -> tuple[Location, list[str]]:
    """A folder of this table's files, and their names. Only `nested` may have plain subfolders."""
    names = [name for name in location.names() if not is_hidden(name)]
    # Asking about each of many files is slow on object stores, and a known extension says enough.
    unknown = [name for name in names if "=" in name or not format_by_name(name)]
    doubtful = names if len(names) <= MAX_SHOWN else unknown[:MAX_SHOWN]
    folders = [name for name in doubtful if (location / name).is_folder()]
    if not nested and (tables := [name for name in folders if "=" not in name]):
        raise InputError(
            f"{location} holds the folders {listed(tables)}, not one table. Give one, such as "
            f"{location / ('events' if 'events' in tables else tables[0])}; or, if together they "
            "are one table, add --reader-option recursiveFileLookup=true."
        )
    for name in folders:
        folder, files = first_files(location / name, nested)
        if files:
            return folder, files
    return location, [name for name in names if name not in folders]
