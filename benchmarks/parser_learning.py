"""Fits the parser's weights, its context network and its confidence to the
readings that a search has found."""

import random
from collections import Counter, defaultdict

import numpy as np
import torch
from parser_corpus import Choices, Item, Searched
from scipy import optimize, sparse, special
from torch_geometric.utils import scatter, softmax

from torch_geometric_scone.qa.parser._choices import ONE_WAY
from torch_geometric_scone.qa.parser._context import ContextNetwork
from torch_geometric_scone.qa.parser._lookup import SKIPPED_LINK
from torch_geometric_scone.qa.parser._readings import EMPTY_GUESS, NO_ANSWER
from torch_geometric_scone.qa.parser._repairs import TWO_EDGES
from torch_geometric_scone.qa.parser._weights import CONTEXT, PAIR

RARE_FAULTS = (
    'adjective misfits',
    'against its label',
    'and as or to one False',
    'both ways False',
    'bound after another attribute',
    'contradiction',
    'direction agrees False',
    'extreme has a better attribute',
    'extreme unsupported',
    'hidden value says nothing',
    'limit bound unsaid',
    'limit extreme unsaid',
    'lone root name',
    'name part beside whole',
    TWO_EDGES,
    'role agrees False clear True mutual False',
    'role agrees False clear True mutual True',
    SKIPPED_LINK,
    'subject True agrees False clear True mutual False two roles',
    'topic hidden',
    'unused not',
    'unused or',
)
# The fit starts from these weights, and 0 for all others. They only say that
# words should be used and match what they are used for, and that the faults
# above are faults.
SEED = {
    **dict.fromkeys(['kind match', 'step match', 'name whole'], 4.0),
    **dict.fromkeys(['kind', 'step', 'name', 'value', 'text'], -2.0),
    **dict.fromkeys(['unsaid relation', 'unsaid mutual'], -2.0),
    **dict.fromkeys(['unsaid attribute', 'unsaid asked attribute'], -2.0),
    **dict.fromkeys(['skip noun', 'skip name', 'skip number'], -2.0),
    **dict.fromkeys(['skip operator', 'skip either', 'skip unknown'], -2.0),
    'name more words': 2.0,
    **dict.fromkeys(RARE_FAULTS, -3.0),
}
# Almost no training question has an empty answer, so a fit would shun the
# empty reading of any question. These weights are not fitted.
FIXED = {CONTEXT: 1.0, NO_ANSWER: -1.5, EMPTY_GUESS: -1.5}
FIXED['entity lacks step'] = -1.0
# The training graphs state most symmetric facts twice, but many graphs do not.
FIXED[ONE_WAY] = -3.0
# A word or a pair of words has a weight only if this many graphs have it, and
# a feature has a vector only if this many questions have it.
MIN_GRAPHS, MIN_QUESTIONS = 3, 25
SPREAD, TRUST_SPREAD = 1.5, 0.3
# Without this cost on its outputs, the network learns the questions by heart.
CONTEXT_COST = 0.02
LR, NETWORK_LR = 0.04, 3e-3
EPOCHS, MIN_UPDATES, BATCH_SIZE, MAX_READINGS = 10, 250, 32, 80
# This share of the questions trains without the context network, and this
# share of the words as if they were unknown.
NO_CONTEXT, NO_WORD = 0.15, 0.1
# Each step of a right parse is also told from all that could have been taken
# instead, which the search would seldom offer. That loss has this weight.
STEPWISE = 0.15
POSITIONS = 1024


