r"""Reads a question as a query."""
