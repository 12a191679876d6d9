"""The SPIR-V that the Makefile built and the wheel ships."""

import hashlib
from functools import cache
from pathlib import Path

from vkbench.model.errors import UsageError

BUILT = Path(__file__).resolve().parent.parent / "_built"


@cache
def load_shader(name: str) -> bytes:
    path = BUILT / "shaders" / f"{name}.spv"
    if not path.is_file():
        raise UsageError(f"the shader {name} has not been built; run `make setup`")
    return path.read_bytes()


def shader_hashes() -> dict[str, str]:
    return {
        path.stem: hashlib.sha256(path.read_bytes()).hexdigest()[:16]
        for path in sorted((BUILT / "shaders").glob("*.spv"))
    }
