from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from .._encoders import ENCODER
from .._settings import BaseSettings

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

_REASONERS = (*QUERY_REASONERS, *SUBGRAPH_REASONERS, *NUMBER_REASONERS)
_PARSER_SETTINGS = {
    'encoder',
    'retriever',
    'reasoners',
    'minutes',
    'steps',
    'seed',
}


def _distinct(names: Any) -> Any:
    r"""Takes a list, or a lone name, for a tuple."""
    names = names if isinstance(names, list | tuple) else [names]
    return tuple(
        name for at, name in enumerate(names) if name not in names[:at]
    )


class Settings(BaseSettings):
    r"""How a question answerer is built and trained.

    Args:
        encoder (str): A model on the Hugging Face hub, or a folder with one.
        retriever (str, optional): :obj:`"paths"`, :obj:`"pagerank"`, or
            :obj:`"none"`, which only EmbedKGQA can do with. With :obj:`None`,
            the parser reads the questions. It has only :obj:`encoder`,
            :obj:`reasoners`, the budget and :obj:`seed`.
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
    """

    encoder: str = ENCODER
    retriever: Literal['paths', 'pagerank', 'none'] | None = None
    reasoners: Annotated[
        tuple[Literal[_REASONERS], ...],  # type: ignore[valid-type]
        Field(min_length=1),
        BeforeValidator(_distinct),
    ] = ('graph',)
    minutes: float = Field(5.0, ge=0, le=1e6)
    steps: int | None = Field(None, ge=0, le=10**12)
    seed: int = Field(0, ge=0, le=2**63)
    pretraining: bool = False
    end_to_end: bool = False
    max_hops: int = Field(3, ge=1, le=6)
    beam: int = Field(10, ge=1, le=1000)
    min_chance: float = Field(0.01, ge=0, le=1)
    gap_cost: float = Field(2.0, ge=0, allow_inf_nan=True)
    scoring: Literal['softmax', 'sigmoid'] = 'softmax'
    max_frontier: int = Field(2000, ge=1)
    max_nodes: int = Field(1000, ge=1)
    pagerank_nodes: int = Field(500, ge=1)
    hidden_channels: int = Field(50, ge=1, le=4096)
    encoder_lr: float = Field(2e-4, ge=0, le=1)
    reasoner_lr: float = Field(3e-3, ge=0, le=1)
    without: Annotated[
        tuple[Literal[ABLATIONS], ...],  # type: ignore[valid-type]
        BeforeValidator(_distinct),
    ] = ()

    @model_validator(mode='after')
    def _check_parser(self) -> Self:
        if self.retriever is not None:
            return self
        for name, field in type(self).model_fields.items():
            if (
                name not in _PARSER_SETTINGS
                and getattr(self, name) != field.default
            ):
                raise ValueError(
                    f"The parser has no setting {name!r}: choose a 'retriever'"
                )
        if self.networks:
            raise ValueError(f"{self.networks[0]} needs a 'retriever'")
        return self

    @model_validator(mode='after')
    def _check_without_paths(self) -> Self:
        if self.retriever in (None, 'paths'):
            return self
        allowed = SUBGRAPH_REASONERS[-1 if self.retriever == 'none' else 0 :]
        has_query = not set(self.reasoners).isdisjoint(QUERY_REASONERS)
        if has_query or not set(self.networks) <= set(allowed):
            raise ValueError(
                f'The retriever {self.retriever!r} finds no paths to make a '
                f'query of. Its reasoners are {", ".join(allowed)}'
            )
        if self.pretraining or self.end_to_end:
            raise ValueError(
                "Only the retriever 'paths' has 'pretraining' and 'end_to_end'"
            )
        return self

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
        r"""Reads the arguments of :func:`train`, where :obj:`retriever` is
        :obj:`"paths"` by default if another argument needs one."""
        if 'minutes' in changes and changes.get('steps') is not None:
            raise ValueError("Give a budget in 'minutes' or 'steps', not both")
        reasoners = _distinct(changes.get('reasoners', ()))
        has_network = any(name not in QUERY_REASONERS for name in reasoners)
        if has_network or changes.keys() - _PARSER_SETTINGS:
            changes['retriever'] = changes.get('retriever') or 'paths'
        return Settings(**changes)
