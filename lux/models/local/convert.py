"""Turns a Llama-style model in safetensors into a CTranslate2 int8 folder, without torch."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, PositiveInt

from lux.core.errors import InputError
from lux.models.local import files
from lux.models.local.chat import load_tokenizer
from lux.models.local.tensors import Tensor, joined, list_tensors, quantised

_MODEL_TYPES = ("llama", "qwen2")


class _Kind(BaseModel):
    kind: str = Field("unknown", alias="model_type")
    hidden_act: str = "silu"
    quantization_config: object = None
    use_sliding_window: bool | None = None


class _Rope(BaseModel):
    rope_type: str | None = None
    type: str = "default"
    rope_theta: float | None = None
    factor: float = 1.0
    low_freq_factor: float = 1.0
    high_freq_factor: float = 4.0
    original_max_position_embeddings: int = 8192

    @property
    def kind(self) -> str:
        return self.rope_type or self.type


class Architecture(BaseModel):
    vocab_size: PositiveInt
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt | None = None
    head_dim: PositiveInt | None = None
    rms_norm_eps: float = 1e-6
    tie_word_embeddings: bool = False
    rope_theta: float = 10_000.0
    rope_scaling: _Rope | None = None
    rope_parameters: _Rope | None = None

    @property
    def rope(self) -> _Rope:
        return self.rope_parameters or self.rope_scaling or _Rope()

    @property
    def key_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads

    @property
    def weight_limit(self) -> int:
        """Without VNNI, x86 adds pairs of products in 16 bits, which full-range weights can overflow.

        Narrow models bear that; SmolLM2-1.7B writes nonsense. Weights within ±63 cannot overflow.
        """
        return 127 if self.hidden_size <= 1024 else 63

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads


def read_architecture(folder: Path, name: str) -> Architecture:
    """Refuses whatever the conversion would get wrong."""
    kind = files.read_settings(folder / files.CONFIG, _Kind)
    if kind.kind not in _MODEL_TYPES:
        fault = f"has the architecture `{kind.kind}`; provider `local` runs `llama` and `qwen2`"
    elif kind.quantization_config:
        fault = "is already quantised"
    elif kind.hidden_act != "silu":
        fault = f"uses the activation `{kind.hidden_act}`"
    elif kind.use_sliding_window:
        fault = "uses a sliding window"
    else:
        architecture = files.read_settings(folder / files.CONFIG, Architecture)
        if architecture.rope.kind in ("default", "llama3"):
            return architecture
        fault = f"uses the position scaling `{architecture.rope.kind}`"
    raise InputError(f"lux cannot convert the model `{name}`: it {fault}. {files.USE_OLLAMA}")


def convert(source: Path, target: Path, name: str) -> None:
    """Fill the empty folder `target` with all that is needed to run the model."""
    architecture = read_architecture(source, name)
    tokenizer = load_tokenizer(source)
    spec = _empty_spec(architecture)
    tensors = list_tensors(source / file for file in files.weight_files(source))
    _Filler(architecture, tensors, source).fill(spec.decoder)
    spec.register_vocabulary(
        [tokenizer.id_to_token(n) or f"<lux unused {n}>" for n in range(architecture.vocab_size)]
    )
    # The runtime wants these three in its vocabulary, but lux names the end tokens on each call.
    spec.config.unk_token = spec.config.bos_token = spec.config.eos_token = tokenizer.id_to_token(0)
    spec.config.layer_norm_epsilon = architecture.rms_norm_eps
    spec.validate()
    spec.optimize()  # Stores tied embeddings once.
    spec.save(str(target))
    shutil.copyfile(source / files.CONFIG, target / files.SOURCE_CONFIG)
    for file in files.CHAT_FILES:
        if (source / file).is_file():
            shutil.copyfile(source / file, target / file)


def _empty_spec(model: Architecture) -> Any:
    from ctranslate2.specs import attention_spec, common_spec, transformer_spec

    rope, stretched = model.rope, model.rope.kind == "llama3"
    spec = transformer_spec.TransformerDecoderModelSpec.from_config(
        model.num_hidden_layers,
        model.num_attention_heads,
        num_heads_kv=None if model.key_heads == model.num_attention_heads else model.key_heads,
        head_dim=model.head_size,
        activation=common_spec.Activation.SWISH,
        ffn_glu=True,
        pre_norm=True,
        rms_norm=True,
        rotary_dim=0,
        rotary_interleave=False,
        rotary_base=rope.rope_theta or model.rope_theta,
        rotary_scaling_type=attention_spec.RotaryScalingType.Llama3 if stretched else None,
        rotary_scaling_factor=rope.factor,
        original_max_position_embeddings=rope.original_max_position_embeddings if stretched else 0,
    )
    spec.decoder.scale_embeddings = False
    for layer in spec.decoder.layer if stretched else ():
        layer.self_attention.rotary_low_freq_factor = rope.low_freq_factor
        layer.self_attention.rotary_high_freq_factor = rope.high_freq_factor
    return spec


class _Filler:
    """Quantises each matrix as it is read, so the model is never in memory as floats."""

    def __init__(self, model: Architecture, tensors: dict[str, Tensor], source: Path) -> None:
        self._model = model
        self._tensors = tensors
        self._source = source

    def fill(self, decoder: Any) -> None:
        words, width = self._model.vocab_size, self._model.hidden_size
        self._matrix(decoder.embeddings, width, {"model.embed_tokens": words})
        if self._model.tie_word_embeddings:
            decoder.projection.weight = decoder.embeddings.weight
            decoder.projection.weight_scale = decoder.embeddings.weight_scale
        else:
            self._matrix(decoder.projection, width, {"lm_head": words})
        self._norm(decoder.layer_norm, "model.norm")
        for number, layer in enumerate(decoder.layer):
            self._attention(layer.self_attention, f"model.layers.{number}")
            self._feed_forward(layer.ffn, f"model.layers.{number}")

    def _attention(self, spec: Any, layer: str) -> None:
        model, at = self._model, f"{layer}.self_attn"
        queries, keys = model.num_attention_heads * model.head_size, model.key_heads * model.head_size
        self._norm(spec.layer_norm, f"{layer}.input_layernorm")
        stacked = {f"{at}.q_proj": queries, f"{at}.k_proj": keys, f"{at}.v_proj": keys}
        self._matrix(spec.linear[0], model.hidden_size, stacked)
        self._matrix(spec.linear[1], queries, {f"{at}.o_proj": model.hidden_size})

    def _feed_forward(self, spec: Any, layer: str) -> None:
        width, inner = self._model.hidden_size, self._model.intermediate_size
        self._norm(spec.layer_norm, f"{layer}.post_attention_layernorm")
        self._matrix(spec.linear_0, width, {f"{layer}.mlp.gate_proj": inner})
        self._matrix(spec.linear_0_noact, width, {f"{layer}.mlp.up_proj": inner})
        self._matrix(spec.linear_1, inner, {f"{layer}.mlp.down_proj": width})

    def _norm(self, spec: Any, name: str) -> None:
        spec.gamma = joined([self._tensor(f"{name}.weight", self._model.hidden_size)])

    def _matrix(self, spec: Any, columns: int, rows: dict[str, int]) -> None:
        weights = [self._tensor(f"{name}.weight", count, columns) for name, count in rows.items()]
        spec.weight, spec.weight_scale = quantised(weights, self._model.weight_limit)
        if any(f"{name}.bias" in self._tensors for name in rows):
            spec.bias = joined(self._tensor(f"{name}.bias", count) for name, count in rows.items())

    def _tensor(self, name: str, *shape: int) -> Tensor:
        tensor = self._tensors.get(name)
        if tensor is None or tensor.shape != shape:
            raise files.damaged(self._source, f"{files.CONFIG} calls for a tensor `{name}` of shape {shape}")
        return tensor
