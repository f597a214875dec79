"""Turns a BERT or XLM-R checkpoint into an int8 CTranslate2 model, without PyTorch."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import common_spec, transformer_spec
from safetensors.numpy import load_file

from store_config.tokens import SENTENCEPIECE

SOURCE_FILES = ["config.json", "tokenizer.json", "model.safetensors"]
_POOLING = "1_Pooling/config.json"
OPTIONAL_FILES = [SENTENCEPIECE, _POOLING]


def convert(source: Path, target: Path) -> None:
    """Write the model, its tokenizer and, for a cross-encoder, its scoring layer to `target`."""
    config = json.loads((source / "config.json").read_bytes())
    if config["model_type"] not in ("bert", "xlm-roberta") or config["hidden_act"] != "gelu":
        raise ValueError("only BERT and XLM-R encoders run locally")
    weights = {
        name.removeprefix("roberta.").removeprefix("bert."): array.astype(np.float32, copy=False)
        for name, array in load_file(source / "model.safetensors").items()
    }
    spec = _specification(config, weights)
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(target))
    # The model is given token ids, so loading a vocabulary would only cost time and memory.
    (target / "vocabulary.json").write_text('["0"]')
    tokens = SENTENCEPIECE if (source / SENTENCEPIECE).exists() else "tokenizer.json"
    shutil.copyfile(source / tokens, target / tokens)
    (target / "pooling.txt").write_text(_pooling(source / _POOLING))
    for head in ("classifier.out_proj", "classifier"):
        if f"{head}.weight" in weights:
            row = np.append(weights[f"{head}.weight"][0], weights[f"{head}.bias"][0])
            np.save(target / "head.npy", row)


def _pooling(file: Path) -> str:
    """How the model's makers turn its tokens' vectors into one: `mean`, `cls` or `max`."""
    config = json.loads(file.read_bytes()) if file.exists() else {}
    # Older sentence-transformers wrote a flag for each mode, as in `pooling_mode_cls_token`.
    flagged = [key.split("_")[2] for key in config if "_mode_" in key and config[key]]
    mode = config.get("pooling_mode") or "+".join(flagged) or "mean"
    if mode not in ("mean", "cls", "max"):
        raise ValueError(f"its pooling is {mode}, and only mean, cls and max run locally")
    return str(mode)


def _specification(config: dict[str, Any], weights: dict[str, np.ndarray]) -> Any:
    def linear(layer: Any, *names: str) -> None:
        layer.weight = np.concatenate([weights[f"{name}.weight"] for name in names])
        layer.bias = np.concatenate([weights[f"{name}.bias"] for name in names])

    def norm(layer: Any, name: str) -> None:
        layer.gamma, layer.beta = (weights[f"{name}.LayerNorm.{x}"] for x in ("weight", "bias"))

    encoder = transformer_spec.TransformerEncoderSpec(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        pre_norm=False,
        activation=common_spec.Activation.GELU,
        layernorm_embedding=True,
        num_source_embeddings=2,
        embeddings_merge=common_spec.EmbeddingsMerge.ADD,
    )
    encoder.scale_embeddings = False
    for table, name in zip(encoder.embeddings, ("word", "token_type"), strict=True):
        table.weight = weights[f"embeddings.{name}_embeddings.weight"]
    first = 2 if config["model_type"] == "xlm-roberta" else 0
    encoder.position_encodings.encodings = weights["embeddings.position_embeddings.weight"][first:]
    norm(encoder.layernorm_embedding, "embeddings")
    for number, layer in enumerate(encoder.layer):
        at = f"encoder.layer.{number}"
        projections = (f"{at}.attention.self.{name}" for name in ("query", "key", "value"))
        linear(layer.self_attention.linear[0], *projections)
        linear(layer.self_attention.linear[1], f"{at}.attention.output.dense")
        norm(layer.self_attention.layer_norm, f"{at}.attention.output")
        linear(layer.ffn.linear_0, f"{at}.intermediate.dense")
        linear(layer.ffn.linear_1, f"{at}.output.dense")
        norm(layer.ffn.layer_norm, f"{at}.output")

    # XLM-R's classifier starts with the layer that BERT calls its pooler.
    pooler = next((n for n in ("classifier.dense", "pooler.dense") if f"{n}.bias" in weights), None)
    spec = transformer_spec.TransformerEncoderModelSpec(encoder, pooling_layer=bool(pooler))
    if pooler:
        linear(spec.pooler_dense, pooler)
    spec.register_vocabulary([str(n) for n in range(config["vocab_size"])])
    spec.config.unk_token = "0"
    spec.config.layer_norm_epsilon = config["layer_norm_eps"]
    return spec
