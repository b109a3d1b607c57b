from typing import NamedTuple

from ._english import English
from ._labels import Labels
from ._lookup import Lookup
from ._names import Names
from ._readings import Finisher, Reading
from ._schema import Schema
from ._search import search
from ._sentence import Sentence
from ._weights import Weights

BEAM = 40


class Parse(NamedTuple):
    lookup: Lookup
    readings: list[Reading]


class Parser:
    def __init__(self, graph, encoder, words, weights) -> None:
        self.schema = Schema(graph)
        self.labels = Labels(self.schema, encoder, words)
        self.names = Names(self.labels)
        self.english = English(self.labels)
        self.weights = Weights(weights)

    def parse(
        self, text, topics=(), beam=BEAM, check_time=lambda: None
    ) -> Parse:
        lookup = Lookup(Sentence(text), self.names, self.weights, topics)
        sketches = search(lookup, beam, check_time)
        return Parse(lookup, Finisher(lookup).readings(sketches, check_time))