class Pool:
    """Keeps the readings of all searches, so that no mistake comes back. A
    feature's code is made of the id of its name and of its position."""

    def __init__(self) -> None:
        self.ids, self.inputs, self.decisions = {}, {}, {}
        self.readings = defaultdict(dict)

    def add(self, index: int, found: Searched) -> None:
        if found.readings is None:
            return
        self.inputs[index], rows = found.inputs, self.readings[index]
        for row in reversed(self._rows(found.readings)):
            key = np.sort(row[0]).tobytes(), round(row[1].sum(), 3)
            rows.pop(key, None)
            rows[key] = row
        for key in [k for k, row in rows.items() if not row[3]][
            :-MAX_READINGS
        ]:
            del rows[key]
        self.decisions[index] = (
            self._rows(found.decisions) if found.decisions else []
        )

    def _rows(self, choices: Choices) -> list[tuple]:
        codes = np.array(
            [
                self.ids.setdefault(name, len(self.ids)) * POSITIONS + at + 1
                for name, at in choices.features
            ],
            np.int32,
        )
        table, ends = choices.table, choices.table.indptr[1:-1]
        parts = (
            np.split(codes[table.indices], ends),
            np.split(table.data, ends),
        )
        return list(zip(*parts, choices.groups, choices.rights, strict=True))

    def matrix(self, index: int) -> tuple:
        """Returns a table of options by features, the features' codes, and
        each option's group and whether it is right. Group 0 has the readings.
        """
        readings = list(self.readings[index].values())
        codes, values, groups, rights = zip(
            *readings, *self.decisions[index], strict=True
        )
        used, columns = np.unique(np.concatenate(codes), return_inverse=True)
        ptr = np.cumsum([0, *map(len, codes)])
        table = sparse.csr_array((np.concatenate(values), columns, ptr))
        groups = np.array(groups) + (np.arange(len(groups)) >= len(readings))
        return table, used.astype(int), groups, np.array(rights)


