"""The rows of a Parquet file."""

from collections.abc import Iterator
from contextlib import contextmanager

from aggregation.errors import InputError
from aggregation.readers.chunks import Row, gather
from aggregation.readers.containers import Source, swollen
from aggregation.readers.encodings import clean_cell
from aggregation.readers.table import Table
from aggregation.readers.typed_cells import as_texts

_ROWS = 50_000


def parquet_table(source: Source) -> Table:
    import polars as pl

    @contextmanager
    def reading() -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise InputError(f"{source.name}: The Parquet file is damaged or cut short.") from error

    with reading():
        file = pl.scan_parquet(source.seekable(), glob=False, hive_partitioning=False)
        # Hugging Face keeps a picture as its path and its bytes.
        file = file.unnest(pl.selectors.struct(), separator=".").drop(pl.selectors.binary())
        header, size = file.collect_schema().names(), file.select(pl.len()).collect().item()
    if size * len(header) > source.growth * max(source.size, 10_000):
        raise swollen(source.name, source.growth)
    done = 0

    def rows() -> Iterator[Row]:
        nonlocal done
        with reading():
            for done in range(0, size, _ROWS):
                part = file.slice(done, _ROWS).collect()
                columns = (map(clean_cell, as_texts(column.to_list())) for column in part)
                yield from map(list, zip(*columns, strict=True))

    return Table(source.name, header, lambda: gather(enumerate(rows(), 1)), lambda: done / size, [])
