"""The passes that a tool is asked for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Final

from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import ArgSpec, parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError

from .. import transforms
from ..dialects.diagnostics import MsOptError

PassFactories = Mapping[str, Callable[[], type[ModulePass]]]

STANDARD: Final = None
"""Stands for `-O` among the requests."""


def requested_passes(
    requests: Sequence[str | None], available: PassFactories
) -> Iterator[ModulePass]:
    """Each request is `STANDARD`, or a list of passes as `-p` takes it."""
    for request in requests:
        if isinstance(request, str):
            yield from (_instantiate(spec, available) for spec in _parse(request))
        else:
            yield from transforms.standard_pipeline()


def _parse(request: str) -> list[ArgSpec]:
    try:
        return list(parse_pipeline(request))
    except ArgSpecParseError as error:
        raise MsOptError(f"cannot read the passes '{request}': {spec_problem(error)}") from None


def spec_problem(error: ArgSpecParseError) -> str:
    """The cause alone. xDSL prints it under an excerpt."""
    return str(error).strip().splitlines()[-1].strip()


def _instantiate(spec: ArgSpec, available: PassFactories) -> ModulePass:
    if spec.name not in available:
        similar = get_close_matches(spec.name, available, n=1)
        hint = f"did you mean '{similar[0]}'?" if similar else "ms-opt --help lists them"
        raise MsOptError(f"there is no pass '{spec.name}'; {hint}")
    try:
        return available[spec.name]().from_spec(spec)
    except (TypeError, ValueError) as error:
        raise MsOptError(f"the options of the pass {spec.name}: {error}") from None
