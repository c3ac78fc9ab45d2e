"""The same update on any number of devices, and programs that lower for accelerators."""

import dataclasses
from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax.traverse_util import flatten_dict, unflatten_dict
from hypothesis import given
from hypothesis import strategies as st

from medner_jax import Document, Entity, ReadConfig
from medner_jax.corpora import load_corpus
from medner_jax.encoding.tags import tag_names
from medner_jax.inference.network import Network
from medner_jax.nn.formulation import PLAIN, Formulation
from medner_jax.nn.stacking import arrange_params, as_stored
from medner_jax.nn.tagger import blank_rows
from medner_jax.runtime.devices import replicate
from medner_jax.training.optimizer import schedule
from medner_jax.training.step import first_state, make_step
from medner_jax.training.tasks.tagging.batches import Batches, choose_shapes, make_examples
from medner_jax.training.tasks.tagging.epochs import plan_epoch
from medner_jax.training.tasks.tagging.optimizer import make_optimizer
from medner_jax.training.tasks.tagging.start import Start
from medner_jax.training.tasks.tagging.task import tagging_loss
from medner_jax.training.tasks.tagging.transfer import carry_over

from support import small_config, toy_documents, write_encoder

DOCUMENTS = toy_documents(19, 0, (3, 12))
ACCELERATOR = Formulation(for_accelerator=True)
IN_LESS_MEMORY = {"train.accumulation": 3, "train.remat": True}
NO_DROPOUT = {"encoder.dropout": 0, "encoder.attention_dropout": 0, "model.dropout": 0}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    encoder = write_encoder(
        tmp_path_factory.mktemp("encoder"),
        chinesebert=True,
        width=16,
        layers=2,
        characters="".join(d.text for d in DOCUMENTS),
    )
    start = Start(
        small_config(encoder, **NO_DROPOUT, **{"train.batch_size": 12}), load_corpus(DOCUMENTS, ReadConfig()), None
    )
    return dataclasses.replace(start.model, params=start.params())


def changed(model, settings):
    return dataclasses.replace(model, config=model.config.override(settings))


def batches_of(model, devices=1, documents=DOCUMENTS):
    return Batches(make_examples(documents, model), model, devices=devices, local=range(devices))


def last_step(model, devices, form=PLAIN):
    """The loss and gradients of an epoch's last, uneven batch, through the real step."""
    keep = optax.GradientTransformation(optax.tree.zeros_like, lambda gradients, *_: (gradients, gradients))
    batches, chosen = batches_of(model, devices), jax.devices()[:devices]
    batch, _ = batches(batches.steps_per_epoch - 1)
    assert batch.examples[0] == 7
    state = arrange_params(jax.tree.map(np.array, first_state(model.params, keep, 0)), form)
    state, measures = make_step(tagging_loss(model, form), keep, chosen, form)(replicate(state, chosen), batch)
    gradients = jax.tree.leaves(as_stored(state).optimizer)
    return float(measures.loss), np.concatenate([np.ravel(leaf) for leaf in gradients])


@pytest.fixture(scope="module")
def on_one_device(model):
    return last_step(model, 1)


@pytest.mark.parametrize(
    ("devices", "settings", "form"),
    [
        (2, {}, PLAIN),
        (8, {}, PLAIN),
        (2, IN_LESS_MEMORY, PLAIN),
        (1, {}, ACCELERATOR),
        (2, IN_LESS_MEMORY, ACCELERATOR),
    ],
)
def test_loss_and_gradients_do_not_depend_on_devices_accumulation_or_formulation(
    model, on_one_device, devices, settings, form
):
    (loss, gradients), (expected_loss, expected) = last_step(changed(model, settings), devices, form), on_one_device
    assert loss == pytest.approx(expected_loss, rel=1e-5)
    assert np.linalg.norm(gradients - expected) <= 1e-5 * np.linalg.norm(expected)


def test_bfloat16_between_products_changes_the_gradient_only_by_its_rounding(model, on_one_device):
    loss, gradients = last_step(model, 1, Formulation(jnp.bfloat16, for_accelerator=True))
    error = np.linalg.norm(gradients - on_one_device[1]) / np.linalg.norm(on_one_device[1])
    assert loss == pytest.approx(on_one_device[0], rel=2**-8)
    assert 2**-12 < error < 2**-4  # One rounding is up to 2**-8, and it really happens.


