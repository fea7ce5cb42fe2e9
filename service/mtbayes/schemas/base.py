"""What all requests and replies share."""

from datetime import UTC, datetime
from functools import cache, cached_property
from importlib.metadata import distributions
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np
import orjson
from blake3 import blake3
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    SkipValidation,
    WithJsonSchema,
)
from pydantic.json_schema import SkipJsonSchema

import mtbayes
from mtbayes import limits
from mtbayes.arrays import Floats, Ints
from mtbayes.tables.table import clean
from mtbayes.text import embedder

# Those that compute or draw what is in a reply, and those that a text model adds.
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "fastcluster", "pyamg", "polars", "matplotlib", "contourpy")
_TEXT_LIBRARIES = ("onnxruntime", "tokenizers")


@cache
def _version_of_the_methods(text_model: str | None) -> bytes:
    """A digest of all that a reply depends on beside its request, so that no old answer outlives a change."""
    names = _LIBRARIES + _TEXT_LIBRARIES if text_model else _LIBRARIES
    libraries = [one.version for name in names for one in distributions(name=name)]
    digest = blake3(orjson.dumps([libraries, text_model]))
    for path in sorted(Path(mtbayes.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


class Request(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @cached_property
    def fingerprint(self) -> str:
        """The same for requests that mean the same: the cache key, and the id of a model fitted from it."""
        normalised = self.__pydantic_serializer__.to_json(self, exclude_none=True)
        key = _version_of_the_methods(embedder.current_name())
        return blake3(type(self).__name__.encode() + normalised, key=key).hexdigest(16)


def model_named_by(request: BaseModel) -> str | None:
    return vars(request).get("model_id")


def with_model(request: Request, model_id: str | None) -> Request:
    """The same request about another model."""
    copy = request.model_copy(update={"model_id": model_id})
    vars(copy).pop("fingerprint", None)
    return copy


class Query(Request):
    """A request with no body. Its fields are in the query, as text."""

    model_config = ConfigDict(strict=False)


class NoQuery(Query):
    """A request that has no fields but those in its path."""

    model_config = ConfigDict(extra="ignore")


class FileRequest(Query):
    """A request whose body is a file."""

    file: Annotated[SkipJsonSchema[SkipValidation[bytes]], Field(exclude=True, repr=False)] = b""


class Reply:
    __pydantic_config__: ClassVar = ConfigDict(use_attribute_docstrings=True)


def examples(*bodies: Any) -> ConfigDict:
    """The `model_config` of a request with examples for /docs. A test runs each of them."""
    return ConfigDict(json_schema_extra={"examples": list(bodies)})


def documented_as(json_type: Any) -> GetPydanticSchema:
    """For a field of a reply that is held in one form, such as an array, and written as another."""
    return GetPydanticSchema(lambda _, handler: handler.generate_schema(json_type))


def to_json(reply: Any) -> bytes:
    return orjson.dumps(reply, default=_plain, option=orjson.OPT_SERIALIZE_NUMPY)


def to_plain(reply: Any) -> Any:
    """Dicts and lists, to be stored."""
    return orjson.loads(to_json(reply))


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):  # one that is not contiguous
        return value.tolist()
    return value.model_dump(exclude_none=True)


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def whole(value: Any) -> Any:
    """JSON has one kind of number: 500.0 is 500."""
    return int(value) if type(value) is float and value.is_integer() else value


def _not_blank(name: str) -> str:
    if name := clean(name):
        return name
    raise ValueError("must not be blank")


# Put it after the bounds: Annotated[int, Field(ge=1), Whole].
Whole = BeforeValidator(whole)
Seed = Annotated[int, Field(ge=0, lt=2**32, description="Equal seeds give equal replies."), Whole]
Name = Annotated[str, Field(min_length=1, max_length=limits.TEXT_LENGTH), AfterValidator(_not_blank)]
# A field named in the route's path, as in `models/{model_id}`. Give it the default "".
InPath = SkipJsonSchema[str]
Id = Annotated[str, Field(max_length=limits.TEXT_LENGTH)]

Timestamp = Annotated[str, WithJsonSchema({"type": "string", "format": "date-time"})]
FloatVector = Annotated[Floats, documented_as(list[float])]
FloatMatrix = Annotated[Floats, documented_as(list[list[float]])]
IntVector = Annotated[Ints, documented_as(list[int])]
IntMatrix = Annotated[Ints, documented_as(list[list[int]])]
