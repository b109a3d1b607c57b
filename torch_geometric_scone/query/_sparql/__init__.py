r"""SPARQL in and out: text, rdflib's syntax tree, patterns, and our tree."""
