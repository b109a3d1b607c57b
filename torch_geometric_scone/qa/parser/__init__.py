r"""A semantic parser that turns a question into SPARQL, in five stages.

1. ``_lookup`` lists the *lexical entries* of each span of words: the names,
   relations, classes, comparisons and operators that it may mean.
2. ``_search`` joins entries into *partial parses* by beam search. ``_moves``
   lists the ways to add an entry that the graph's schema allows.
   ``_repairs`` joins words that belong together though they are far apart.
3. ``_layouts`` chooses the columns of each finished parse. ``_tables`` builds
   its table from the query trees of ``_compiler``, and ``_executor`` runs it.
   A parse with its table and rows is a *reading*, which ``_readings`` ranks.
4. ``_confidence`` judges the best reading. ``_cautions`` finds what no reading
   can express, and ``_explanation`` says why a question is declined.
5. ``_sparql`` and ``_english`` write it out. ``_parser`` runs all stages.

A log-linear model ranks the readings :math:`r` of a question :math:`q`:

.. math::
    p(r \mid q) \propto \exp(w^\top \phi(q, r))

The features :math:`\phi` are summed over the entries, the moves, the whole
parse and its answers. ``weights.json`` holds general weights :math:`w_0`, to
which the network of ``_context`` adds a term for the words around a feature.
``_trainer`` adapts them to one graph, where :math:`R_q` are the readings that
give an example's answers, by maximising

.. math::
    \sum_q \log \sum_{r \in R_q} p(r \mid q)
    - \frac{1}{2} \| (w - w_0) / \sigma \|^2

``linking.Schema`` defines *steps* and *kinds*, which all stages use.
"""

from ._entries import COUNT as COUNT
from ._meaning import ENTITIES as ENTITIES, Table as Table
from ._parser import Knowledge as Knowledge, Parser as Parser
from ._supervision import Example as Example, Terms as Terms
from ._trainer import ParserTrainer as ParserTrainer
