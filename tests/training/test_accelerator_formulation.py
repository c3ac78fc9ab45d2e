"""The accelerator's formulation through the real commands, on a CPU."""

import json

import jax
import jax.numpy as jnp
import pytest
from flax import linen as nn

import medner_jax
from medner_jax import MednerError
from medner_jax.model.export import read_export
from medner_jax.nn.bert import Architecture, Bert
from medner_jax.nn.formulation import Formulation
from medner_jax.nn.tagger import blank_rows

from support import FIXTURES, finish, json_lines, start, toy_documents


def spans(recognizer, texts):
    found = enumerate(recognizer.pipe(texts))
    return {(n, e.start, e.end, e.label, e.status): e.score for n, document in found for e in document.entities}


def test_a_stored_model_finds_the_same(run, recognizer):
    texts = [document.text for document in toy_documents(200, 5, (1, 40))]
    expected = spans(recognizer, texts)
    exact, rounded = (
        spans(medner_jax.load(run, formulation="accelerator", precision=precision), texts)
        for precision in ("float32", "bfloat16")
    )
    assert len(expected) > 500 and exact == pytest.approx(expected, abs=1e-4)
    assert len(rounded.keys() ^ expected.keys()) <= 0.005 * len(expected)


def test_a_version_1_export_finds_the_same():
    recognizer = medner_jax.load(FIXTURES / "export-v1", precision="float32", formulation="accelerator")
    for record in json_lines((FIXTURES / "export-v1.expected.jsonl").read_text(encoding="utf-8")):
        found = {(e.start, e.end, e.label): e.score for e in recognizer(record["text"]).entities}
        expected = {(e["start"], e["end"], e["label"]): e["score"] for e in record["entities"]}
        assert found == pytest.approx(expected, abs=1e-4)


def test_it_trains_in_bfloat16_with_two_programs_and_exports_unstacked(train_command, tmp_path, run):
    options = ["--out", tmp_path, "--formulation", "accelerator", "--precision", "bfloat16"]
    _, log = finish(start(*train_command, *options, env={"JAX_LOG_COMPILES": "1", "JAX_NUM_CPU_DEVICES": "2"}))
    compiled = [
        line.split("compilation of ")[1].split()[0] for line in log.splitlines() if "XLA compilation of" in line
    ]
    assert [compiled.count(name) for name in ("jit(step)", "jit(predict)")] == [1, 1]
    assert len(compiled) <= 6, compiled  # The others draw the first weights, and round the weights for dev.
    assert json.loads((tmp_path / "results.json").read_bytes())["test"]["f1"] > 0.95
    names = [jax.tree.structure(read_export(each / "model").params) for each in (tmp_path, run)]
    assert names[0] == names[1]


def test_each_layer_of_the_stack_has_its_own_dropout():
    sizes = Architecture(vocab_size=4, hidden_size=8, num_hidden_layers=3, num_attention_heads=2, intermediate_size=8)
    bert, rows, keys = Bert(sizes, Formulation(for_accelerator=True), dropout=0.5), blank_rows(sizes), []

    def watching(call, arguments, options, context):
        if context.module.name == "widen" and context.method_name == "__call__":
            key = jax.random.key_data(context.module.make_rng("dropout"))
            jax.debug.callback(lambda key: keys.append(tuple(key.tolist())), key)
        return call(*arguments, **options)

    variables = jax.tree.map(jnp.zeros_like, jax.eval_shape(bert.init, jax.random.key(0), rows))
    with nn.intercept_methods(watching):
        jax.block_until_ready(bert.apply(variables, rows, rngs={"dropout": jax.random.key(1)}))
    jax.effects_barrier()
    assert len(set(keys)) == 3


def test_an_unknown_formulation_is_refused(run):
    with pytest.raises(MednerError, match="auto, cpu or accelerator"):
        medner_jax.load(run, formulation="gpu")
