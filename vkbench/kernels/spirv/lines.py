"""Where a module's instructions come from, by OpLine or by NonSemantic.Shader.DebugInfo.100."""

import re
from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import NamedTuple

from vkbench.kernels.spirv.codes import Op
from vkbench.kernels.spirv.module import Instruction, Module, literal_text

_DEBUG_INFO = "NonSemantic.Shader.DebugInfo.100"
_SOURCE, _SOURCE_CONTINUED, _LINE, _NO_LINE = 35, 102, 103, 104
_RENUMBERS = re.compile(r"^[ \t]*#[ \t]*line\b", re.MULTILINE)  # then numbers are not of this text


class Place(NamedTuple):
    file: str
    line: int


class Lines:
    def __init__(self, module: Module, renamed: Mapping[str, str]) -> None:
        """Files go by their names, without folders, unless two have the same."""
        self._module, self._renamed = module, renamed
        self._paths: dict[str, str] = {}
        self._strings = {words[0]: literal_text(words[1:]) for words in module.find(Op.STRING)}
        sets = {words[0]: literal_text(words[1:]) for words in module.find(Op.EXT_INST_IMPORT)}
        self._silent = {each for each, name in sets.items() if name.startswith("NonSemantic.")}
        self._debug_info = {each for each, name in sets.items() if name == _DEBUG_INFO}
        self._files: dict[int, str] = {}
        texts = {file: _without_preamble(text) for file, text in self._read().items()}
        self.sources = {file: text for file, text in texts.items() if not _RENUMBERS.search(text)}

    def is_debug(self, instruction: Instruction) -> bool:
        op, words = instruction.op, instruction.words
        return op in (Op.LINE, Op.NO_LINE) or (op == Op.EXT_INST and words[2] in self._silent)

    def after(self, instruction: Instruction, place: Place | None) -> Place | None:
        """The place of what follows this debug instruction."""
        op, words = instruction.op, instruction.words
        if op == Op.LINE:
            return Place(self._file(words[0]), words[1]) if words[1] else None
        if op == Op.NO_LINE or self._is(instruction, _NO_LINE):
            return None
        if self._is(instruction, _LINE):
            return Place(self._files[words[4]], self._module.constants[words[5]].words[1])
        return place

    def _file(self, string: int) -> str:
        path = self._strings[string]
        name = PureWindowsPath(path).name  # which takes either kind of slash
        name = self._renamed.get(name, name)
        return name if self._paths.setdefault(name, path) == path else path

    def _is(self, instruction: Instruction, number: int) -> bool:
        op, words = instruction.op, instruction.words
        return op == Op.EXT_INST and words[2] in self._debug_info and words[3] == number

    def _read(self) -> dict[str, str]:
        texts, file = dict[str, str](), ""
        for each in self._module.instructions:
            words = each.words
            if each.op == Op.SOURCE and len(words) > 3:
                file = self._file(words[2])
                texts[file] = literal_text(words[3:])
            elif each.op == Op.SOURCE_CONTINUED and file in texts:
                texts[file] += literal_text(words)
            elif self._is(each, _SOURCE):
                file = self._files[words[1]] = self._file(words[4])
                texts[file] = "".join(self._strings[text] for text in words[5:6]) or texts.get(
                    file, ""
                )
            elif self._is(each, _SOURCE_CONTINUED) and file in texts:
                texts[file] += self._strings[words[4]]
        return texts


def _without_preamble(text: str) -> str:
    """glslang puts its options before the source, where the module has no other place for them."""
    return text.partition("#line 1\n")[2] if text.startswith("// OpModuleProcessed") else text
