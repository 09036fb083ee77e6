"""A verb's input, from a URL's, a form's or a command's parameters."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from django.utils.translation import gettext as _
from msgspec import Struct

from knowledge_base.errors import QueryError

Input = TypeVar("Input", bound=Struct)


def parse(kind: type[Input], parameters: Mapping[str, Any]) -> Input:
    """Parameters that are blank keep their defaults, and those that `kind` lacks are passed over."""
    given = {
        field.name: parameters[field.name]
        for field in msgspec.structs.fields(kind)
        if parameters.get(field.name) is not None and (field.required or parameters[field.name] != "")
    }
    try:
        return msgspec.json.decode(msgspec.json.encode(given), type=kind, strict=False)
    except msgspec.ValidationError as error:
        raise QueryError(str(error).replace("at `$.", "for `").replace("Object missing", "Missing")) from None
    except UnicodeEncodeError:
        raise QueryError(_("The text is not UTF-8.")) from None
