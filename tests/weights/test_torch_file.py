"""The fixtures are what `torch.save` wrote, in each format, for the tensors of `expected()`."""

import io
import pickle
import sys
import zipfile

import numpy as np
import pytest

from medner_jax import MednerError
from medner_jax.weights.torch_file import read_torch_file

from support import FIXTURES, python

FILES = [FIXTURES / "torch" / "legacy.bin", FIXTURES / "torch" / "zip.bin"]


def expected():
    table = np.arange(24, dtype=np.float32).reshape(4, 6)
    return {
        "table": table,
        "tied": table,
        "transposed": table.T,
        "slice": table[1:3, ::2],
        "ids": np.arange(5),
        "half": np.float16([1.5, -2]),
        "scalar": np.float32(7),
    }


@pytest.mark.parametrize("path", FILES)
def test_strides_offsets_and_shared_storage(path):
    tensors = read_torch_file(path)
    assert tensors.keys() == expected().keys()
    for name, tensor in expected().items():
        np.testing.assert_array_equal(tensors[name], tensor, strict=True)


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("protocol", [2, 4])
def test_what_the_installed_pytorch_saves(tmp_path, zipped, protocol):
    torch = pytest.importorskip("torch")
    state = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.LayerNorm(2).bfloat16()).state_dict()
    torch.save(state, tmp_path / "weights.bin", pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    tensors = read_torch_file(tmp_path / "weights.bin")
    assert {name: t.astype(float).tolist() for name, t in tensors.items()} == {
        name: t.tolist() for name, t in state.items()
    }


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("protocol", [2, 4])
def test_a_name_outside_the_allow_list_is_refused_and_not_called(tmp_path, zipped, protocol):
    class Calls:
        def __reduce__(self):
            return io.open, (str(tmp_path / "called"), "w")

    path, content = tmp_path / "weights.bin", pickle.dumps({"weight": Calls()}, protocol)
    if zipped:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("archive/data.pkl", content)
    else:
        path.write_bytes(b"".join(pickle.dumps(head, 2) for head in (0x1950A86A20F9469CFC6C, 1001, {})) + content)
    with pytest.raises(MednerError, match=r"names '_?io\.open', which is refused"):
        read_torch_file(path)
    assert not (tmp_path / "called").exists()


def test_a_git_lfs_pointer_is_named(tmp_path):
    (tmp_path / "weights.bin").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n")
    with pytest.raises(MednerError, match="git lfs pull"):
        read_torch_file(tmp_path / "weights.bin")


MUTATE = """
import collections, pathlib, random, resource
import numpy as np
from medner_jax import MednerError
from medner_jax.weights.torch_file import read_torch_file

in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**28, in_use + 2**28))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
outcomes, path = collections.Counter(), pathlib.Path({scratch!r})
for source in {sources!r}:
    valid = pathlib.Path(source).read_bytes()
    for seed in range(2000):
        chance, content = random.Random(seed), bytearray(valid)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(content) + 1)
            other = chance.randrange(len(valid))
            patch = chance.choice([chance.randbytes(1), b"\\xff\\xff\\xff\\x7f", b"", valid[other : other + 9]])
            content[at : at + chance.choice([len(patch), len(patch), len(patch), 1, len(valid)])] = patch
        path.unlink(missing_ok=True)
        path.write_bytes(content)
        try:
            assert all(np.array(tensor).nbytes <= len(content) for tensor in read_torch_file(path).values())
            outcomes["read"] += 1
        except MednerError:
            outcomes["refused"] += 1
print(outcomes["read"], outcomes["refused"])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps on memory and time need Linux")
def test_mutated_files_give_a_result_or_a_clear_error(tmp_path):
    printed = python(MUTATE.format(scratch=str(tmp_path / "mutated.bin"), sources=list(map(str, FILES))))
    assert len(printed.split()) == 2, printed
    read, refused = map(int, printed.split())
    assert read + refused == 4000
    assert min(read, refused) > 100
