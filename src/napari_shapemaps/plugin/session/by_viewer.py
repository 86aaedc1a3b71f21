"""Which viewers have a session. Asking loads nothing heavy."""

from typing import Any
from weakref import WeakKeyDictionary

SESSIONS: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
