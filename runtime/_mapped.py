"""Noticing that a file was written into while a compiled model has its weights mapped."""

import os
from collections.abc import Iterable
from contextlib import suppress

from ..dialects import ms
from ..dialects.diagnostics import MsOptError


class MappedFiles:
    """Exporters write in place, which would mix new weights with old. Replacing does no harm."""

    def __init__(self) -> None:
        self._seen: dict[ms.WeightsFile, os.stat_result] = {}

    def watch(self, files: Iterable[ms.WeightsFile]) -> None:
        seen = dict(self._seen)  # Other threads may be going through it.
        for file in files:
            with suppress(OSError, MsOptError):  # Whatever needs the file will say so.
                status = os.stat(file.path)
                seen[ms.WeightsFile.at(file.path)] = status
        self._seen = seen

    def check(self) -> None:
        seen = self._seen
        for file, before in seen.items():
            try:
                now = os.stat(file.path)
            except OSError:
                continue  # The mapping outlives the name.
            if now.st_ctime_ns == before.st_ctime_ns or not os.path.samestat(now, before):
                continue
            if ms.WeightsFile.at(file.path) != file:
                raise MsOptError(
                    f"{file.path} was overwritten while this model maps it; compile the model again"
                )
            seen[file] = now