def fit(
    pool: Pool, items: list[Item], indices: list[int], epochs: int = EPOCHS
) -> tuple[dict[str, float], ContextNetwork]:
    """Maximises the likelihood of the questions' right readings."""
    torch.manual_seed(0)
    names = list(pool.ids)
    found = {at: pool.matrix(at) for at in indices if at in pool.inputs}
    graphs, symbols, placed = defaultdict(set), defaultdict(set), Counter()
    for at, (_, codes, _, _) in found.items():
        for id_ in np.unique(codes // POSITIONS).tolist():
            graphs[id_].add(items[at].graph)
        placed.update(
            np.unique(codes[codes % POSITIONS > 0] // POSITIONS).tolist()
        )
        for symbol in (s for row in pool.inputs[at].symbols for s in row):
            symbols[symbol].add(items[at].graph)
    is_free = torch.tensor(
        [
            name not in FIXED
            and (not name.startswith(PAIR) or len(graphs[at]) >= MIN_GRAPHS)
            for at, name in enumerate(names)
        ]
    )
    vectored = [
        at
        for at, count in sorted(placed.items())
        if count >= MIN_QUESTIONS and not names[at].startswith(PAIR)
    ]
    network = ContextNetwork(
        sorted(
            s for s, used in symbols.items() if s and len(used) >= MIN_GRAPHS
        ),
        [names[at] for at in vectored],
    )
    column_of = torch.full([len(names)], -1)
    column_of[vectored] = torch.arange(len(vectored))
    prior = torch.tensor([(SEED | FIXED).get(name, 0.0) for name in names])
    shift = torch.zeros(len(names), requires_grad=True)
    examples = [
        (*matrix, network.tensors(pool.inputs[at]))
        for at, matrix in found.items()
    ]
    optimizer = torch.optim.AdamW(
        [
            {'params': [shift], 'lr': LR, 'weight_decay': 0},
            {
                'params': network.parameters(),
                'lr': NETWORK_LR,
                'weight_decay': 0.2,
            },
        ],
        fused=True,
    )
    batches = batches_of(examples, epochs)
    schedule = torch.optim.lr_scheduler.LinearLR(
        optimizer, 1, 0.02, len(batches)
    )
    network.train()
    for chosen in batches:
        weights = prior + shift * is_free
        loss = batch_loss(chosen, weights, network, column_of)
        loss = (
            loss
            + (shift / SPREAD).square().sum()
            / 2
            / len(examples)
            * len(chosen)
            / BATCH_SIZE
        )
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        schedule.step()
    fitted = zip(names, (prior + shift * is_free).tolist(), strict=True)
    network.zero_grad()
    return rounded(SEED | dict(fitted) | FIXED), network.eval()


def batches_of(examples: list[tuple], epochs: int) -> list[list[tuple]]:
    """The questions of a batch have the same number of words."""
    rng, by_length, batches = random.Random(0), defaultdict(list), []
    for example in examples:
        by_length[len(example[4][0])].append(example)
    while epochs > 0 or len(batches) < MIN_UPDATES:
        epoch = []
        for group in by_length.values():
            rng.shuffle(group)
            count = -(-len(group) // BATCH_SIZE)
            epoch += [group[at::count] for at in range(count)]
        rng.shuffle(epoch)
        batches, epochs = batches + epoch, epochs - 1
    return batches


class Product(torch.autograd.Function):
    """Multiplies each question's sparse table with its own weights."""

    @staticmethod
    def forward(context, weights, tables):
        context.tables = tables
        parts = weights.detach().split([table.shape[1] for table in tables])
        pairs = zip(tables, parts, strict=True)
        return torch.from_numpy(
            np.concatenate([t @ w.numpy() for t, w in pairs])
        )

    @staticmethod
    def backward(context, grad):
        parts = grad.split([table.shape[0] for table in context.tables])
        pairs = zip(context.tables, parts, strict=True)
        return torch.from_numpy(
            np.concatenate([t.T @ g.numpy() for t, g in pairs])
        ), None


def batch_loss(examples, weights, network, column_of) -> torch.Tensor:
    tables, codes, groups, rights, words = zip(*examples, strict=True)
    ids, matches = map(torch.stack, zip(*words, strict=True))
    size = len(examples)
    ids[:, :, 0] *= torch.rand(ids.shape[:2]) > NO_WORD
    shifts = network(ids, matches)
    question = torch.arange(size).repeat_interleave(
        torch.tensor([*map(len, codes)])
    )
    code = torch.from_numpy(np.concatenate(codes))
    name, at = code // POSITIONS, code % POSITIONS - 1
    has_context = (torch.rand(size) > NO_CONTEXT)[question]
    (used,) = torch.where(has_context & (at >= 0) & (column_of[name] >= 0))
    added = shifts[question[used], at[used], column_of[name[used]]]
    scores = Product.apply(weights[name].index_add(0, used, added), tables)
    sizes = np.array([group[-1] + 1 for group in groups])
    firsts = sizes.cumsum() - sizes
    group = torch.from_numpy(
        np.concatenate(
            [g + first for g, first in zip(groups, firsts, strict=True)]
        )
    )
    is_right = torch.from_numpy(np.concatenate(rights))
    chances = scatter(softmax(scores, group) * is_right, group)
    worths = np.full(sizes.sum(), STEPWISE)
    worths[firsts] = 1
    loss = -(chances + 1e-9).log() @ torch.from_numpy(worths).float()
    return (loss + CONTEXT_COST * added.square().sum()) / BATCH_SIZE


def fit_confidence(trials: list[tuple]) -> dict[str, float]:
    """Logistic regression, on features that several trials have."""
    uses = Counter(name for features, *_ in trials for name, _ in features)
    names = sorted(name for name, count in uses.items() if count >= 8)
    table = trial_table(trials, names)
    is_right = np.array([t[1] for t in trials])

    def loss(w: np.ndarray) -> tuple[float, np.ndarray]:
        scores = TRUST_SPREAD * table @ w
        losses = np.logaddexp(0, scores) - is_right * scores
        errors = special.expit(scores) - is_right
        return losses.sum() + w @ w / 2, TRUST_SPREAD * errors @ table + w

    result = optimize.minimize(
        loss, np.zeros(len(names)), jac=True, method='L-BFGS-B'
    )
    return rounded(dict(zip(names, TRUST_SPREAD * result.x, strict=True)))


def confidences(trials: list[tuple], weights: dict[str, float]) -> np.ndarray:
    table = trial_table(trials, list(weights))
    return special.expit(table @ np.array(list(weights.values())))


def trial_table(trials: list[tuple], names: list[str]) -> sparse.csr_array:
    columns = {name: at for at, name in enumerate(names)}
    cells = [
        (x, row, columns[name])
        for row, (features, *_) in enumerate(trials)
        for name, x in features
        if name in columns
    ]
    values, *index = zip(*cells, strict=True)
    return sparse.csr_array((values, index), (len(trials), len(names)))


def rounded(weights: dict[str, float]) -> dict[str, float]:
    return {
        name: round(float(x), 2)
        for name, x in sorted(weights.items())
        if abs(x) >= 0.03
    }
