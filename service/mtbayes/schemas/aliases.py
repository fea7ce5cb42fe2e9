"""/aliases."""

from dataclasses import dataclass
from typing import NotRequired

from pydantic import with_config
from typing_extensions import TypedDict

from mtbayes.schemas.base import Id, InPath, NoQuery, Reply, Request, Timestamp, examples
from mtbayes.schemas.datasets import Page
from mtbayes.schemas.prediction import EXAMPLE_MODEL_ID


class NamedAlias(NoQuery):
    name: InPath = ""


class AliasRequest(Request):
    model_config = examples({"model_id": EXAMPLE_MODEL_ID})

    name: InPath = ""
    model_id: Id
    """The model to point at. Another alias stands for the model that it points at now."""


class AliasPage(Page):
    model_id: Id | None = None
    """Only the aliases of this model."""


@dataclass
class AliasReply(Reply):
    name: str
    model_id: str
    previous_model_id: str | None
    """Where it pointed before its last move. To roll back, point it there again."""
    dataset_id: str | None
    """The data set that the model was fitted on, which does not expire while the alias points here."""
    updated_at: Timestamp


@with_config(Reply.__pydantic_config__)
class AliasList(TypedDict):
    aliases: list[AliasReply]
    damaged: NotRequired[list[str]]
    """The names of those that do not open, if any. Set them again, or delete them."""
