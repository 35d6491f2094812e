"""Noticing that a file was written into while a compiled model has its weights mapped."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from .. import support
from ..support.fingerprints import fingerprint


class MappedFiles:
    """Exporters write in place, which would mix new weights with old. Replacing does no harm."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, str], os.stat_result] = {}

    def watch(self, files: Mapping[str, Path]) -> None:
        """Takes them by fingerprint."""
        seen = dict(self._seen)  # Other threads may be going through it.
        for content, path in files.items():
            with suppress(OSError):  # Whatever needs the file will say so.
                seen.setdefault((str(path), content), os.stat(path))
        self._seen = seen

    def check(self) -> None:
        seen = self._seen
        for (path, content), before in seen.items():
            try:
                now = os.stat(path)
                if now.st_ctime_ns == before.st_ctime_ns or not os.path.samestat(now, before):
                    continue
                with open(path, "rb") as file:
                    found = fingerprint(file)
            except OSError:
                continue  # The mapping outlives the name.
            if found != content:
                raise support.MsOptError(
                    f"{path} was overwritten while this model maps it; compile the model again"
                )
            seen[path, content] = now
