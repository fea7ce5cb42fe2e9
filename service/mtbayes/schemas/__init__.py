"""What callers send, as Pydantic models, and what they get, as dataclasses that orjson writes."""
