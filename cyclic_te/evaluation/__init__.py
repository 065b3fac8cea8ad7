"""Judge models on the future."""

from .comparison import Comparison
from .run import compare
from .task import Task
from .verdict import Margin, Verdict

__all__ = ["Comparison", "Margin", "Task", "Verdict", "compare"]
