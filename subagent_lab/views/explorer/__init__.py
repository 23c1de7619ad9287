"""`explore`: controls -> a Scenario -> the simulator's studies -> cards and a picture."""

from .explorer import Explorer, explore

__all__ = ["Explorer", "explore"]
