"""A tiny Llama with random weights, as a model folder, and the same arithmetic in plain numpy."""

import json

import numpy as np
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from lux.models.local.provider import LocalProvider
from lux.models.provider import Setting
from lux.spec.model import ModelSpec

START, END = 0, 1
TEMPLATE = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant:{% endif %}"
)
CONFIG = {
    "model_type": "llama",
    "vocab_size": 258,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 300,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500,
    "tie_word_embeddings": False,
}


def local_provider(folder, name="model", notify=lambda text: None, **keys):
    return LocalProvider(ModelSpec(provider="local", name=name, **keys), Setting(folder, notify))


def write_model(folder, *, dtype="BF16", shards=1, template=TEMPLATE, seed=0, ends=False, **changes):
    """Returns the weights. Unless `ends`, an untied model never writes its end token."""
    folder.mkdir(parents=True, exist_ok=True)
    config = CONFIG | changes
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"chat_template": template, "eos_token": "<|end|>"})
    )
    tokens = ["<|start|>", "<|end|>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({token: n for n, token in enumerate(tokens)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(tokens[:2])
    tokenizer.save(str(folder / "tokenizer.json"))
    weights = _weights(config, np.random.default_rng(seed))
    if "lm_head.weight" in weights:
        weights["lm_head.weight"][END] *= 8 if ends else 0
    names = ["model.safetensors"] if shards == 1 else [f"part-{n}.safetensors" for n in range(shards)]
    homes = {key: names[n % shards] for n, key in enumerate(weights)}
    for name in names:
        _save(folder / name, {key: value for key, value in weights.items() if homes[key] == name}, dtype)
    if shards > 1:
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))
    return weights


def _weights(config, random):
    shapes = {"model.embed_tokens": (258, 64)} | (
        {} if config["tie_word_embeddings"] else {"lm_head": (258, 64)}
    )
    norms, biases = ["model.norm"], {}
    for layer in ("model.layers.0", "model.layers.1"):
        attention = {f"{layer}.self_attn.{x}_proj": (n, 64) for x, n in (("q", 64), ("k", 32), ("v", 32))}
        shapes |= attention | {f"{layer}.self_attn.o_proj": (64, 64), f"{layer}.mlp.down_proj": (64, 96)}
        shapes |= {f"{layer}.mlp.gate_proj": (96, 64), f"{layer}.mlp.up_proj": (96, 64)}
        norms += [f"{layer}.input_layernorm", f"{layer}.post_attention_layernorm"]
        biases |= attention if config["model_type"] == "qwen2" else {}
    return (
        {f"{name}.weight": random.normal(0, 0.15, shape) for name, shape in shapes.items()}
        | {f"{name}.weight": random.uniform(0.5, 1.5, 64) for name in norms}
        | {f"{name}.bias": random.normal(0, 0.5, shape[0]) for name, shape in biases.items()}
    )


def _save(path, weights, dtype):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, value in weights.items():
        stored = value.astype("<f2" if dtype == "F16" else "<f4")
        raw = ((stored.view("<u4") >> 16).astype("<u2") if dtype == "BF16" else stored).tobytes()
        header[name] = {
            "dtype": dtype,
            "shape": value.shape,
            "data_offsets": [len(data), len(data) + len(raw)],
        }
        data += raw
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def reference_logits(weights, tokens, slowed=1):
    """`slowed` divides the rotation speeds."""
    count = len(tokens)
    angles = np.arange(count)[:, None] * CONFIG["rope_theta"] ** (-np.arange(8) / 8) / slowed

    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)

    def norm(name, x):
        return x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-5) * weights[f"{name}.weight"]

    def heads(x):
        x = x.reshape(count, -1, 16).transpose(1, 0, 2)
        return x.repeat(4 // len(x), axis=0)

    def rotate(x):
        turned = (x[..., :8] + 1j * x[..., 8:]) * np.exp(1j * angles)
        return np.concatenate([turned.real, turned.imag], -1)

    x = weights["model.embed_tokens.weight"][tokens]
    for layer in ("model.layers.0", "model.layers.1"):
        h = norm(f"{layer}.input_layernorm", x)
        q, k, v = (heads(linear(f"{layer}.self_attn.{part}_proj", h)) for part in "qkv")
        shares = np.tril(np.exp(rotate(q) @ rotate(k).transpose(0, 2, 1) / 4))
        mixed = (shares / shares.sum(-1, keepdims=True)) @ v
        x = x + linear(f"{layer}.self_attn.o_proj", mixed.transpose(1, 0, 2).reshape(count, 64))
        h = norm(f"{layer}.post_attention_layernorm", x)
        gate = linear(f"{layer}.mlp.gate_proj", h)
        x = x + linear(
            f"{layer}.mlp.down_proj", gate / (1 + np.exp(-gate)) * linear(f"{layer}.mlp.up_proj", h)
        )
    return linear("lm_head" if "lm_head.weight" in weights else "model.embed_tokens", norm("model.norm", x))
