"""Dates and durations as seconds, so that a copy learns their order."""

from typing import Any

from ._frameworks import is_a

MICROSECONDS = 1e6


def is_time(dtype: Any) -> bool:
    in_polars = any(is_a(dtype, "polars", name) for name in ["Date", "Datetime", "Duration"])
    return in_polars or getattr(dtype, "kind", None) in ("M", "m")


def to_seconds(column: Any) -> list[Any]:
    import pandas

    if is_a(column, "polars", "Series"):
        import polars

        return list((column.cast(_in_polars(column.dtype)).cast(polars.Int64) / MICROSECONDS).to_list())
    times = pandas.Series(column)
    if column.dtype.kind == "M":
        times = pandas.to_datetime(times, utc=True) - pandas.Timestamp(0, unit="s", tz="UTC")
    return list(times.dt.total_seconds())


def from_seconds(seconds: Any, dtype: Any) -> Any:
    counts = (seconds * MICROSECONDS).round()
    if is_a(dtype, "polars", "DataType"):
        import polars

        return polars.Series(counts, nan_to_null=True).cast(polars.Int64).cast(_in_polars(dtype)).cast(dtype)
    import pandas

    times = pandas.Series(counts.astype(f"{dtype.kind}8[us]"))
    has_zone = getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None) is not None
    return (times.dt.tz_localize("UTC") if has_zone else times).astype(dtype)


def _in_polars(dtype: Any) -> Any:
    import polars

    return polars.Duration("us") if dtype == polars.Duration else polars.Datetime("us")
