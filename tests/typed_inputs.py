"""Writes tables as Hugging Face, Spark and spreadsheet libraries do."""

import io
import json
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

IMAGE = {"_type": "Image"}
IMAGE_TYPE = pa.struct({"bytes": pa.binary(), "path": pa.string()})


def parquet(table, **settings):
    stream = io.BytesIO()
    pq.write_table(pa.table(table), stream, **settings)
    return stream.getvalue()


def classes(*names):
    return {"names": names, "_type": "ClassLabel"}


def hugging_face(columns, **features):
    """Returns a table with these features recorded in its schema."""
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    return pa.table(columns).replace_schema_metadata(metadata)


def image_cells(*contents):
    return pa.array([{"bytes": content, "path": "a"} for content in contents], IMAGE_TYPE)


def sheet(*lines, merge=(), edit=lambda sheet: None):
    """Returns the bytes of a workbook with these rows, after `edit` has changed its sheet."""
    book = openpyxl.Workbook()
    for line in lines:
        book.active.append(line)
    for cells in merge:
        book.active.merge_cells(cells)
    edit(book.active)
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def with_results(workbook, *results, was_calculated=False):
    """Stores a result for each formula. Unless it was calculated, it is as XlsxWriter has it."""
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook)) as old, zipfile.ZipFile(stream, "w") as new:
        for name in old.namelist():
            xml = old.read(name).decode().replace("<v />", "<v></v>").replace("<v/>", "<v></v>")
            for result in results:
                xml = xml.replace("<v></v>", f"<v>{result}</v>", 1)
            new.writestr(name, xml.replace('fullCalcOnLoad="1"', "") if was_calculated else xml)
    return stream.getvalue()
