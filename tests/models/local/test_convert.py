import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import ctranslate2
import numpy as np
import pytest

from lux.core.errors import InputError
from lux.models.local.convert import read_architecture
from lux.models.local.source import find_source
from lux.models.local.tensors import list_tensors, quantised
from tests.support.tiny_llama import local_provider, reference_logits, write_model

# With so short an original context, every rotation is slowed by the whole factor.
STRETCHED = {"rope_type": "llama3", "factor": 8.0, "original_max_position_embeddings": 4}


@pytest.mark.parametrize(
    "kind",
    [
        {},
        {"dtype": "F16", "shards": 3},
        {"dtype": "F32", "tie_word_embeddings": True},
        {"model_type": "qwen2"},
        {"rope_theta": 7, "rope_parameters": {"rope_type": "default", "rope_theta": 500}},
        {"rope_scaling": STRETCHED},
    ],
)
def test_the_converted_model_computes_what_the_weights_say(tmp_path, cache, kind):
    weights = write_model(tmp_path / "model", **kind)
    tokens = list(range(5, 250, 9))
    folder = find_source("model", tmp_path).prepare(print)
    # Float arithmetic leaves only the rounding of the weights: int8 arithmetic varies with the CPU.
    actual = np.array(
        ctranslate2.Generator(str(folder), compute_type="float32", intra_threads=1).forward_batch([tokens])
    )[0, :, :258]
    expected = reference_logits(weights, tokens, slowed=8 if "rope_scaling" in kind else 1)
    assert np.linalg.norm(actual - expected) / np.linalg.norm(expected) < 0.05


@pytest.mark.parametrize(
    "kind",
    [
        {"model_type": "gemma3"},
        {"hidden_act": "gelu"},
        {"quantization_config": {"bits": 4}},
        {"use_sliding_window": True},
        {"rope_scaling": {"type": "yarn"}},
        {"dtype": "I32"},
    ],
)
def test_other_kinds_of_model_are_pointed_to_ollama(tmp_path, cache, kind):
    write_model(tmp_path / "model", **kind)
    with pytest.raises(InputError, match="provider: ollama"):
        local_provider(tmp_path).check()


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("model.safetensors", lambda data: data[:-10], "cut short"),
        ("model.safetensors", lambda data: b"version 1\noid sha256:0", "not a safetensors file"),
        ("config.json", lambda data: data.replace(b"96", b"97"), "gate_proj"),
        ("config.json", lambda data: data.replace(b"96", b"null"), "intermediate_size"),
        ("config.json", lambda data: b"{", "config.json: Cannot be read"),
        ("tokenizer.json", lambda data: b"[]", "tokenizer.json: Cannot be read"),
        ("tokenizer_config.json", lambda data: b"{}", "no chat template"),
    ],
)
def test_a_damaged_model_is_named_and_leaves_nothing_in_the_cache(campaign, cache, file, damage, message):
    path = campaign / "model" / file
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        local_provider(campaign).check()
    assert not [path for path in cache.glob("*") if path.is_dir()]


def test_rivals_convert_once_and_clear_what_a_killed_conversion_left(campaign):
    folder = find_source("model", campaign).prepare(print)
    folder.rename(folder.with_suffix(".partial"))
    told = []
    with ThreadPoolExecutor() as pool:
        folders = set(pool.map(lambda _: find_source("model", campaign).prepare(told.append), range(4)))
    assert folders == {folder}
    assert len(told) == 1
    assert not folder.with_suffix(".partial").exists()


def test_identity_follows_content_and_settings_but_not_place(campaign, cache):
    shutil.copytree(campaign / "model", campaign / "copy")
    first = local_provider(campaign).identity()
    assert local_provider(campaign, "copy", timeout=5, params={"temperature": 0}).identity() == first
    assert local_provider(campaign, max_output_tokens=5).identity() != first
    assert local_provider(campaign, params={"temperature": 0.5}).identity() != first
    write_model(campaign / "model", seed=1)
    write_model(campaign / "copy", template="{{ messages }}")
    assert first not in (local_provider(campaign).identity(), local_provider(campaign, "copy").identity())
    assert str(campaign) not in json.dumps(first)
    assert not cache.exists()


def test_a_cache_that_cannot_be_written_is_an_input_error(campaign):
    (campaign / "cache").write_text("")
    with pytest.raises(InputError, match="XDG_CACHE_HOME"):
        local_provider(campaign).check()


def test_a_wide_models_weights_cannot_overflow_a_16_bit_sum(tmp_path):
    write_model(tmp_path := tmp_path / "model")
    wide = read_architecture(tmp_path, "model").model_copy(update={"hidden_size": 2048})
    matrix = list_tensors([tmp_path / "model.safetensors"])["model.embed_tokens.weight"]

    weights, _ = quantised([matrix], wide.weight_limit)

    assert 2**14 < 2 * 255 * int(np.abs(weights).max()) < 2**15
