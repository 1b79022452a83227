"""The gate's section for one modelled operation: the same cases on both builds."""

import lzma
from dataclasses import dataclass

import msgspec

from torchconform.base.errors import UserError
from torchconform.gate.modelled.comparing import Comparer
from torchconform.gate.modelled.measuring import inputs_digest, measure
from torchconform.gate.modelled.recipes import MAX_TOTAL_ELEMENTS
from torchconform.gate.modelled.records import Measurement
from torchconform.gate.section import Comparison
from torchconform.spec.bench import Bench
from torchconform.spec.operation import Operation


@dataclass(frozen=True)
class ModelledOperation:
    operation: Operation

    @property
    def name(self) -> str:
        return self.operation.name

    def measure(self, old: Bench) -> bytes:
        is_on = old.is_on(self.operation.devices)
        measured = measure(self.operation, old) if is_on else Measurement()
        return lzma.compress(msgspec.msgpack.encode(measured))

    def compare(self, measured: bytes, new: Bench, old: Bench | None) -> Comparison:
        try:
            stored = msgspec.msgpack.decode(lzma.decompress(measured), type=Measurement)
            cases = [recipe.case(self.operation.own) for recipe in stored.recipes]
            if not old and sum(x.size for case in cases for x in case.inputs) > MAX_TOTAL_ELEMENTS:
                raise ValueError(f"its cases are over the limit of {MAX_TOTAL_ELEMENTS:,} elements")
            has_other_inputs = cases and inputs_digest(cases) != stored.inputs
            if len(cases) != len(stored.records) or has_other_inputs:
                raise ValueError("its recipes give other cases than were measured")
        except Exception as error:  # whatever a file's contents make the parser or NumPy raise
            raise UserError(f"the measurement of the old build is unusable: {error}") from None
        return Comparer(self.operation, stored, new, old).run(cases)
