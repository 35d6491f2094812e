"""Lists what programs may rely on. At a release, its output goes into `tests/released/`."""

import inspect
import re
import subprocess
import sys
from dataclasses import fields
from importlib import import_module
from pathlib import Path

from ms_opt import lowering, transforms


def of_modules(modules):
    """By `module:name`, its public members and its parameters."""
    for module in map(import_module, modules):
        for name in module.__all__:
            yield f"{module.__name__}:{name}", _parts(getattr(module, name))


def _parts(value):
    if inspect.isfunction(value):
        return [f"{name}=" for name in inspect.signature(value).parameters]
    if not inspect.isclass(value):
        return []
    ours = (base for base in value.__mro__ if base.__module__.startswith("ms_opt"))
    return sorted({name for base in ours for name in vars(base) if not name.startswith("_")})


def of_the_tools():
    """The passes with their options, the flags of the tools, and the C API."""
    for name, load in (transforms.get_all_passes() | lowering.get_all_passes()).items():
        yield f"pass:{name}", [field.name for field in fields(load())]
    for tool in ("ms-opt", "ms-run", "ms-compile"):
        command = [Path(sys.executable).with_name(tool), "--help"]
        text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        options = " ".join(re.findall(r"^  (-\S.*?)(?:  |$)", text, re.MULTILINE))
        yield f"tool:{tool}", sorted(set(re.findall(r"(?<!\S)--?[\w-]+", options)))
    header = (Path(lowering.__file__).parent / "c/templates/model.h").read_text()
    yield "c:model.h", sorted(set(re.findall(r"\$\{prefix\}_(\w+)", header, re.IGNORECASE)))


if __name__ == "__main__":
    for key, parts in (*of_modules(sys.argv[1:]), *of_the_tools()):
        print(key, *parts)
