import tempfile

import torch

from ..batches import Guesses
from ..graph import KnowledgeGraph
from ..learning import likely_facts
from ._loop import train


def guess_facts(
    graph: KnowledgeGraph,
    minutes: float = 0.5,
    *,
    device: torch.device | str | None = None,
    seed: int = 0,
) -> Guesses:
    r"""Returns the facts that a graph's train split likely lacks, for a
    :class:`TrainLoader`. :func:`train` makes its own.

    They come from a predictor that is trained on the train facts, and whose
    probabilities are fitted to the valid ones.

    Args:
        graph (KnowledgeGraph): The graph.
        minutes (float, optional): The predictor's budget. The search adds up
            to a fifth of it. (default: :obj:`0.5`)
        device (torch.device or str, optional): The device. (default: a GPU if
            there is one)
        seed (int, optional): The predictor's seed. (default: :obj:`0`)
    """
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        run = train(
            graph,
            folder,
            model='complex',
            minutes=minutes,
            predictor_share=0.35,
            device=device,
            seed=seed,
        )
        assert run.predictor is not None
        return likely_facts(run.predictor, graph, 60 * minutes / 5)
