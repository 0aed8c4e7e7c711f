"""The protocol's messages, made from the descriptors that the build puts beside this file."""

from collections.abc import Iterable, Iterator, Mapping
from importlib.resources import files
from typing import Any, TypeAlias

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Message: TypeAlias = Any

_pool = descriptor_pool.DescriptorPool()
_descriptors = files("tensord").joinpath("protocol.binpb").read_bytes()


def _classes_of(descriptors: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    for each in descriptors:
        yield each.full_name, message_factory.GetMessageClass(each)
        yield from _classes_of(each.nested_types)


# All are kept, since protobuf 4.22 crashes on a field whose class has been collected.
_classes: dict[str, Any] = {}
for _file in descriptor_pb2.FileDescriptorSet.FromString(_descriptors).file:
    _pool.Add(_file)
    _classes.update(_classes_of(_pool.FindFileByName(_file.name).message_types_by_name.values()))


def message_type(name: str) -> Any:
    return _classes[f"tensord.v1.{name}"]


Request, Response = message_type("ExecuteRequest"), message_type("ExecuteResponse")

DTYPE_NAMES: dict[int, str] = {
    value.number: value.name.lower()
    for value in _pool.FindEnumTypeByName("tensord.v1.DataType").values
    if value.number
}


def fill(message: Message, fields: Mapping[str, Any]) -> None:
    """Sets fields from plain values. None sets nothing, and one value stands for a list of one."""
    message.SetInParent()
    for name, value in fields.items():
        field = message.DESCRIPTOR.fields_by_name.get(name)
        if field is None:
            raise TypeError(f"{message.DESCRIPTOR.name.lower()} has no option {name!r}")
        if value is not None:
            try:
                _set(message, field, value)
            except (TypeError, ValueError, OverflowError) as error:
                raise ValueError(f"{name} is {value!r}; {error}") from None


def _set(message: Message, field: Any, value: Any) -> None:
    held = getattr(message, field.name)
    if field.enum_type:
        setattr(message, field.name, _enumerator(field.enum_type, value))
    elif hasattr(held, "extend"):
        held.extend(value if np.iterable(value) else [value])
    elif field.message_type:
        names = field.message_type.fields_by_name
        fill(held, value if isinstance(value, Mapping) else dict(zip(names, value, strict=True)))
    elif isinstance(held, float):
        if isinstance(value, int | np.integer) and float(value) != int(value):
            raise ValueError("a float64 would round it")
        setattr(message, field.name, float(value))
    else:
        setattr(message, field.name, bool(value) if isinstance(value, np.bool_) else value)


def _enumerator(enumeration: Any, value: Any) -> int:
    name = value if isinstance(value, str) else np.dtype(value).name
    found = enumeration.values_by_name.get(name.upper().replace("-", "_"))
    if found is None:
        names = (each.name.lower() for each in enumeration.values)
        raise ValueError(f"it must be one of {', '.join(n for n in names if 'unspec' not in n)}")
    return int(found.number)
