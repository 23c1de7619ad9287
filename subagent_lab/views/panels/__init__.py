"""Panels that steer: a run while it goes on, and which agents may be launched."""

from .agents import agents_panel
from .live import live_panel

__all__ = ["agents_panel", "live_panel"]
