"""The function of python-bolt.yaml."""

import pyarrow as pa
import pyarrow.compute as pc


def process(batch: pa.RecordBatch) -> dict[str, pa.Array]:
    words = pc.list_flatten(pc.utf8_split_whitespace(batch["line"]))
    return {"word": words.filter(pc.not_equal(words, ""))}
