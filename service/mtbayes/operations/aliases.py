"""Setting, showing and deleting aliases. The engine resolves them before any operation sees a request."""

import time
from contextlib import suppress
from dataclasses import replace

from mtbayes.engine.operation import no_work, operation
from mtbayes.errors import InvalidInput, NotFound, Unopenable
from mtbayes.operations.examples import load_model
from mtbayes.schemas.aliases import AliasList, AliasPage, AliasReply, AliasRequest, NamedAlias
from mtbayes.schemas.base import timestamp
from mtbayes.storage.aliases import NAME, Alias
from mtbayes.storage.models import MODELS
from mtbayes.storage.workspace import ID, Workspace

TAG = "Aliases"


@operation("aliases/{name}", TAG, method="PUT", work=no_work)
def set_alias(request: AliasRequest, workspace: Workspace) -> AliasReply:
    """Point a name at a model, or move it to another. The name then works wherever a `model_id` does.

    Every request sent after the reply gets this model, from every worker and replica.
    """
    if not NAME.fullmatch(request.name):
        raise InvalidInput(
            "name: use up to 64 lower-case letters, digits, '.', '_' and '-', starting with a letter or "
            "a digit. It must not look like a model's id, nor name an example model."
        )
    aliases, owner, model_id = workspace.storage.aliases, workspace.owner, request.model_id
    dataset_id = load_model(model_id, workspace).description.get("dataset_id")
    with aliases.pointing_at(owner, model_id):
        if ID.fullmatch(model_id):  # it may have been deleted since it was loaded
            workspace.describe(MODELS, model_id)
        alias = Alias(request.name, model_id, None, dataset_id, timestamp(time.time()))
        with suppress(NotFound, Unopenable):
            old = aliases.read(owner, request.name)
            alias = old if old.model_id == model_id else replace(alias, previous_model_id=old.model_id)
        aliases.write(owner, alias)
    return AliasReply(**vars(alias))


@operation("aliases", TAG, method="GET", work=no_work)
def list_aliases(request: AliasPage, workspace: Workspace) -> AliasList:
    """Your aliases, the last one changed first."""
    aliases, damaged = workspace.storage.aliases.read_all(workspace.owner)
    wanted = [AliasReply(**vars(one)) for one in aliases if request.model_id in (None, one.model_id)]
    page = wanted[request.offset : request.offset + request.limit]
    return AliasList(aliases=page, damaged=damaged) if damaged else AliasList(aliases=page)


@operation("aliases/{name}", TAG, method="GET", work=no_work)
def get_alias(request: NamedAlias, workspace: Workspace) -> AliasReply:
    """The model that an alias points at."""
    return AliasReply(**vars(workspace.storage.aliases.read(workspace.owner, request.name)))


@operation("aliases/{name}", TAG, method="DELETE", work=no_work)
def delete_alias(request: NamedAlias, workspace: Workspace) -> None:
    """Delete an alias. Its model stays."""
    workspace.storage.aliases.delete(workspace.owner, request.name)
