"""Exchanges the same rows between skep, Hive and pyarrow, in every format that they share."""

import base64
import os
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from pyarrow import concat_tables, orc, parquet

HIVE = os.environ["HIVE"]
ROWS = 3000
COLUMNS = """id INT, tiny TINYINT, big BIGINT, f FLOAT, d DOUBLE, ok BOOLEAN, s STRING,
    vc VARCHAR(8), ch CHAR(4), bin BINARY, day DATE, ts TIMESTAMP, price DECIMAL(12,2),
    tags ARRAY<STRING>, attrs MAP<STRING,INT>, place STRUCT<city:STRING,zip:INT>"""
# Each table's format, and its properties.
FORMATS = {
    "text": ("TEXTFILE", ""),
    "sequence": ("SEQUENCEFILE", ""),
    "rc": ("RCFILE", ""),
    "avro": ("AVRO", ""),
    "parquet": ("PARQUET", ""),
    "orc_zlib": ("ORC", ""),
    "orc_snappy": ("ORC", "TBLPROPERTIES ('orc.compress'='SNAPPY')"),
    "orc_plain": ("ORC", "TBLPROPERTIES ('orc.compress'='NONE', 'orc.write.format'='0.11')"),
}
BUCKET_KEYS = ["big", "s, tiny", "day, price, vc, ok, d"]
FILTER = "id > 2900 AND s >= 'a' AND day > DATE '1950-01-01' AND price > 0"

Row = list[Any]


def make_rows() -> list[Row]:
    """Runs, outliers, repeats and NULLs, so that writers use all their encodings."""
    draw = random.Random(7)
    words = ["a", "bb", "北区", "more than twelve bytes"]
    rows = []
    for number in range(ROWS):
        millis = timedelta(milliseconds=draw.randrange(10**12))
        values = [
            draw.randrange(-128, 128),
            draw.randrange(-(2**40), 2**40) if number % 97 == 0 else draw.randrange(100),
            draw.randrange(-999, 999) / 4,
            draw.randrange(-999, 999) / 8,
            number % 3 == 0,
            draw.choice(words),
            f"v{number}",
            draw.choice(["abcd", "wxyz"]),
            f"b{number % 7}".encode(),
            date(1930, 1, 1) + timedelta(days=draw.randrange(40_000)),
            datetime.fromisoformat("1955-01-01") + millis,
            Decimal(draw.randrange(-(10**11), 10**11)).scaleb(-2),
            draw.choices(words, k=draw.randrange(1, 4)),
            [(draw.choice(words), number)],
            {"city": draw.choice(words), "zip": draw.choice([None, number])},
        ]
        rows.append([number, *(None if draw.random() < 0.1 else value for value in values)])
    return rows


def as_text(value: object, level: int = 1) -> str:
    if value is None:
        return "\\N"
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return chr(level).join(as_text(item, level + 1) for item in value)
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def table(name: str, folder: Path, stored: tuple[str, str], buckets: str = "") -> str:
    return (
        f"CREATE EXTERNAL TABLE {name} ({COLUMNS}) {buckets} STORED AS {stored[0]}"
        f" LOCATION '{folder / name}' {stored[1]};"
    )


def written_by(writer: str, folder: Path) -> list[str]:
    return [table(f"{writer}_{name}", folder, stored) for name, stored in FORMATS.items()]


def writing(writer: str, folder: Path) -> list[str]:
    """The statements that copy the source into every format, and into buckets."""
    inserts = " ".join(f"INSERT INTO {writer}_{name} SELECT *" for name in FORMATS)
    script = [*written_by(writer, folder), f"FROM source {inserts};"]
    for index, keys in enumerate(BUCKET_KEYS):
        name = f"{writer}_buckets_{index}"
        stored = ("TEXTFILE", "TBLPROPERTIES ('bucketing_version'='1')")
        script.append(table(name, folder, stored, f"CLUSTERED BY ({keys}) INTO 5 BUCKETS"))
        script.append(f"INSERT OVERWRITE TABLE {name} SELECT * FROM source;")
    return script


