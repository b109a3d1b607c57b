r"""Knowledge graphs: names, facts, and the exact answers to queries."""

from ._graph import KnowledgeGraph

__all__ = ['KnowledgeGraph']
