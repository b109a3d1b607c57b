"""Builds the API reference: sphinx-build -W docs/api build/api"""

from docutils import nodes
from docutils.parsers.rst.roles import register_generic_role

from torch_geometric_scone import __version__

project, release = 'torch_geometric_scone', __version__
extensions = ['sphinx.ext.autodoc', 'sphinx.ext.napoleon']
html_show_copyright = False

add_module_names = False
autodoc_default_options = {'members': True, 'show-inheritance': True}
autodoc_inherit_docstrings = False
autodoc_member_order = 'bysource'
autodoc_typehints = 'none'  # As in PyG, the docstrings give the types.
napoleon_custom_sections = ['Shapes']

register_generic_role('pyg', nodes.inline)