def select(name: str, label: str = "", condition: str = "true") -> str:
    return f"SELECT '{label or name}', t.* FROM {name} t WHERE {condition};"


def run(command: list[str], folder: Path, statements: list[str]) -> dict[str, list[str]]:
    """The sorted rows of the script's queries, by the label in their first column."""
    script = folder / "script.hql"
    script.write_text("\n".join([table("source", folder, FORMATS["text"]), *statements]))
    with tempfile.TemporaryDirectory() as warehouse:
        output = subprocess.run(
            [*command, "--warehouse", warehouse, "-S", "-f", str(script)],
            check=True,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            env={**os.environ, "TZ": "UTC"},
        )
    rows = defaultdict(list)
    for line in sorted(output.stdout.splitlines()):
        label, _, row = line.partition("\t")
        rows[label].append(row)
    return rows


def bucket_ids(folder: Path) -> list[tuple[int, str]]:
    """The bucket and the id of each row."""
    return sorted(
        (int(path.name.split("_")[0]), line.split("\x01")[0])
        for path in folder.glob("0*")
        for line in path.read_text().splitlines()
    )


def agree(claim: str, found: list[Any], expected: list[Any]) -> bool:
    if expected and found == expected:
        print(f"ok: {claim}")
        return True
    first = next((pair for pair in zip(found, expected, strict=False) if pair[0] != pair[1]), "")
    print(f"FAILED: {claim}: {len(found)} rows of {len(expected)} {first}")
    return False


def exchange_with_pyarrow(folder: Path, rows: list[Row]) -> tuple[list[bool], list[str]]:
    """Reads skep's files and writes them again. Also gives the tables that it wrote."""
    results, copies = [], []
    for name, (stored, _) in FORMATS.items():
        module = {"ORC": orc, "PARQUET": parquet}.get(stored)
        if module is None:
            continue
        files = sorted((folder / f"skep_{name}").glob("0*"))
        found = concat_tables([module.read_table(path) for path in files])
        values = sorted(list(row.values()) for row in found.to_pylist())
        results.append(agree(f"pyarrow reads skep_{name}", values, rows))
        codec = {"orc_zlib": "zstd", "orc_snappy": "lz4"}.get(name, "snappy")
        (folder / f"pyarrow_{name}").mkdir()
        module.write_table(found, folder / f"pyarrow_{name}" / "part", compression=codec)
        copies.append(f"pyarrow_{name}")
    return results, copies


def check(binary: str, folder: Path) -> list[bool]:
    rows, skep = make_rows(), [binary, "sql"]
    (folder / "source").mkdir()
    (folder / "source" / "rows").write_text("".join(f"{as_text(row)}\n" for row in rows))
    queries = [select("source"), select("source", "filtered", FILTER)]
    expected = run(skep, folder, [*writing("skep", folder), *queries])

    names = ["source", *(f"skep_{name}" for name in FORMATS)]
    script = [*written_by("skep", folder), *map(select, names), *writing("hive", folder)]
    script += ["SET hive.optimize.index.filter=true;", select("skep_orc_zlib", "filtered", FILTER)]
    found = run([HIVE], folder, script)
    results = [agree(f"Hive reads {name}", found[name], expected["source"]) for name in names]
    results.append(agree("Hive filters by statistics", found["filtered"], expected["filtered"]))
    for index, keys in enumerate(BUCKET_KEYS):
        ours, theirs = (bucket_ids(folder / f"{who}_buckets_{index}") for who in ("skep", "hive"))
        results.append(agree(f"buckets by {keys} are Hive's", ours, theirs))

    read, copies = exchange_with_pyarrow(folder, rows)
    names = [*(f"hive_{name}" for name in FORMATS), *copies]
    script = [*written_by("hive", folder), *written_by("pyarrow", folder), *map(select, names)]
    found = run(skep, folder, [*script, select("hive_orc_zlib", "filtered", FILTER)])
    read += [agree(f"skep reads {name}", found[name], expected["source"]) for name in names]
    read.append(agree("skep filters by statistics", found["filtered"], expected["filtered"]))
    return results + read


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if all(check(sys.argv[1], Path(scratch))) else 1)
