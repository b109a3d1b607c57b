from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from .._files import PathLike
from .._processes import rank, reduce, world_size
from .._progress import tracked
from .._ranking import check_scores
from ..datasets import DEFAULT_ROOT, OGBFolder, import_ogb, locate
from ..graph import check_split, inverse_facts
from ..query import SHAPES, Query, QueryArrays, template
from ._metrics import METRICS, Metrics
from ._ranks import evaluation_mode

_BATCH_SIZE = 256


@torch.no_grad()
def evaluate_ogb(
    reasoner: Callable[[Query, Tensor], Tensor],
    data: PathLike,
    split: str = 'test',
    *,
    root: PathLike = DEFAULT_ROOT,
    progress: bool = False,
) -> Metrics:
    r"""Returns the Open Graph Benchmark's link prediction metrics, from its
    own evaluator, as the row :obj:`"ogb"` of a result like :func:`evaluate`'s.

    Each fact's tail is ranked among the false tails that come with the data,
    and its head among the false heads.

    Args:
        reasoner (callable): Maps a batch of queries and candidates of shape
            :math:`(B, K)` to their scores, as
            :class:`~torch_geometric_scone.SConE` does.
        data (str): :obj:`"ogbl-biokg"`, :obj:`"ogbl-wikikg2"`, or a folder in
            their layout.
        split (str, optional): :obj:`"val"` or :obj:`"test"`.
            (default: :obj:`"test"`)
        root (str, optional): Where benchmarks are downloaded to.
        progress (bool, optional): Whether to show a progress bar.
            (default: :obj:`False`)
    """
    check_split(split)
    folder = locate(data, root)
    facts, false_heads, false_tails = OGBFolder(folder).links(split)
    if false_heads is None or false_tails is None or len(facts) == 0:
        raise ValueError(
            f'The {split} split of {folder} has no false heads and tails to '
            f'rank against'
        )
    # Both of the benchmark's knowledge graphs share this metric.
    evaluator = import_ogb('linkproppred').Evaluator('ogbl-wikikg2')
    inverses = inverse_facts(facts)
    starts = range(0, len(facts), _BATCH_SIZE)[rank() :: world_size()]
    sums = torch.zeros(len(METRICS), dtype=torch.float64)
    with evaluation_mode(reasoner):
        for start in tracked(starts, 'Ranking', shown=progress):
            rows = slice(start, start + _BATCH_SIZE)
            for true, false in ((facts, false_tails), (inverses, false_heads)):
                scores = _score(reasoner, true[rows], false[rows])
                lists = evaluator.eval(
                    {'y_pred_pos': scores[:, 0], 'y_pred_neg': scores[:, 1:]}
                )
                values = [lists[f'{metric}_list'] for metric in METRICS]
                sums += torch.stack(values).cpu().double().sum(dim=1)
    count = 2 * len(facts)
    means = (reduce(sums, 'SUM') / count).tolist()
    row = dict(zip(METRICS, means, strict=True))
    return {'ogb': row | {'queries': count, 'origin': 'read', 'split': split}}


def _score(
    reasoner: Callable[[Query, Tensor], Tensor],
    facts: np.ndarray,
    false_tails: np.ndarray,
) -> Tensor:
    arrays = QueryArrays.alike(template(SHAPES['1p'])[0], facts[:, :2])
    op, arg, ptr = map(torch.from_numpy, arrays)
    candidates = np.concatenate([facts[:, 2:], false_tails], axis=1)
    scores = reasoner(
        Query(node_type=op, node_arg=arg, ptr=ptr),
        torch.from_numpy(candidates),
    )
    check_scores(scores, *candidates.shape)  # The evaluator ranks NaN first.
    return scores
