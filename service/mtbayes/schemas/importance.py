"""/models/{model_id}/importance."""

from dataclasses import dataclass

from mtbayes.schemas.base import Reply


@dataclass
class ColumnImportance(Reply):
    name: str
    importance: float
    """How far the log loss of held-out rows rises, in nats, when the column is shuffled within the task."""
    standard_error: float
    """A column within two of these of zero is not shown to matter."""


@dataclass
class TaskImportance(Reply):
    name: str
    columns: list[ColumnImportance]
    """The most important first.

    Past 64 columns, those that the model leans on most. None under two labels.
    """


@dataclass
class ImportanceReply(Reply):
    model_id: str
    tasks: list[TaskImportance]
