"""OpenAPI schemas taken from the msgspec types that an endpoint encodes."""

from typing import Any

import msgspec


def schema_of(kind: Any) -> dict[str, Any]:
    """A JSON Schema with its definitions written in place."""
    (schema,), definitions = msgspec.json.schema_components([kind], ref_template="{name}")

    def inline(node: Any) -> Any:
        if isinstance(node, dict):
            node = _as_list(node)
            return inline(definitions[node["$ref"]]) if "$ref" in node else {k: inline(v) for k, v in node.items()}
        return [inline(item) for item in node] if isinstance(node, list) else node

    return inline(schema)


def _as_list(node: dict[str, Any]) -> dict[str, Any]:
    """A tuple of one type is a list of a fixed length, which more tools understand than `prefixItems`."""
    parts = node.get("prefixItems")
    if not parts or any(part != parts[0] for part in parts):
        return node
    return {key: value for key, value in node.items() if key != "prefixItems"} | {
        "items": parts[0],
        "maxItems": len(parts),
    }
