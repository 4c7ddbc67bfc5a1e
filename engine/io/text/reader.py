"""The reader of text files. It is incremental, so that reading can resume when a file grows."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from engine.core.errors import InputError
from engine.core.notes import Note, Severity
from engine.data.dataset import Dataset
from engine.io.request import ReadRequest
from engine.io.text import colvars, plumed, xvg
from engine.io.text.blocks import iter_text_blocks
from engine.io.text.layout import detect_layout
from engine.io.text.table import TableParser
from engine.io.text.table_conversion import convert_table

_TRUNCATED_LINE_NOTE = Note(
    "truncated_file", "A last line that was cut off while being written was left out.", Severity.WARNING
)


def read_text(path: Path, request: ReadRequest) -> Dataset:
    reader = TextReader()
    for block in iter_text_blocks(path):
        reader.parse_block(block)
    return reader.build_dataset(request)


class TextReader:
    """Parses a file as one table, or as one section per PLUMED or Colvars header or per GROMACS data set."""

    def __init__(self) -> None:
        self._head = ""  # the start of the file, with its directives
        self._sections: list[TableParser] = []
        self._line_number = 1
        self._has_truncated_line = False
        self._pending_header = ""  # of Colvars, until a row shows which variables are vectors

    @property
    def has_rows(self) -> bool:
        return any(parser.row_count for parser in self._sections)

    def parse_block(self, text: str) -> None:
        """Parse the next block of the file. `text` must end with a newline unless it is the last block."""
        self._head = self._head or text[: 1 << 20]
        if plumed.is_plumed_colvar(self._head):
            for section in re.split(f"(?={plumed.FIELDS})", text):
                if section.startswith(plumed.FIELDS):
                    self._sections.append(TableParser(plumed.parse_fields_layout(section)))
                self._parse_simulation_output(section)
        elif colvars.is_colvars(self._head):
            for section in colvars.HEADER.split(text):
                self._parse_colvars_section(section)
        elif xvg.is_xvg(self._head):
            first, *others = xvg.END_OF_SET.split(text) if "&" in text else [text]
            self._parse_simulation_output(first)
            for section in others:
                if self._sections:
                    self._sections.append(TableParser(self._sections[-1].layout))
                self._parse_simulation_output(section)
        else:
            self._parse_rows(text)

    def build_dataset(self, request: ReadRequest) -> Dataset:
        tables = [parser.build_table() for parser in self._sections if parser.row_count]
        if not tables:
            raise InputError("The file is empty: it has no rows of data.")
        if plumed.is_plumed_colvar(self._head):
            table = plumed.join_sections(tables, self._head)
        elif colvars.is_colvars(self._head):
            table = colvars.join_sections(tables)
        elif xvg.is_xvg(self._head):
            table = xvg.join_sets(tables, self._head, request.kind)
        else:
            (table,) = tables
        if self._has_truncated_line:
            table = replace(table, notes=(*table.notes, _TRUNCATED_LINE_NOTE))
        return convert_table(table, request)

    def _parse_colvars_section(self, section: str) -> None:
        with_header = section if colvars.HEADER.match(section) else self._pending_header + section
        if colvars.HEADER.match(with_header):
            layout = colvars.parse_layout(with_header)
            self._pending_header = "" if layout else with_header.partition("\n")[0] + "\n"
            if layout and not (self._sections and self._sections[-1].layout == layout):
                self._sections.append(TableParser(layout))
        self._parse_simulation_output(colvars.flatten_vectors(section))

    def _parse_simulation_output(self, text: str) -> None:
        """Parse `text` without its last line if that is truncated, as it is when a simulation is killed."""
        *_, previous, last = ["", "", *text.rstrip().rsplit("\n", 2)]
        if self._sections:
            lacks_values = len(last.split()) < self._sections[-1].layout.width
        else:
            lacks_values = _is_row(previous) and len(last.split()) < len(previous.split())
        lacks_digits = (
            not text.endswith("\n")
            and _is_row(previous)
            and _count_decimal_digits(last) < _count_decimal_digits(previous)
        )
        if _is_row(last) and (lacks_values or lacks_digits):
            self._has_truncated_line = True
            self._parse_rows(text.rstrip().removesuffix(last))
            self._line_number += text.count("\n", len(text.rstrip()))
        else:
            self._parse_rows(text)

    def _parse_rows(self, text: str) -> None:
        first_line, skipped_count = self._line_number, 0
        # Several times faster than str.count, which would take a fifth of the total time on a long file.
        self._line_number += int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))
        if not self._sections:
            if (layout := detect_layout(text)) is None:
                return
            self._sections.append(TableParser(layout))
            skipped_count = layout.data_start
        body = text.split("\n", skipped_count)[-1]
        self._sections[-1].parse_block(body if body.endswith("\n") else body + "\n", first_line + skipped_count)


def _is_row(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith(("#", "@"))


def _count_decimal_digits(line: str) -> int:
    """Return the number of characters after the decimal point of the last value."""
    return len(line.split()[-1].partition(".")[2]) if line.strip() else 0
