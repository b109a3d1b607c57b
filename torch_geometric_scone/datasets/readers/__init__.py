r"""Readers of users' files and objects, one module for each layout."""

from ._annotations import (
    read_attributes as read_attributes,
    read_labels as read_labels,
)
from ._facts import (
    fact_table as fact_table,
    name_columns as name_columns,
)
from ._files import (
    annotation_file as annotation_file,
    check_format as check_format,
    note_unread as note_unread,
    read_any_sheet as read_any_sheet,
    read_path as read_path,
    split_files as split_files,
)
from ._link_split import (
    is_link_split as is_link_split,
    joined_split as joined_split,
)
from ._notes import Notes as Notes
from ._numbered import STEMS as STEMS
from ._objects import (
    read_data as read_data,
    read_hetero_data as read_hetero_data,
)
from ._options import Options as Options
from ._rdf import (
    RDF_SUFFIXES as RDF_SUFFIXES,
    rdf_syntax as rdf_syntax,
    renamed as renamed,
    short_name as short_name,
)
from ._roles import (
    ATTRIBUTES as ATTRIBUTES,
    LABELS as LABELS,
    TRIPLES as TRIPLES,
)
from ._sheet import frame_sheet as frame_sheet, read_sheet as read_sheet
from ._statements import (
    Statements as Statements,
    best_labels as best_labels,
)
from ._table import arrange as arrange
from ._text import read_lines as read_lines, suffix_of as suffix_of
