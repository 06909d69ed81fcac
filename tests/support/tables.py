"""One table in several forms."""

import csv
import io

import pyarrow as pa
import pyarrow.parquet as pq

from despur.core.corpus.loading import read_corpus
from despur.core.files.options import ReadOptions, pair_inputs
from tests.conftest import generated_rows

TRICKY = [("Café “déjà vu”, très bien; naïve", "good"), ('She said "no" twice', "bad"), ("NA", "bad"), ("null", "good")]


ROWS = [*generated_rows(40), *TRICKY]


RECORDS = [{"text": text, "label": label} for text, label in ROWS]


def delimited(rows=ROWS, header=(("text", "label"),), **dialect):
    csv.writer(buffer := io.StringIO(), **dialect).writerows([*header, *rows])
    return buffer.getvalue()


def parquet():
    pq.write_table(pa.Table.from_pylist(RECORDS), buffer := io.BytesIO())
    return buffer.getvalue()


def rows_in(*paths, labels=(), **options):
    data = read_corpus(pair_inputs(paths, (), labels), ReadOptions(**options)).dataset()
    return [(text, data.labels.names[label]) for text, label in zip(data.texts.cells(), data.labels.codes, strict=True)]
