"""A subset's columns, in the few shapes that compiled fits share."""

from collections.abc import Sequence

import numpy as np

from fitfit_jax.data.columns import ColumnMap, Scale
from fitfit_jax.data.design import Design
from fitfit_jax.runtime.compilation import padded_size
from fitfit_jax.selection.search.candidates import Names

_LEAST_WIDTH = 16


class SubsetColumns:
    """A variable is transformed when it is first asked for, so cost ignores the table's width."""

    def __init__(
        self, design: Design, scale: Scale, num_rows: int, level_scores: dict[str, np.ndarray]
    ) -> None:
        self._level_scores = level_scores
        self._design, self._scale, self._num_rows = design, scale, num_rows
        self._position = {name: index for index, name in enumerate(design.names)}
        self._learned: dict[str, tuple[ColumnMap, np.ndarray]] = {}

    def arrays(self, subset: Names) -> tuple[np.ndarray, np.ndarray]:
        """Rows x width in float32, padded with zeros, and the mask of the real columns."""
        columns, masks = self.stack([subset], 1)
        return columns[0], masks[0]

    def stack(self, subsets: Sequence[Names], height: int) -> tuple[np.ndarray, np.ndarray]:
        """`arrays` for several subsets at one width, with the last repeated up to `height`."""
        filled = [*subsets, *[subsets[-1]] * (height - len(subsets))]
        blocks = [[self._variable(name)[1] for name in self._in_table_order(s)] for s in filled]
        counts = [sum(block.shape[1] for block in own) for own in blocks]
        columns = np.zeros((height, self._num_rows, _width(max(counts))), np.float32)
        for out, own, count in zip(columns, blocks, counts, strict=True):
            np.concatenate(own, axis=1, out=out[: self._design.num_rows, :count])
        return columns, np.arange(columns.shape[-1]) < np.array(counts)[:, None]

    def map(self, subset: Names) -> tuple[ColumnMap, int]:
        """What makes the same columns from new points, and their padded width."""
        names = self._in_table_order(subset)
        columns = tuple(column for name in names for column in self._variable(name)[0].columns)
        return ColumnMap(names, columns), _width(len(columns))

    def _in_table_order(self, subset: Names) -> Names:
        return tuple(sorted(subset, key=self._position.__getitem__))

    def _variable(self, name: str) -> tuple[ColumnMap, np.ndarray]:
        if name not in self._learned:
            design = self._design.subset([name])
            column_map = ColumnMap.learn(design, self._scale, self._level_scores)
            self._learned[name] = column_map, column_map.transform(design)
        return self._learned[name]


def _width(num_columns: int) -> int:
    return padded_size(num_columns, least=_LEAST_WIDTH)
