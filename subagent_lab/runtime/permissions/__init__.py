"""Who may do what: modes, and allow, ask and deny rules."""

from .permissions import MODES, Decision, Permissions, permission_mode

__all__ = ["MODES", "Decision", "Permissions", "permission_mode"]
