import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from phenomix.io.errors import InputError
from phenomix.text.encoder import MAX_PIECES, Encoder, encoder_folder, unit

WORDS = ["[UNK]", "cough", "fever", "rash"]
TABLE = np.array([[1, 1, 1], [3, 0, 0], [0, 4, 0], [0, 0, 5]], np.float32)


def lookup_encoder(folder, model="model.onnx", inputs=("input_ids",), integers=TensorProto.INT64, pooled=False):
    """An encoder whose state for a word is that word's row of TABLE. A `pooled` one adds their minimum."""
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["states"])]
    outputs = [helper.make_tensor_value_info("states", TensorProto.FLOAT, ["texts", "pieces", 3])]
    if pooled:
        nodes.append(helper.make_node("ReduceMin", ["states"], ["sentence_embedding"], axes=[1], keepdims=0))
        outputs.append(helper.make_tensor_value_info("sentence_embedding", TensorProto.FLOAT, ["texts", 3]))
    given = [helper.make_tensor_value_info(name, integers, ["texts", "pieces"]) for name in inputs]
    graph = helper.make_graph(nodes, "lookup", given, outputs, [numpy_helper.from_array(TABLE, "table")])
    (folder / model).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), folder / model)
    vocabulary = {"type": "WordLevel", "vocab": {word: i for i, word in enumerate(WORDS)}, "unk_token": "[UNK]"}
    tokenizer = {"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": vocabulary}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def test_the_default_encoder_puts_synonyms_together(encoder):
    kidney, renal, wrist = Encoder(encoder).embed(["kidney failure", "renal insufficiency", "broken wrist"])
    assert kidney @ renal > kidney @ wrist + 0.3
    assert np.linalg.norm(kidney) == pytest.approx(1)


def test_a_vector_depends_on_neither_the_other_texts_nor_the_threads(encoder):
    texts = ["fever", "heart failure", "", "fever", "甲状腺", *(f"dose {number} mg" for number in range(150))]
    together, alone = Encoder(encoder, n_threads=2).embed(texts), Encoder(encoder)
    for row in (0, 1, 2, 3, 4, 5, len(texts) - 1):
        np.testing.assert_array_equal(together[row], alone.embed([texts[row]])[0])


def test_an_encoder_is_named_by_its_checksum_and_never_by_its_path(encoder, tmp_path):
    assert Encoder(encoder).name == "all-MiniLM-L6-v2 (SHA-256 759c3cd2b7fe)"
    assert Encoder(lookup_encoder(tmp_path / "mine")).name.startswith("mine (SHA-256 ")


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"model": "onnx/model.onnx", "inputs": ("attention_mask", "input_ids", "token_type_ids")},
        {"model": "onnx/model_quantized.onnx", "inputs": ("input_ids", "position_ids"), "integers": TensorProto.INT32},
    ],
)
def test_other_layouts_and_inputs_give_the_mean(tmp_path, layout):
    vectors = Encoder(lookup_encoder(tmp_path, **layout)).embed(["cough fever", "rash", ""])
    np.testing.assert_allclose(vectors, [[0.6, 0.8, 0], [0, 0, 1], [0, 0, 0]], atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, [3, 0, 0]),
        ({"pooling_mode_lasttoken": True, "include_prompt": True}, [0, 4, 0]),
        ({"pooling_mode": "max"}, [3, 4, 0]),
        ({"pooling_mode_cls_token": False, "pooling_mode_mean_tokens": True}, [3, 8, 0]),
    ],
)
def test_the_stated_pooling_is_used(tmp_path, write, settings, expected):
    write("1_Pooling/config.json", json.dumps(settings))
    vectors = Encoder(lookup_encoder(tmp_path)).embed(["cough fever fever"])
    np.testing.assert_allclose(vectors[0], unit(np.array(expected, float)), atol=1e-6)


def test_a_model_that_pools_for_itself_is_believed(tmp_path):
    vectors = Encoder(lookup_encoder(tmp_path, pooled=True)).embed(["unknown cough"])
    np.testing.assert_allclose(vectors, [[1, 0, 0]])


def test_a_long_text_is_cut(tmp_path):
    vectors = Encoder(lookup_encoder(tmp_path)).embed(["cough " * MAX_PIECES + "rash " * 1000])
    np.testing.assert_allclose(vectors, [[1, 0, 0]])


@pytest.mark.parametrize("name", ["model.onnx", "tokenizer.json"])
def test_a_damaged_or_missing_file_is_an_input_error(tmp_path, name, capfd):
    path = lookup_encoder(tmp_path) / name
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(InputError, match="is damaged"):
        Encoder(tmp_path)
    path.unlink()
    with pytest.raises(InputError, match="not a folder with an encoder"):
        encoder_folder(tmp_path)
    assert capfd.readouterr().err == ""


def test_a_model_with_inputs_that_are_not_text_is_refused(tmp_path):
    with pytest.raises(InputError, match="pixel_values"):
        Encoder(lookup_encoder(tmp_path, inputs=("input_ids", "pixel_values")))


def test_the_default_is_where_the_variable_says(tmp_path, monkeypatch):
    monkeypatch.setenv("PHENOMIX_ENCODER", str(tmp_path / "here"))
    assert encoder_folder(None) is None
    folder = lookup_encoder(tmp_path / "here")
    assert encoder_folder(None) == folder
    assert encoder_folder("none") is None


def test_encoding_starts_no_telemetry_and_loads_no_hub_client(tmp_path):
    script = f"""
import os, sys
from pathlib import Path
from phenomix.text.encoder import Encoder

seen = []
sys.addaudithook(lambda event, args: event == "import" and args[0] == "onnxruntime" and seen.append(dict(os.environ)))
Encoder(Path({str(lookup_encoder(tmp_path))!r})).embed(["cough"])
assert seen[0]["ORT_DISABLE_TELEMETRY"] == "1"
assert "huggingface_hub" not in sys.modules
"""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment)