def test_a_stacked_state_is_stored_as_an_unstacked_one_is(model):
    state = first_state(model.params, make_optimizer(model.config, 10), 0)
    random = np.random.default_rng(0)
    state = jax.tree.map(lambda array: random.normal(size=np.shape(array)), state)
    stacked = arrange_params(state, ACCELERATOR)
    assert len(jax.tree.leaves(stacked)) < len(jax.tree.leaves(state))
    for back, original in zip(jax.tree.leaves(as_stored(stacked)), jax.tree.leaves(state), strict=True):
        np.testing.assert_array_equal(back, original)


def test_the_loss_is_the_mean_over_windows(model, on_one_device):
    batches, loss = batches_of(model), jax.jit(tagging_loss(model, PLAIN))
    windows = [DOCUMENTS[index] for index in batches.windows(batches.steps_per_epoch - 1)]
    parts = [jax.tree.map(lambda a: a[0, 0], batches_of(model, documents=[d])(0)[0].parts) for d in windows]
    assert on_one_device[0] == pytest.approx(
        np.mean([loss(model.params, part, jax.random.key(0)) for part in parts]), rel=1e-5
    )


@pytest.mark.parametrize(("platform", "dtype"), [("cuda", jnp.bfloat16), ("cuda", jnp.float32), ("tpu", jnp.bfloat16)])
def test_the_step_and_the_predictor_lower_for_accelerators(model, platform, dtype):
    model, devices = changed(model, dict.fromkeys(NO_DROPOUT, 0.1)), jax.devices()[:2]
    optimizer, form = make_optimizer(model.config, 10), Formulation(dtype, for_accelerator=True, on_cpu=False)
    state = arrange_params(first_state(model.params, optimizer, 0), form)
    step = make_step(tagging_loss(model, form), optimizer, devices, form).trace(state, batches_of(model, 2)(0)[0])
    for traced in (step, Network(model, form, 8, devices).trace(model.params, (8, 32))):
        lowered = traced.lower(lowering_platforms=(platform,)).as_text()
        assert ("all_reduce" in lowered) == (traced is step)
        assert ("bf16" in lowered) == (dtype == jnp.bfloat16)
        assert "LayoutConstraint" not in lowered  # That is for CPUs alone.


def test_gcas_loss_mixes_cross_entropy_with_the_crfs(model):
    part = jax.tree.map(lambda array: array[0, 0], batches_of(model)(0)[0].parts)

    def loss(settings):
        jitted = jax.jit(tagging_loss(changed(model, settings), PLAIN))
        return float(jitted(model.params, part, jax.random.key(0)))

    expected = 0.3 * loss({"model.decoder": "softmax"}) + 0.7 * loss({})
    assert loss({"model.cross_entropy": 0.3}) == pytest.approx(expected, rel=1e-5)


def test_a_frozen_encoder_is_not_changed_even_by_weight_decay(model):
    optimizer = make_optimizer(model.config.override({"encoder.frozen": True}), 10)
    params = {part: {"dense": {"kernel": jnp.ones(3)}} for part in ("encoder", "head")}
    updates, _ = optimizer.update(params, optimizer.init(params), params)
    assert [bool(updates[part]["dense"]["kernel"].any()) for part in params] == [False, True]


def test_an_epoch_shows_each_window_once_in_an_order_set_by_the_seed(model):
    def order(model, devices):
        batches = batches_of(model, devices)
        return [batches.windows(step) for step in range(batches.steps)]

    steps = order(model, 1)
    assert [len(step) for step in steps] == [12, 7] * 4
    assert sorted(steps[0] + steps[1]) == sorted(steps[2] + steps[3]) == list(range(19))
    assert steps[0] != steps[2]
    assert steps == order(changed(model, {"train.accumulation": 2}), 8) != order(changed(model, {"seed": 1}), 1)


