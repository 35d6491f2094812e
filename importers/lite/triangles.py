"""Lite's Triu and Tril."""

from functools import partial

from ..common.node import Converters
from ..common.triangles import triangle

CONVERTERS = Converters(Triu=partial(triangle, upper=True), Tril=partial(triangle, upper=False))
