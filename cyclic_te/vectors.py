"""Vector instructions for intrinsics, where LLVM does not find them on its own.

This code is compiled into the kernels of other files, whose caches do not notice a change here: delete them then.
"""

from typing import Any

from llvmlite import ir


class Vectors:
    """Writes an intrinsic's instructions. Arrays are addressed flat, and nothing is assumed of their alignment."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any) -> None:
        self.context, self.builder, self.types, self.args = context, builder, signature.args, args

    def array(self, argument: int) -> Any:
        return self.context.make_array(self.types[argument])(self.context, self.builder, self.args[argument])

    def address(self, argument: int, position: Any = 0) -> Any:
        return self.after(self.array(argument).data, position)

    def after(self, address: Any, items: Any) -> Any:
        return self.builder.gep(address, [ir.IntType(64)(items) if isinstance(items, int) else items])

    def load(self, address: Any, count: int) -> Any:
        vector = ir.VectorType(address.type.pointee, count)
        return self.builder.load(self.builder.bitcast(address, vector.as_pointer()), align=1, typ=vector)

    def store(self, address: Any, vector: Any) -> None:
        self.builder.store(vector, self.builder.bitcast(address, vector.type.as_pointer()), align=1)

    def add_to(self, address: Any, vector: Any) -> None:
        self.store(address, self.builder.fadd(self.load(address, vector.type.count), vector))

    def of(self, values: list[Any]) -> Any:
        vector = ir.Constant(ir.VectorType(values[0].type, len(values)), ir.Undefined)
        for lane, value in enumerate(values):
            vector = self.builder.insert_element(vector, value, ir.IntType(32)(lane))
        return vector

    def scaled(self, vector: Any, factor: Any) -> Any:
        return self.builder.fmul(vector, self.of([factor] * vector.type.count))
