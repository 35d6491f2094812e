"""Makes exports.tar.xz from cases.txt, in two steps that share a scratch folder.

    python make.py export FOLDER    # with MindSpore: exports each case, and runs it if it can
    python make.py pack FOLDER      # with PyTorch and no MindSpore: runs the others, and packs

Each case has CASE/model.mindir, inputs.npz, and its outputs in mindspore.npz or else torch.npz.
"""

import importlib
import re
import sys
import tarfile
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float16).astype(np.float32)  # It packs better.


INPUTS = {
    "x": normal(1, 4, 8, 6),
    "s": normal(2, 4, 6),
    "a": normal(3, 6),
    "b": normal(3, 6),
    "v": normal(6),
    "i": RANDOM.integers(0, 7, (2, 5), np.int32),
    "t": np.array([3, 1, 2], np.int32),
}

CRASHES = ("mint_bn1d", "mint_pad")  # MindSpore 2.10 exports these, but crashes in running them.

CELL = """
class {name}(Cell):
    def __init__(self):
        super().__init__()
        self.layer = {layer}

    def construct(self, {arguments}):
        return {result}
"""


def cases(folder):
    """Each case's folder, class and inputs. MindSpore compiles only source that is in a file."""
    source, inputs = "from networks import *\n", {}
    for line in (HERE / "cases.txt").read_text().splitlines():
        if not line.startswith("#"):
            name, layer, text = (part.strip() for part in line.split("|"))
            used = [key for key in INPUTS if re.search(rf"(?<![.\w]){key}\b", text)]
            result = f"self.layer({text})" if layer else text
            inputs[name] = [INPUTS[key] for key in used]
            source += CELL.format(
                name=name, layer=layer or None, arguments=", ".join(used), result=result
            )
    (folder / "cells.py").write_text(source)
    sys.path.append(str(folder))
    cells = importlib.import_module("cells")
    return [(folder / name, getattr(cells, name), arrays) for name, arrays in inputs.items()]


def leaves(value):
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def export(folder):
    import mindspore
    from mindspore import Tensor

    mindspore.set_context(mode=mindspore.GRAPH_MODE)
    for place, cell, arrays in cases(folder):
        place.mkdir(exist_ok=True)
        net, tensors, weights = cell().set_train(False), list(map(Tensor, arrays)), {}
        for name, parameter in net.parameters_and_names():
            if parameter.dtype == mindspore.float32:
                weight = normal(*parameter.shape) / 2
                weights[name] = abs(weight) + 0.5 if "var" in name else weight
                parameter.set_data(Tensor(weights[name]))
        mindspore.export(net, *tensors, file_name=str(place / "model"), file_format="MINDIR")
        np.savez(place / "inputs", *arrays)
        np.savez(place / "weights", **weights)
        if place.name in CRASHES:
            continue
        try:
            np.savez(place / "mindspore", *(y.asnumpy() for y in leaves(net(*tensors))))
        except (RuntimeError, TypeError) as error:
            if "Kernel select failed" not in str(error):
                raise


def pack(folder):
    import torch

    with tarfile.open(HERE / "exports.tar.xz", "w:xz") as archive:
        for place, cell, arrays in cases(folder):
            outputs = place / "mindspore.npz"
            if not outputs.exists():
                net, outputs = cell().eval(), place / "torch.npz"
                for name, weight in np.load(place / "weights.npz").items():
                    net.state_dict()[name].copy_(torch.tensor(weight))
                results = leaves(net(*map(torch.tensor, arrays)))
                np.savez(outputs, *(y.detach().contiguous().numpy() for y in results))
            for path in (place / "model.mindir", place / "inputs.npz", outputs):
                entry = tarfile.TarInfo(f"{place.name}/{path.name}")
                entry.size = path.stat().st_size
                with path.open("rb") as content:
                    archive.addfile(entry, content)


if __name__ == "__main__":
    step, scratch = sys.argv[1:]
    {"export": export, "pack": pack}[step](Path(scratch))
