"""OpenAPI schemas taken from the msgspec types that an endpoint encodes."""

from typing import Any

import msgspec


def schema_of(kind: Any) -> dict[str, Any]:
    """A JSON Schema with its definitions written in place."""
    (schema,), definitions = msgspec.json.schema_components([kind], ref_template="{name}")

    def inline(node: Any) -> Any:
        if isinstance(node, dict):
            return inline(definitions[node["$ref"]]) if "$ref" in node else {k: inline(v) for k, v in node.items()}
        return [inline(item) for item in node] if isinstance(node, list) else node

    return inline(schema)
