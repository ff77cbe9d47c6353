"""Embedding texts with a sentence-transformers model that has been exported to ONNX.

A text goes through the model alone, without padding, so its embedding never depends on its
neighbours. One that is longer than the model's window is the mean of a few windows spread over it:
the first alone would make all pages with one long header look alike.
"""

import json
import os
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from minespark.errors import MinesparkError, extra
from minespark.runtime.options import require
from minespark.runtime.places import Place, parse_local_path

USUAL_WINDOW, MOST_WINDOWS = 256, 4  # tokens, and windows of a text
MOST_BYTES = 1 << 17  # of a text that are tokenised
MOST_UNKNOWN = 0.2  # of its tokens. A model sees all texts in a script that it lacks as one.
POOLINGS = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls"}


def _library(module: str) -> Any:
    return extra(module, "embed", "Embeddings of text")


def _file(model: str, *names: str) -> Path | None:
    """The first of these files that the model's folder or repository has."""
    model = parse_local_path(model) or model
    for name in names:
        if os.path.isdir(model):
            if (path := Path(model, name)).exists():
                return path
            continue
        hub = _library("huggingface_hub")
        try:
            return Path(hub.hf_hub_download(model, name))
        except hub.errors.EntryNotFoundError:
            continue
        except (OSError, ValueError) as error:
            raise MinesparkError(f"Cannot fetch the model {model}: {error}") from None
    return None


def _settings(model: str, name: str) -> Any:
    return json.loads(path.read_bytes()) if (path := _file(model, name)) else {}


class Encoder(NamedTuple):
    weights: Place
    tokenizer: Place
    window: int
    pooling: str

    @classmethod
    def fetch(cls, model: str) -> "Encoder":
        """From a folder, or from the Hugging Face hub into its cache on this machine."""
        _library("onnxruntime")
        weights, tokenizer = (
            _file(model, "onnx/model.onnx", "model.onnx"),
            _file(model, "tokenizer.json"),
        )
        if not (weights and tokenizer):
            raise MinesparkError(
                f"Cannot find onnx/model.onnx and tokenizer.json in {model}. Name a folder that "
                "has them, or a model on the Hugging Face hub, such as Xenova/all-MiniLM-L6-v2."
            )
        layers = {module["type"].rpartition(".")[2] for module in _settings(model, "modules.json")}
        modes = [k for k, on in _settings(model, "1_Pooling/config.json").items() if on is True]
        modes = [POOLINGS.get(mode) for mode in modes if mode.startswith("pooling")] or ["mean"]
        require(
            layers <= {"Transformer", "Pooling", "Normalize"} and modes in (["mean"], ["cls"]),
            f"{model} has more than mean or CLS pooling. Embed with it yourself, into a column.",
        )
        window = _settings(model, "sentence_bert_config.json").get("max_seq_length", USUAL_WINDOW)
        return cls(Place.of(weights), Place.of(tokenizer), window, str(modes[0]))

    def shared(self, folder: Place) -> "Encoder":
        """With its files where every executor can read them."""
        weights, tokenizer = folder.unique(), folder.unique()
        weights.write(self.weights.read())
        tokenizer.write(self.tokenizer.read())
        return self._replace(weights=weights, tokenizer=tokenizer)

    def embed(self, texts: pa.Array | pa.ChunkedArray) -> np.ndarray:
        """Zeros stand for a text that is blank, or that the model cannot read."""
        session, tokenizer, unknown = _loaded(self)
        result = np.zeros((len(texts), self._pooled(session, [0]).size), np.float32)
        marked, plain = (tokenizer.encode("a", add_special_tokens=on).ids for on in (True, False))
        before, after = marked[: marked.index(plain[0])], marked[marked.index(plain[-1]) + 1 :]
        room = self.window - len(before) - len(after)
        for row, text in enumerate(texts.to_pylist()):
            words = (text or b"")[:MOST_BYTES].decode(errors="ignore")
            ids = tokenizer.encode(words, add_special_tokens=False).ids
            if ids and ids.count(unknown) <= MOST_UNKNOWN * len(ids):
                count = min(-(-len(ids) // room), MOST_WINDOWS)
                for start in np.linspace(0, max(0, len(ids) - room), count).astype(int):
                    result[row] += self._pooled(session, before + ids[start : start + room] + after)
        return result

    def _pooled(self, session: Any, ids: list[int]) -> np.ndarray:
        tokens = np.array([ids], np.int64)
        known = {
            "input_ids": tokens,
            "attention_mask": 0 * tokens + 1,
            "token_type_ids": 0 * tokens,
        }
        states = session.run(None, {i.name: known[i.name] for i in session.get_inputs()})[0][0]
        if states.ndim == 1:  # the export has pooled them
            return states
        return states[0] if self.pooling == "cls" else states.mean(axis=0)


@lru_cache(maxsize=1)
def _loaded(encoder: Encoder) -> tuple[Any, Any, int | None]:
    runtime, description = _library("onnxruntime"), encoder.tokenizer.read().decode()
    runtime.disable_telemetry_events()
    (tokenizers := _library("tokenizers")).set_max_threads(1)
    settings = runtime.SessionOptions()
    settings.intra_op_num_threads = settings.inter_op_num_threads = 1  # a task has one core
    try:
        session = runtime.InferenceSession(
            encoder.weights.read(), settings, ["CPUExecutionProvider"]
        )
        described = json.loads(description) | {"truncation": None, "padding": None}
        tokenizer = tokenizers.Tokenizer.from_str(json.dumps(described)).compile()
    except Exception as error:  # neither library has a class for its errors
        raise MinesparkError(f"Cannot load the model: {error}") from None
    name = described["model"].get("unk_token")
    return (
        session,
        tokenizer,
        tokenizer.token_to_id(name) if name else described["model"].get("unk_id"),
    )
