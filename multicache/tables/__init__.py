"""Tables as people save them: the files behind FAQs, traces and exports."""

from multicache.tables.columns import Column
from multicache.tables.reading import read_table
from multicache.tables.rows import Row
from multicache.tables.writing import table_bytes, write_table

__all__ = ["Column", "Row", "read_table", "table_bytes", "write_table"]
