import os
import shutil

import jax
import pytest
from hypothesis import HealthCheck, settings

import medner_jax
from medner_jax.cli import main
from medner_jax.cli.process import reduce_garbage_collection

import support

# Tests run on the CPU, which poses as eight devices. Commands in their own processes see one.
os.environ["JAX_PLATFORMS"] = "cpu"
# Tiny models spend their time compiling, and most of that on optimising machine code. test_installing.py also
# trains without these flags.
QUICK_COMPILING = "--xla_backend_optimization_level=0 --xla_cpu_use_fusion_emitters=false"
os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {QUICK_COMPILING}"
reduce_garbage_collection()
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 8)
jax.config.update("jax_numpy_rank_promotion", "raise")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# The quick tier: everything that needs no trained model, and the layers of the network.
QUICK = (
    "annotation",
    "clinical",
    "corpora",
    "encoding",
    "evaluation",
    "formats",
    "render",
    "terms",
    "nn/test_layers",
)
SLOW_FIXTURES = {"first_run", "page"}


def pytest_itemcollected(item):
    is_listed = item.path.relative_to(support.ROOT / "tests").as_posix().startswith(QUICK)
    if is_listed and SLOW_FIXTURES.isdisjoint(item.fixturenames):
        item.add_marker("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["MEDNER_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return support.write_encoder(tmp_path_factory.mktemp("encoders") / "tiny-bert")


@pytest.fixture(scope="session")
def toy_data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "toy"
    for seed, (split, count) in enumerate({"train": 150, "dev": 21, "test": 30}.items()):
        medner_jax.write(support.toy_documents(count, seed, (3, 20)), folder / f"{split}.jsonl")
    return folder


@pytest.fixture(scope="session")
def train_command(encoder, toy_data):
    """Add --out to it."""
    return [
        "train",
        "--config",
        support.ROOT / "configs/ours.py",
        "--data",
        toy_data,
        "--encoder.name",
        encoder,
        *support.flags(support.SMALL),
    ]


@pytest.fixture(scope="session")
def first_run(train_command, tmp_path_factory):
    """An uninterrupted run of the real command: its folder, output and log."""
    folder = tmp_path_factory.mktemp("work")
    out, err = support.finish(support.start(*train_command, cwd=folder))
    return folder / "runs" / "ours-toy", out, err


@pytest.fixture(scope="session")
def run(first_run):
    return first_run[0]


@pytest.fixture(scope="session")
def recognizer(run):
    return medner_jax.load(run, precision="float32")


@pytest.fixture
def medner(capsys, monkeypatch):
    """Runs a command in this process. Returns what it printed or, with `fails`, its message."""
    for command in ("train", "options", "experiment"):
        monkeypatch.setattr(f"medner_jax.cli.{command}.keep_freed_memory", lambda: None)

    def call(*arguments, fails=False):
        capsys.readouterr()
        if not fails:
            main(list(map(str, arguments)))
            return capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        assert stop.value.code not in (0, None)
        return capsys.readouterr().err + str(stop.value.code)

    return call


@pytest.fixture
def predict(medner, run, recognizer, monkeypatch):
    """In this process, and with the session's compiled model."""
    monkeypatch.setattr(medner_jax, "load", lambda *_, **__: recognizer)
    return lambda *arguments, **options: medner("predict", run, *arguments, **options)


@pytest.fixture(scope="module")
def page():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page()
