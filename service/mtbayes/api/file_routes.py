"""Routes whose body is a file."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from mtbayes import limits
from mtbayes.api.routing import CurrentCall, computed_response
from mtbayes.operations import datasets, prediction
from mtbayes.operations.operation import CSV
from mtbayes.schemas.base import to_json
from mtbayes.schemas.datasets import DatasetReply, UploadOptions
from mtbayes.schemas.prediction import PredictFileOptions, PredictReply

router = APIRouter()

_EXAMPLE = "id,x,y,label\nfirst,1.8,1.0,yes\nsecond,0.0,-0.8,no\n"
_FILE_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "description": "UTF-8 CSV or TSV, xlsx, npy, npz, Parquet or Arrow. With curl: `--data-binary @file`",
        "content": {
            "application/octet-stream": {
                "schema": {"type": "string", "format": "binary", "examples": [_EXAMPLE]}
            }
        },
    }
}


@router.post(
    "/datasets",
    tags=["Data sets"],
    response_model=DatasetReply,
    responses=computed_response(),
    openapi_extra=_FILE_BODY,
)
async def upload_dataset(call: CurrentCall, options: Annotated[UploadOptions, Query()]) -> Response:
    """Store a file as a data set, and say how it was read."""
    data = await call.body(limits.FILE_BYTES)
    body = await call.run(
        lambda workspace: to_json(datasets.upload_dataset(data, options, workspace)), datasets.file_lane(data)
    )
    return call.computed(body)


@router.post(
    "/predict/file",
    tags=["Classifiers"],
    response_model=PredictReply,
    responses=computed_response([CSV]),
    openapi_extra=_FILE_BODY,
)
async def predict_file(call: CurrentCall, options: Annotated[PredictFileOptions, Query()]) -> Response:
    """Predict the rows of a file. Columns that the model does not use are passed over."""
    data, media_type = await call.body(limits.FILE_BYTES), call.media_type(CSV)
    write = prediction.writer_for(media_type)
    body = await call.run(
        lambda workspace: write(prediction.predict_file(data, options, workspace)), datasets.file_lane(data)
    )
    return call.computed(body, media_type)
