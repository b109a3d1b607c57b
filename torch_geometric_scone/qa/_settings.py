import dataclasses
import math
from dataclasses import dataclass
from typing import Any

QUERY_REASONERS = ('graph', 'exact')
SUBGRAPH_REASONERS = ('nsm', 'graftnet', 'embedkgqa')
# For each network and way of reading numbers, the name of the two together.
NUMBER_REASONERS = {
    form.format(network): (network, kind)
    for network in SUBGRAPH_REASONERS
    for kind, form in (('sort', '{}+sort'), ('num', '{}+num'), ('nt', 'nt-{}'))
}
ABLATIONS = (
    'numbers',
    'sam',
    'sne',
    'qind',
    'qgnd',
    'npl',
    'ntl',
    'pretraining',
    'da',
    'pruning',
)

_OF_PARSER = {'encoder', 'reasoners', 'minutes', 'steps', 'seed'}
_CHOICES = {
    'retriever': ('paths', 'pagerank', 'none'),
    'scoring': ('softmax', 'sigmoid'),
}
_RANGES = {
    'minutes': (0, 1e6),
    'steps': (0, 1e12),
    'seed': (0, 2**63),
    'max_hops': (1, 6),
    'beam': (1, 1000),
    'min_chance': (0, 1),
    'gap_cost': (0, math.inf),
    'max_frontier': (1, math.inf),
    'max_nodes': (1, math.inf),
    'pagerank_nodes': (1, math.inf),
    'hidden_channels': (1, 4096),
    'encoder_lr': (0, 1),
    'reasoner_lr': (0, 1),
}


