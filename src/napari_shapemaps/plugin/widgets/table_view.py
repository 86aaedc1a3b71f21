"""A read-only, sortable view of a DataFrame."""

from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QAbstractTableModel, Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QTableView

_Role = Qt.ItemDataRole


class _Model(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.table, self.colours = pd.DataFrame(), pd.Series(dtype=str)

    def rowCount(self, parent: Any = None) -> int:
        return len(self.table)

    def columnCount(self, parent: Any = None) -> int:
        return self.table.shape[1]

    def data(self, index: Any, role: int = _Role.DisplayRole) -> Any:
        value = self.table.iat[index.row(), index.column()]
        if role == _Role.DisplayRole:
            if isinstance(value, float):
                return (
                    "–"
                    if np.isnan(value)
                    else f"{value:.3g}"
                    if abs(value) < 100
                    else f"{value:,.0f}"
                )
            return str(value)
        if role == _Role.TextAlignmentRole and not isinstance(value, str):
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role == _Role.DecorationRole and index.column() == 0 and len(self.colours):
            return QColor(self.colours[self.table.index[index.row()]])
        return None

    def headerData(self, section: int, orientation: Any, role: int = _Role.DisplayRole) -> Any:
        if role == _Role.DisplayRole and orientation == Qt.Orientation.Horizontal:
            return str(self.table.columns[section]).replace(" (", "\n(")
        return None

    def sort(self, column: int, order: Any = Qt.SortOrder.AscendingOrder) -> None:
        if 0 <= column < self.columnCount():
            ascending = order == Qt.SortOrder.AscendingOrder
            self.show(self.table.sort_values(self.table.columns[column], ascending=ascending))

    def show(self, table: pd.DataFrame) -> None:
        self.beginResetModel()
        self.table = table
        self.endResetModel()


class Table(QTableView):
    row_picked = Signal(int)
    """The row's place in the table as given, however it is sorted."""

    def __init__(self) -> None:
        super().__init__()
        self._model = _Model()
        self.setModel(self._model)
        self.setSortingEnabled(True)
        self.sortByColumn(-1, Qt.SortOrder.AscendingOrder)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setWordWrap(False)
        self.setMinimumHeight(130)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(21)
        self.horizontalHeader().setResizeContentsPrecision(20)
        self.clicked.connect(self._clicked)

    def show_table(self, table: pd.DataFrame, colours: list[str] | None = None) -> None:
        """`colours` puts a swatch at the start of each row."""
        self._model.colours = pd.Series(colours or [], dtype=str)
        self._model.show(table.reset_index(drop=True))
        self.resizeColumnsToContents()

    def _clicked(self, index: Any) -> None:
        self.row_picked.emit(int(self._model.table.index[index.row()]))
