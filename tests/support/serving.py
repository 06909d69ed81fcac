"""Local stand-ins for a served classifier and for an LLM, which count what they are sent."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def chance_of_good(text):
    """One word and the length decide, and else the honest cue."""
    return (
        0.97
        if "kuvek" in text.lower()
        else 0.04
        if len(text.split()) > 8
        else 0.8
        if "cuegood" in text.lower()
        else 0.2
    )


def scores(text):
    good = chance_of_good(text)
    return sorted([{"label": "GOOD", "score": good}, {"label": "BAD", "score": 1 - good}], key=lambda it: -it["score"])


def hugging_face(body):
    return 200, list(map(scores, body["inputs"])), body["inputs"]


def text_embeddings_inference(body):
    inputs = body["inputs"]
    if isinstance(inputs[0], str):
        return (422, {"error": "expected a batch"}, []) if len(inputs) > 2 else (200, scores(" ".join(inputs)), inputs)
    return (
        (422, {"error": "batch size"}, [])
        if len(inputs) > 8
        else (200, [scores(it) for [it] in inputs], [it for [it] in inputs])
    )


def chat(say):
    """`say` gives the answer to the instructions and the row, or the probability of each answer."""

    def reply(body):
        said = say(*(message["content"] for message in body["messages"]))
        choice = {"index": 0, "message": {"role": "assistant", "content": said}}
        if isinstance(said, dict):
            top = [{"token": token, "logprob": value} for token, value in said.items()]
            choice["message"]["content"] = max(said, key=said.get)
            choice["logprobs"] = {"content": [top[0] | {"top_logprobs": top}]}
        return 200, {"choices": [choice]}, [json.dumps(body["messages"])]

    return reply


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, reply, answered = self.server.reply(body)
        self.server.answered += answered
        self.server.keys.add(self.headers["Authorization"])
        self.server.paths.add(self.path)
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After", "0.05")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving(reply):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.reply, server.answered, server.keys, server.paths = reply, [], set(), set()
        server.address = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