@dataclass(frozen=True)
class Settings:
    r"""How a question answerer is built and trained.

    Args:
        encoder (str): A model on the Hugging Face hub, or a folder with one.
        retriever (str): :obj:`"paths"`, :obj:`"pagerank"`, or :obj:`"none"`,
            which only EmbedKGQA can do with.
        reasoners ([str]): Those to train, of :obj:`"graph"`, :obj:`"exact"`,
            :obj:`"nsm"`, :obj:`"graftnet"` and :obj:`"embedkgqa"`. The first
            is the default. The first two need no training, and always come
            with :obj:`"paths"`. A network reads numbers as in
            :obj:`"nsm+sort"`, :obj:`"nsm+num"` and :obj:`"nt-nsm"`.
        minutes (float): The most time that training takes.
        steps (int, optional): A budget in updates, or for the parser in
            questions, which replaces the time.
        seed (int): The seed.
        pretraining (bool): Whether the retriever starts on pseudo-questions.
        end_to_end (bool): Whether the default reasoner then fine-tunes it.
        max_hops (int): The most relations in a path, and the number of layers
            of NSM and GRAFT-Net.
        beam (int): The most paths from a topic.
        min_chance (float): A path under this share of the best one's
            probability is dropped.
        gap_cost (float): What a path that reaches nothing loses in
            log-probability. Its facts may be missing, so it stays in the race.
        scoring (str): A relation competes with all others in a
            :obj:`"softmax"`, or only with END in a :obj:`"sigmoid"`.
        max_frontier (int): Training follows no path through more entities.
        max_nodes (int): The most entities in a path's tree.
        pagerank_nodes (int): The number that PageRank keeps.
        hidden_channels (int): The width of NSM and GRAFT-Net.
        encoder_lr (float): The retriever's learning rate.
        reasoner_lr (float): The reasoners'.
        without ([str]): What to leave out: all :obj:`"numbers"`, or of the
            numerical modules, :obj:`"sam"`, :obj:`"sne"`, :obj:`"qind"`,
            :obj:`"qgnd"`, :obj:`"npl"`, :obj:`"ntl"`, :obj:`"pretraining"`,
            :obj:`"da"` or :obj:`"pruning"`.
        parser (bool): Whether the parser reads the questions. It reads only
            :obj:`encoder`, :obj:`reasoners`, the budget and :obj:`seed`. Any
            other setting, a network, or documents choose a retriever instead.
    """

    encoder: str = 'sentence-transformers/all-MiniLM-L6-v2'
    retriever: str = 'paths'
    reasoners: tuple[str, ...] = ('graph',)
    minutes: float = 5.0
    steps: int | None = None
    seed: int = 0
    pretraining: bool = False
    end_to_end: bool = False
    max_hops: int = 3
    beam: int = 10
    min_chance: float = 0.01
    gap_cost: float = 2.0
    scoring: str = 'softmax'
    max_frontier: int = 2000
    max_nodes: int = 1000
    pagerank_nodes: int = 500
    hidden_channels: int = 50
    encoder_lr: float = 2e-4
    reasoner_lr: float = 3e-3
    without: tuple[str, ...] = ()
    parser: bool = True

    def __post_init__(self) -> None:
        known = (*QUERY_REASONERS, *SUBGRAPH_REASONERS, *NUMBER_REASONERS)
        reasoners = _names('reasoner', self.reasoners or None, known)
        object.__setattr__(self, 'reasoners', reasoners)
        without = _names('part to leave out', self.without, ABLATIONS)
        object.__setattr__(self, 'without', without)
        for field in dataclasses.fields(self):
            if field.name not in ('reasoners', 'without'):
                _check(field.name, getattr(self, field.name), field.type)

        if self.networks or self.retriever != 'paths':
            object.__setattr__(self, 'parser', False)
        if self.retriever == 'paths':
            return
        allowed = SUBGRAPH_REASONERS[-1 if self.retriever == 'none' else 0 :]
        if set(self.reasoners) & set(QUERY_REASONERS) or not set(
            self.networks
        ) <= set(allowed):
            raise ValueError(
                f'The retriever {self.retriever!r} finds no paths to make a '
                f'query of. Its reasoners are {", ".join(allowed)}'
            )
        if self.pretraining or self.end_to_end:
            raise ValueError(
                "Only the retriever 'paths' has 'pretraining' and 'end_to_end'"
            )

    @property
    def networks(self) -> list[str]:
        r"""Those among the reasoners, or under them."""
        names = (NUMBER_REASONERS.get(n, [n])[0] for n in self.reasoners)
        return [n for n in dict.fromkeys(names) if n in SUBGRAPH_REASONERS]

    @property
    def has_paths(self) -> bool:
        r"""Paths also say what an ordinal question sorts by."""
        reads_numbers = any(n in NUMBER_REASONERS for n in self.reasoners)
        return self.retriever == 'paths' or reads_numbers

    @staticmethod
    def of(**changes: Any) -> 'Settings':
        names = [field.name for field in dataclasses.fields(Settings)]
        for name in changes:
            _check_choice('setting', name, tuple(names))
        if 'minutes' in changes and changes.get('steps') is not None:
            raise ValueError("Give a budget in 'minutes' or 'steps', not both")
        others = changes.keys() - {*_OF_PARSER, 'parser'}
        if changes.setdefault('parser', not others) is True:
            for name in sorted(others):
                if changes[name] != getattr(Settings, name):
                    raise ValueError(f'The parser has no setting {name!r}')
        return Settings(**changes)


def _names(kind: str, given: Any, choices: tuple[str, ...]) -> tuple[str, ...]:
    names = given if isinstance(given, list | tuple) else [given]
    for name in names:
        _check_choice(kind, name, choices)
    return tuple(dict.fromkeys(names))


def _check(name: str, value: Any, kind: Any) -> None:
    is_kind = isinstance(value, int | float if kind is float else kind)
    if not is_kind or isinstance(value, bool) != (kind is bool):
        expected = getattr(kind, '__name__', 'int')
        raise ValueError(
            f'{name!r} must be of type {expected} (got {value!r})'
        )
    if name in _CHOICES:
        _check_choice(name, value, _CHOICES[name])
    if name in _RANGES and value is not None:
        low, high = _RANGES[name]
        if not low <= value <= high:
            raise ValueError(
                f'{name!r} must lie from {low} to {high} (got {value})'
            )


def _check_choice(kind: str, value: Any, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(
            f'There is no {kind} {value!r}: choose from {", ".join(choices)}'
        )
