"""Markdown tables."""

from collections.abc import Iterator, Sequence


def table(header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int) -> Iterator[str]:
    rule = ["---"] * text_columns + ["--:"] * (len(header) - text_columns)
    for row in (header, rule, *rows):
        yield f"| {' | '.join(row)} |"
    yield ""


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or value == 0 else f"{value:.1f}"
