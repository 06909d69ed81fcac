"""Records as logs and tracing tools export them."""

import json

from tests.conftest import write_rows

NUMBERS = {"bad": "0", "good": "1"}


SYSTEM = {"role": "system", "content": "Say whether the review is good or bad."}


def as_csv(path, records):
    def cell(value):
        return json.dumps(value) if isinstance(value, list | dict) else value

    return write_rows(path, [map(cell, record.values()) for record in records], records[0])


def user(text):
    return {"role": "user", "content": text}


def scored(answer):
    return [{"label": label, "score": 0.8 if label == answer else 0.2} for label in NUMBERS]
