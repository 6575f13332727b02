"""The n-gram table of a model file with float16 or int8 precision."""

from typing import override

import numpy as np
from numpy.typing import NDArray

from rankvec.subwords.table import SubwordTable, find_sorted


class QuantizedTable(SubwordTable):
    """Its `matrix` is a QuantizedMatrix, of which a query converts only its own rows to float32."""

    @override
    def _average_ngrams(
        self, row_starts: NDArray[np.int64], hashes: NDArray[np.uint32]
    ) -> NDArray[np.float32]:
        rows = find_sorted(self.buckets, np.unique_counts(hashes % np.uint32(self.bucket_count)).values)
        rows = rows[rows >= 0]
        parameters = self.min_length, self.max_length, self.bucket_count
        table = SubwordTable(*parameters, self.buckets[rows], self.matrix[rows.tolist()], self.known_hashes)
        return table._average_ngrams(row_starts, hashes)
