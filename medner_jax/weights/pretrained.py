"""From a published BERT or ChineseBERT checkpoint to the encoder's parameters."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import safetensors
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict

from medner_jax.encoding.vocabulary import Vocabulary
from medner_jax.errors import MednerError
from medner_jax.files import read_json
from medner_jax.nn.bert import ACTIVATIONS, Architecture, Bert
from medner_jax.nn.tagger import Params, blank_rows
from medner_jax.weights.hub import EncoderFiles
from medner_jax.weights.torch_file import read_torch_file

_WORDS = "embeddings.word_embeddings.weight"
_MODULES = {
    "embeddings/word": "embeddings.word_embeddings",
    "embeddings/position": "embeddings.position_embeddings",
    "embeddings/token_type": "embeddings.token_type_embeddings",
    "embeddings/norm": "embeddings.LayerNorm",
    "embeddings/fusion/pinyin": "embeddings.pinyin_embeddings.embedding",
    "embeddings/fusion/pinyin_conv": "embeddings.pinyin_embeddings.conv",
    "embeddings/fusion/glyph": "embeddings.glyph_embeddings.embedding",
    "embeddings/fusion/glyph_map": "embeddings.glyph_map",
    "embeddings/fusion/mix": "embeddings.map_fc",
    "attention/query": "attention.self.query",
    "attention/key": "attention.self.key",
    "attention/value": "attention.self.value",
    "attention/output": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "widen": "intermediate.dense",
    "narrow": "output.dense",
    "output_norm": "output.LayerNorm",
}


class Pretrained(NamedTuple):
    architecture: Architecture
    vocabulary: Vocabulary
    params: Params


def load_pretrained(files: EncoderFiles) -> Pretrained:
    """Load and check every tensor that the encoder needs. The pooler and the language-model heads are ignored."""
    vocabulary = Vocabulary.read(files.vocabulary)
    tensors = _plain_names(_read_tensors(files.weights))
    # ChineseBERT's config.json describes a plain BERT, so detect ChineseBERT by its tensor names.
    is_chinesebert = any(part in name for name in tensors for part in ("glyph_", "pinyin_", "map_fc"))
    architecture = _read_architecture(files.config, is_chinesebert=is_chinesebert)
    if len(vocabulary.tokens) > architecture.vocab_size:
        raise MednerError(
            f"{files.vocabulary} has {len(vocabulary.tokens):,} tokens, but the encoder has only "
            f"{architecture.vocab_size:,}. Use the vocabulary that came with the weights."
        )
    return Pretrained(architecture, vocabulary, _encoder_params(tensors, architecture, files.weights))


def encoder_shapes(architecture: Architecture) -> Params:
    return jax.eval_shape(lambda: Bert(architecture).init(jax.random.key(0), blank_rows(architecture)))["params"]


def _read_tensors(path: Path) -> dict[str, np.ndarray]:
    if path.name.endswith(".bin"):
        return read_torch_file(path)
    try:
        return safetensors.numpy.load_file(path)
    except (safetensors.SafetensorError, TypeError, AttributeError) as error:
        raise MednerError(f"{path} is not a readable safetensors file ({error}). Download it again.") from None


def _plain_names(tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Remove any model prefix (such as `bert.`) from tensor names, and rename gamma and beta to weight and bias."""
    prefix = next((name.removesuffix(_WORDS) for name in tensors if name.endswith(_WORDS)), "bert.")
    return {
        name.removeprefix(prefix).replace(".gamma", ".weight").replace(".beta", ".bias"): tensor
        for name, tensor in tensors.items()
    }


def _read_architecture(path: Path, *, is_chinesebert: bool) -> Architecture:
    stated = read_json(path)
    family = stated.get("model_type", "bert")
    # These share BERT's tensor names but compute something else, so loading them would go wrong silently.
    if (
        family not in ("bert", "ernie", "chinesebert")
        or stated.get("position_embedding_type", "absolute") != "absolute"
        or stated.get("use_task_id")
        or stated.get("is_decoder")
    ):
        raise MednerError(f"{path} describes a variant ({family}) that does not compute what BERT does.")
    if stated.get("hidden_act", "gelu") not in tuple(ACTIVATIONS):
        raise MednerError(f"{path}: hidden_act must be one of {', '.join(ACTIVATIONS)}.")
    sizes: dict[str, Any] = {
        field.name: stated.get(field.name, field.default)
        for field in dataclasses.fields(Architecture)
        if field.name != "dilations"
    }
    for field in dataclasses.fields(Architecture):
        if field.type is int and not (isinstance(sizes[field.name], int) and sizes[field.name] > 0):
            raise MednerError(f"{path}: {field.name} must be a positive whole number.")
    if sizes["hidden_size"] % sizes["num_attention_heads"]:
        raise MednerError(f"{path}: hidden_size must be a multiple of num_attention_heads.")
    return dataclasses.replace(Architecture(**sizes), is_chinesebert=is_chinesebert)


def _encoder_params(tensors: Mapping[str, np.ndarray], architecture: Architecture, source: Path) -> Params:
    def broken(problem: str) -> MednerError:
        return MednerError(f"{source}: {problem}. Check that the weights and config.json belong together.")

    layers = {name.split(".")[2] for name in tensors if name.startswith("encoder.layer.")}
    if len(layers) != architecture.num_hidden_layers:
        raise broken(f"it has {len(layers)} encoder layers, not {architecture.num_hidden_layers}")
    params = {}
    for path, wanted in flatten_dict(encoder_shapes(architecture)).items():
        name = _checkpoint_name(path)
        stored_shape, convert = _stored_form(path, wanted.shape)
        if name not in tensors:
            raise broken(f"the tensor {name} is missing")
        if tensors[name].shape != stored_shape:
            raise broken(f"the tensor {name} has shape {tensors[name].shape}, not {stored_shape}")
        params[path] = np.array(convert(tensors[name]), np.float32, order="C")
        if tensors[name].dtype.kind in "iub" or not np.isfinite(params[path]).all():
            raise MednerError(f"{source}: the tensor {name} does not hold finite floats. Download it again.")
    return unflatten_dict(params)


def _checkpoint_name(path: tuple[str, ...]) -> str:
    *modules, leaf = path
    layer = f"encoder.layer.{modules.pop(0).removeprefix('layer_')}." if modules[0] != "embeddings" else ""
    return f"{layer}{_MODULES['/'.join(modules)]}.{'bias' if leaf == 'bias' else 'weight'}"


def _stored_form(path: tuple[str, ...], shape: tuple[int, ...]) -> tuple[tuple[int, ...], Callable[[Any], Any]]:
    """Return a parameter's shape in PyTorch, and a function that converts it from PyTorch's layout to ours."""
    if path[-2:] == ("pinyin_conv", "kernel"):
        return (shape[1], shape[0] // 2, 2), lambda stored: stored.T.reshape(shape)
    if path[-1] == "kernel":
        return shape[::-1], np.transpose
    return shape, np.asarray
