"""Every shipped config: its size by hand from the papers, and a whole run on a tiny encoder."""

import jax
import pytest

import medner_jax
from medner_jax import preset
from medner_jax.config.presets import list_shipped_files
from medner_jax.experiments import Prompting, named_experiment
from medner_jax.nn.bert import Architecture
from medner_jax.nn.tagger import Tagger

from support import FILLERS, TERMS, toy_documents

TAGS = 105
CRF = TAGS * TAGS + 2 * TAGS
CNN = 3 * (3 * 768 * 768 + 768)
ATTENTION = 4 * 768 * 768
GATE = 2 * (1536 * 768 + 768)
DEEPFM = (2304 + 1) * TAGS + 2304 * TAGS * 8 + (2304 + 1) * 400 + 2 * 401 * 400 + 401 * TAGS


def dense(inputs):
    return (inputs + 1) * TAGS


def bilstm(inputs, units):
    return 2 * 4 * units * (inputs + units + 1)


GCA_RNNS, GCA_GATE, GCA_ATTENTION = 2 * (2 * 512 * 512 + 512), 1024 * 512 + 512, 4 * (512 * 512 + 512)
FULL = CNN + ATTENTION + bilstm(768, 384) + GATE + DEEPFM + CRF
MATCHES = 4 * (TAGS + 5)
TWIN = 9 * 192 + 6 * (3 * 192 * 384 + 384) + 7 * 2 * 192 + dense(192) + MATCHES * (192 + TAGS)
HEADS = {
    "softmax": dense(768),
    **dict.fromkeys(["crf", "mcrf", "crf_bert", "crf_bert_wwm", "crf_macbert", "crf_ernie"], dense(768) + CRF),
    **dict.fromkeys(["crf_roberta", "crf_roberta_wwm"], dense(768) + CRF),
    **dict.fromkeys(["cnn_crf", "cnn_mcrf"], CNN + dense(768) + CRF),
    **dict.fromkeys(["bilstm_crf", "bilstm_mcrf"], bilstm(768, 384) + dense(768) + CRF),
    "cnn_bilstm": CNN + bilstm(768, 384) + dense(1536) + CRF,
    "contexts": CNN + ATTENTION + bilstm(768, 384) + GATE + dense(2304) + CRF,
    "xu": bilstm(768, 384) + GATE + dense(768),
    "ours": FULL,
    "paper": FULL,
    "gca": bilstm(768, 256) + GCA_RNNS + 2 * GCA_GATE + GCA_ATTENTION + dense(512) + CRF,
    "gca_no_attention": bilstm(768, 256) + GCA_RNNS + GCA_GATE + dense(512) + CRF,
    "phenonizer": bilstm(768, 128) + dense(256) + CRF,
    **dict.fromkeys(["word2vec", "glove"], bilstm(300, 128) + dense(256) + CRF),
    "fast": dense(112) + CRF,
    "best": dense(768) + MATCHES * (768 + TAGS) + TWIN + CRF,
}


@pytest.mark.parametrize("name", list_shipped_files())
def test_each_head_has_the_size_worked_out_by_hand(name):
    config = preset(name)
    width = 768 if config.encoder.kind == "pretrained" else config.encoder.width
    sizes = Architecture(vocab_size=9, hidden_size=width, dilations=())
    tagger = Tagger(config, sizes, 26)
    params = jax.eval_shape(tagger.init, jax.random.key(0), tagger.blank_rows())["params"]
    del params["encoder"]
    assert sum(leaf.size for leaf in jax.tree.leaves(params)) == HEADS[name]


@pytest.fixture(scope="module")
def glove_file(tmp_path_factory):
    characters = sorted(set("".join(FILLERS + sum(TERMS.values(), []))))  # noqa: RUF017
    vectors = jax.random.normal(jax.random.key(0), (len(characters), 12)).tolist()
    path = tmp_path_factory.mktemp("vectors") / "glove.txt"
    path.write_text(
        "".join(f"{c} {' '.join(map(str, v))}\n" for c, v in zip(characters, vectors, strict=True)), "utf-8"
    )
    return path


@pytest.mark.parametrize("name", list_shipped_files())
def test_each_config_trains_exports_and_predicts(name, encoder, glove_file, medner, tmp_path, monkeypatch):
    first = jax.devices()[:1]
    for listing in ("devices", "local_devices"):  # One device compiles sooner than eight.
        monkeypatch.setattr(jax, listing, lambda *_, **__: first)
    settings = {"encoder.name": encoder, "encoder.width": 16, "encoder.dilations": (1,), "model.max_length": 32}
    settings |= {"train.epochs": 1, "train.min_steps": 150, "train.batch_size": 8, "precision": "float32"}
    settings |= {
        "train.encoder_rate": 1e-2,
        "train.head_rate": 1e-2,
        "out": tmp_path / "run",
        "model.deep_widths": (16,),
    }
    config = preset(name).override(settings | {"encoder.vectors": glove_file if name == "glove" else None})
    results = medner_jax.train(config, {"train": toy_documents(160, 0), "dev": toy_documents(8, 1)})
    assert results["dev"]["f1"] > 0.7
    medner("export", tmp_path / "run", tmp_path / "export", "--with-terms")
    assert str(tmp_path.parent) not in (tmp_path / "export" / "medner.json").read_text(encoding="utf-8")
    example = medner_jax.load(tmp_path / "export", precision="float32")(results["example"]["text"])
    assert [(e.start, e.end) for e in example.entities] == [
        (e["start"], e["end"]) for e in results["example"]["entities"]
    ]
    assert example.entities


@pytest.mark.parametrize(
    ("name", "runs", "settings"),
    [
        ("fusion", 11 * 5, (256, 1, 20, 2e-5)),
        ("fusion-ablation", 6 * 5, (256, 1, 20, 2e-5)),
        ("gca-comparison", 8 * 5, (512, 16, 100, 5e-5)),
        ("gca-ablation", 3 * 5, (512, 16, 100, 5e-5)),
        ("phenonizer-comparison", 3, (512, 8, 100, 1e-4)),
        ("phenonizer-transfer", 3, (512, 8, 100, 1e-4)),
    ],
)
def test_each_papers_experiment_has_its_settings(name, runs, settings):
    experiment = named_experiment(name)
    configs = [system.config for system in experiment.systems if not isinstance(system.config, Prompting)]
    assert len(configs) * experiment.seeds * (experiment.folds or 1) == runs
    for config in configs:
        train = config.train
        assert (config.model.max_length, train.batch_size, train.epochs, train.head_rate) == settings
        assert (train.encoder_rate, train.transition_rate, train.min_steps) == (train.head_rate, train.head_rate, 0)
        assert config.encoder.stand_in is None or config.encoder.is_static
