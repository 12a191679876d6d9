"""The formats of images and texel buffers, by GLSL's names."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    channels: int
    element: str  # numpy's name for what a channel holds
    element_bytes: int
    normalized: bool  # an integer that shaders see as a fraction

    @property
    def texel_bytes(self) -> int:
        return self.channels * self.element_bytes

    @property
    def number(self) -> str:
        """What a shader reads from it: float, int or uint."""
        return "float" if self.normalized else self.element.rstrip("0123456789")


_KINDS = {"f": "float", "i": "int", "ui": "uint", "": "uint", "_snorm": "int"}
FORMATS = {
    f"{channels}{bits}{suffix}": Format(
        len(channels), f"{kind}{bits}", bits // 8, suffix in ("", "_snorm")
    )
    for channels in ("r", "rg", "rgba")
    for bits in (8, 16, 32)
    for suffix, kind in _KINDS.items()
    if (bits, suffix) not in ((8, "f"), (32, ""), (32, "_snorm"))
}