@given(st.lists(st.integers(3, 32), min_size=1, max_size=200), st.integers(1, 20))
def test_every_step_but_the_last_is_full_and_no_window_is_lost(sizes, batch_size):
    steps = plan_epoch(np.array(sizes), batch_size, 32, np.random.default_rng(0))
    assert sorted(window for step in steps for window in step) == list(range(len(sizes)))
    assert [len(step) for step in steps[:-1]] == [batch_size] * ((len(sizes) - 1) // batch_size)


def test_long_texts_keep_every_entity_in_their_targets(model):
    documents = toy_documents(5, 1, (100, 150))
    batches, names, tags = batches_of(model, 2, documents), tag_names(model.labels), Counter()
    for step in range(batches.steps_per_epoch):
        rows, (targets, _) = batches(step)[0].parts
        assert not targets[rows.tagged == 0].any()
        tags.update(names[tag] for tag in targets[rows.tagged != 0])
    assert tags.total() == sum(len(document.text) for document in documents)
    for label in model.labels:
        assert tags[f"B-{label}"] == tags[f"E-{label}"]
        assert tags[f"B-{label}"] + tags[f"S-{label}"] == sum(e.label == label for d in documents for e in d.entities)


def test_overlapping_gold_trains_on_the_longest_and_says_so(model, capsys):
    document = Document("高血压", (Entity(0, 3, "disease", "高血压"), Entity(1, 3, "symptom", "血压")))
    (example,) = make_examples([document], model)
    assert [tag_names(model.labels)[tag] for tag in example.targets.tags] == ["B-disease", "I-disease", "E-disease"]
    assert "Left out of training: 1 entity" in capsys.readouterr().err


def test_a_shape_is_compiled_only_if_it_repays_that():
    assert choose_shapes(Counter({(11, 128): 30, (12, 128): 2, (3, 128): 4})) == [(12, 128)]
    many = Counter({(rows, 128): 10_000 for rows in range(1, 30)})
    assert len(choose_shapes(many)) == 4
    assert choose_shapes(many)[-1] == (29, 128)


def test_the_schedule_rises_and_falls():
    rates = [float(schedule(1.0, 0.2, 10)(step)) for step in range(11)]
    assert rates == pytest.approx([0.5, 1, 8 / 9, 7 / 9, 6 / 9, 5 / 9, 4 / 9, 3 / 9, 2 / 9, 1 / 9, 0], abs=1e-6)
    assert float(schedule(1.0, 0.1, 1)(0)) == 1


def test_the_optimizer_equals_pytorchs_adamw_with_clipping(model):
    torch = pytest.importorskip("torch")
    settings = {
        "train.encoder_rate": 0.01,
        "train.head_rate": 0.1,
        "train.transition_rate": 0.3,
        "train.weight_decay": 0.2,
    }
    optimizer = make_optimizer(model.config.override(settings | {"encoder.freeze_glyphs": True}), 10)
    groups = {
        ("encoder", "a", "kernel"): (0.01, 0.2),
        ("encoder", "a", "scale"): (0.01, 0),
        ("encoder", "glyph", "embedding"): (0, 0),
    }
    groups |= {("head", "b", "kernel"): (0.1, 0.2), ("head", "b", "bias"): (0.1, 0), ("decoder", "between"): (0.3, 0)}
    random = np.random.default_rng(0)
    reference = {path: torch.tensor(random.normal(size=3), requires_grad=True) for path in groups}
    adamw = torch.optim.AdamW(
        [{"params": reference[path], "lr": lr, "weight_decay": decay} for path, (lr, decay) in groups.items()]
    )
    decay = torch.optim.lr_scheduler.LambdaLR(adamw, lambda step: 1 - step / 10)
    params = unflatten_dict({path: jnp.array(value.detach().numpy(), jnp.float32) for path, value in reference.items()})
    state = optimizer.init(params)
    for size in (5, 0.01, 2):
        gradients = {path: size * random.normal(size=3) for path in groups}
        updates, state = optimizer.update(jax.tree.map(jnp.float32, unflatten_dict(gradients)), state, params)
        params = optax.apply_updates(params, updates)
        for path, value in reference.items():
            value.grad = None if "glyph" in path else torch.tensor(gradients[path])
        torch.nn.utils.clip_grad_norm_(reference.values(), 1.0)
        adamw.step()
        decay.step()
    for path, value in flatten_dict(params).items():
        np.testing.assert_allclose(value, reference[path].detach(), atol=2e-5)


def test_an_earlier_models_scores_are_kept_for_shared_types(model):
    labels = ("a new type", "symptom", "disease")
    later = dataclasses.replace(model, labels=labels).tagger()
    random = np.random.default_rng(0)
    shapes = jax.eval_shape(later.init, jax.random.key(0), blank_rows(model.architecture))["params"]
    fresh = jax.tree.map(lambda shape: random.normal(size=shape.shape).astype(np.float32), shapes)
    params = carry_over(model, fresh, labels)
    shared = [name for name in tag_names(labels) if "new" not in name]
    old, new = ([tag_names(each).index(name) for name in shared] for each in (model.labels, labels))
    rows = jax.tree.map(lambda array: array[0, 0], batches_of(model)(0)[0].parts[0])
    before, after = (
        jax.jit(lambda p, tagger=tagger: tagger.apply({"params": p}, rows, method="emissions"))(p)
        for tagger, p in ((model.tagger(), model.params), (later, params))
    )
    np.testing.assert_allclose(after[..., new], before[..., old], atol=1e-5)
    np.testing.assert_array_equal(
        params["decoder"]["between"][np.ix_(new, new)], model.params["decoder"]["between"][np.ix_(old, old)]
    )
    assert params["decoder"]["start"][1] == fresh["decoder"]["start"][1]
