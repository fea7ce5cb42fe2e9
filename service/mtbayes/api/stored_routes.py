"""Routes that list, show, export and delete what is stored."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from mtbayes.api.routing import CurrentCall, computed_response, json_response
from mtbayes.operations import datasets, models, prediction
from mtbayes.operations.operation import CSV
from mtbayes.schemas.base import to_json
from mtbayes.schemas.datasets import DatasetList, DatasetReply, Page
from mtbayes.schemas.models import ModelList, ModelReply, WeightsReply
from mtbayes.schemas.prediction import InferredLabels

router = APIRouter()
PageQuery = Annotated[Page, Query()]


@router.get("/datasets", tags=["Data sets"], response_model=DatasetList)
async def list_datasets(call: CurrentCall, page: PageQuery) -> Response:
    """Your data sets, newest first."""
    return json_response(await call.run(lambda workspace: datasets.list_datasets(page, workspace)))


@router.get("/datasets/{dataset_id}", tags=["Data sets"], response_model=DatasetReply)
async def get_dataset(call: CurrentCall, dataset_id: str) -> Response:
    """How a data set was read, and when it expires."""
    return json_response(await call.run(lambda workspace: datasets.show_dataset(dataset_id, workspace)))


@router.delete("/datasets/{dataset_id}", tags=["Data sets"], status_code=204)
async def delete_dataset(call: CurrentCall, dataset_id: str) -> None:
    """Delete a data set. Models fitted on it stay."""
    await call.run(lambda workspace: datasets.delete_dataset(dataset_id, workspace))


@router.get("/models", tags=["Models"], response_model=ModelList)
async def list_models(call: CurrentCall, page: PageQuery) -> Response:
    """Your models, newest first."""
    return json_response(await call.run(lambda workspace: models.list_models(page, workspace)))


@router.get("/models/{model_id}", tags=["Models"], response_model=ModelReply)
async def get_model(call: CurrentCall, model_id: str) -> Response:
    """What a model takes and gives, and the reply of its fit."""
    return json_response(await call.run(lambda workspace: models.show_model(model_id, workspace)))


@router.get("/models/{model_id}/weights", tags=["Models"], response_model=WeightsReply)
async def get_weights(call: CurrentCall, model_id: str) -> Response:
    """A model's arrays, with the formula that uses them."""
    return json_response(
        await call.run(lambda workspace: to_json(models.export_weights(model_id, workspace)))
    )


@router.get(
    "/models/{model_id}/labels",
    tags=["Models"],
    response_model=InferredLabels,
    responses=computed_response([CSV]),
)
async def get_inferred_labels(call: CurrentCall, model_id: str) -> Response:
    """The labels that a semi-supervised fit inferred for its unlabelled rows."""
    media_type = call.media_type(CSV)
    write = prediction.writer_for(media_type)
    body = await call.run(lambda workspace: write(prediction.inferred_labels(model_id, workspace)))
    return call.computed(body, media_type)


@router.delete("/models/{model_id}", tags=["Models"], status_code=204)
async def delete_model(call: CurrentCall, model_id: str) -> None:
    """Delete a model."""
    await call.run(lambda workspace: models.delete_model(model_id, workspace))
