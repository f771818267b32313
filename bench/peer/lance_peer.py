"""The peer: LanceDB's hybrid search with fastembed, called inside its own process.

Reads a job as JSON on stdin and prints its measurements as JSON. `bench/src/search/peer.rs`
describes both.
"""

import json
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any, TypedDict

import lancedb
import numpy as np
import pyarrow as pa
from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
from lancedb.index import FTS, BTree, HnswSq
from numpy.typing import NDArray

# The export that Dossier uses, in the full precision that is fastembed's default.
MODEL = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 384
MAX_TOKENS = 256
BATCH_ROWS = 20_000
CLIENTS = 16
SCHEMA = pa.schema(
    [("id", pa.string()), ("text", pa.string()), ("vector", pa.list_(pa.float32(), DIMENSIONS))]
)


class Question(TypedDict):
    text: str
    scope: str


class Job(TypedDict):
    folder: str
    rows: str
    vectors: str | None
    approximate: bool
    series: list[list[Question]]
    concurrent: list[Question]


def load_model() -> TextEmbedding:
    TextEmbedding.add_custom_model(
        MODEL, PoolingType.MEAN, normalization=True, sources=ModelSource(hf=MODEL), dim=DIMENSIONS
    )
    model = TextEmbedding(MODEL)
    inner: Any = model.model
    inner.tokenizer.enable_truncation(MAX_TOKENS)
    inner.tokenizer.enable_padding()
    return model


def batches(job: Job, model: TextEmbedding) -> Iterator[Any]:
    given: NDArray[np.float32] | None = None
    if job["vectors"]:
        given = np.memmap(job["vectors"], dtype=np.float32, mode="r").reshape(-1, DIMENSIONS)
    done = 0
    with Path(job["rows"]).open(encoding="utf-8") as lines:
        while rows := [json.loads(line) for line in islice(lines, BATCH_ROWS)]:
            texts = [f"{row.get('title', '')} {row['text']}".strip() for row in rows]
            if given is None:
                vectors = np.array(list(model.embed(texts)), dtype=np.float32)
            else:
                vectors = given[done : done + len(rows)]
            done += len(rows)
            column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), DIMENSIONS)
            yield pa.record_batch([[row["id"] for row in rows], texts, column], schema=SCHEMA)


def build(job: Job, model: TextEmbedding) -> Any:
    table = lancedb.connect(job["folder"]).create_table("rows", schema=SCHEMA)
    for batch in batches(job, model):
        table.add(batch)
    table.optimize()
    table.create_index("text", config=FTS())
    table.create_index("id", config=BTree())
    if job["approximate"]:
        table.create_index("vector", config=HnswSq(distance_type="cosine"))
    return table


def search(table: Any, model: TextEmbedding, question: Question) -> list[str]:
    vector = next(iter(model.embed([question["text"]])))
    query = table.search(query_type="hybrid").vector(vector).text(question["text"])
    if question["scope"]:
        query = query.where(f"id LIKE '{question['scope']}%'", prefilter=True)
    hits = query.distance_type("cosine").select(["id", "text"]).limit(10).to_arrow()
    return list(hits["id"].to_pylist())


def main() -> None:
    job: Job = json.load(sys.stdin)
    model = load_model()
    began = time.perf_counter()
    table = build(job, model)
    result: dict[str, Any] = {"index_seconds": time.perf_counter() - began, "series": []}
    for questions in job["series"]:
        milliseconds, rankings = [], []
        for question in questions:
            began = time.perf_counter()
            rankings.append(search(table, model, question))
            milliseconds.append((time.perf_counter() - began) * 1e3)
        result["series"].append({"milliseconds": milliseconds, "rankings": rankings})
    began = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as clients:
        answered = len(list(clients.map(lambda it: search(table, model, it), job["concurrent"])))
    result["per_second"] = answered / (time.perf_counter() - began)
    json.dump(result, sys.stdout)


if __name__ == "__main__":
    main()
