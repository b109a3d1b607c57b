import torch
from torch import Tensor


class GrowingTable:
    r"""The rows that a plan's stages have made so far.

    They stay in their blocks. As one tensor, all would be copied at each
    stage, and so would their gradient.
    """

    def __init__(self, first: Tensor) -> None:
        self._blocks, self._starts = [first], [0]

    def append(self, rows: Tensor) -> None:
        last = self._blocks[-1]
        self._starts.append(self._starts[-1] + len(last))
        dtype = torch.promote_types(rows.dtype, last.dtype)
        self._blocks.append(rows.to(dtype))

    def take(self, index: Tensor) -> Tensor:
        blocks = self._blocks
        if len(blocks) == 1 or len(index) == 0:
            return blocks[0].index_select(0, index)
        # Looking at the index would stall a GPU, and break a compiled graph.
        if not index.is_cpu or torch.compiler.is_compiling():
            return torch.cat(blocks).index_select(0, index)
        starts = torch.tensor(self._starts)
        block = torch.bucketize(index, starts, right=True) - 1
        order = block.argsort(stable=True)
        counts = block.bincount(minlength=len(blocks)).tolist()
        places = (index - starts[block])[order].split(counts)
        parts = [
            rows.index_select(0, own).to(blocks[-1].dtype)
            for rows, own in zip(blocks, places, strict=True)
            if len(own) > 0
        ]
        if len(parts) == 1:
            return parts[0]
        return torch.cat(parts).index_select(0, order.argsort())
