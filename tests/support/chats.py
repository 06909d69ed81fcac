"""Chat transcripts as JSON Lines."""

import json


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def chat(text, label):
    return {
        "messages": [
            {"role": "system", "content": "Judge."},
            {"role": "user", "content": text},
            {"role": "assistant", "content": label},
        ]
    }
