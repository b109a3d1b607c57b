r"""Readers of users' files and objects, one module for each layout."""

from ._annotations import (
    read_attributes as read_attributes,
    read_labels as read_labels,
)
from ._database import is_url as is_url
from ._facts import listed_facts as listed_facts
from ._files import (
    annotation_file as annotation_file,
    check_format as check_format,
    note_unread as note_unread,
    read_any_sheet as read_any_sheet,
    read_path as read_path,
    read_sheets as read_sheets,
    split_files as split_files,
)
from ._link_split import (
    is_link_split as is_link_split,
    joined_split as joined_split,
)
from ._networks import is_network as is_network, read_network as read_network
from ._notes import Notes as Notes
from ._numbered import STEMS as STEMS
from ._objects import (
    read_data as read_data,
    read_hetero_data as read_hetero_data,
    with_classes as with_classes,
)
from ._options import Options as Options
from ._rdf import (
    RDF_SUFFIXES as RDF_SUFFIXES,
    rdf_syntax as rdf_syntax,
    renamed as renamed,
    short_name as short_name,
    with_names as with_names,
)
from ._roles import (
    ATTRIBUTES as ATTRIBUTES,
    LABELS as LABELS,
    TRIPLES as TRIPLES,
)
from ._schema import NeedsSchema as NeedsSchema, Schema as Schema
from ._sheet import frame_sheet as frame_sheet, read_sheet as read_sheet
from ._statements import (
    EdgeKey as EdgeKey,
    Facts as Facts,
    Rows as Rows,
    Statements as Statements,
    WholeTable as WholeTable,
    best_labels as best_labels,
)
from ._table import arrange as arrange, header_of as header_of
from ._tables import read_database as read_database
from ._text import (
    opened as opened,
    read_lines as read_lines,
    suffix_of as suffix_of,
)
