"""Every xDSL tool imports this when it starts, so the rest is imported on demand."""

from pkgutil import resolve_name

from xdsl.universe import Universe

UNIVERSE = Universe(
    all_dialects={"audio": lambda: resolve_name("snake.dialect:Audio")},
    all_passes={"snake-fusion": lambda: resolve_name("snake.fusion:SnakeFusionPass")},
)
