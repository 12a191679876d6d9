"""Gives a shader one more loop, after all of its own, that tells whether loops still run.

A driver that caps an invocation's turns lets each later loop turn only once. In GLSL:

    void main() {
        the_shaders_main();
        uint turn = 0;
        do turn++; while (turn < witness.turns);
        if (turn != witness.turns) witness.cut = 1;
    }
"""

from vkbench.kernels.spirv.codes import Op
from vkbench.kernels.spirv.editing import Editor
from vkbench.kernels.spirv.module import Module


def with_last_loop(module: Module, binding: int) -> bytes:
    """`binding` is that of the witness: a buffer of two words, `turns` and `cut`."""
    edit = Editor(module, version=(1, 3))
    witness, zero, one = edit.word_buffer(binding), edit.constant(0), edit.constant(1)
    with edit.new_main():
        edit.call_old_main()
        turns = edit.word(Op.LOAD, edit.word_at(witness, zero))
        with edit.repeat(turns) as (_, done):
            pass
        with edit.when(edit.test(Op.I_NOT_EQUAL, done, turns)):
            edit.emit(Op.STORE, edit.word_at(witness, one), one)
    return edit.assemble()
