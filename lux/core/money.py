"""Token counts and exact prices."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal

ZERO = Decimal(0)


@dataclass(frozen=True, slots=True)
class Usage:
    """Four token counts that do not overlap: `input` leaves out what was read from or written to a cache."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0

    def __post_init__(self) -> None:
        for count in self.counts:
            if type(count) is not int or not 0 <= count < 2**48:
                raise ValueError(f"A token count is a whole number, 0 or more, not {count!r}.")

    @property
    def counts(self) -> tuple[int, int, int, int]:
        return self.input, self.cache_read, self.cache_write, self.output

    @property
    def total(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.output

    def __add__(self, other: Usage) -> Usage:
        return Usage(*(a + b for a, b in zip(self.counts, other.counts, strict=True)))


@dataclass(frozen=True, slots=True)
class Price:
    """Dollars for a million tokens of each kind."""

    input: Decimal
    cache_read: Decimal
    cache_write: Decimal
    output: Decimal

    @property
    def rates(self) -> tuple[Decimal, Decimal, Decimal, Decimal]:
        return self.input, self.cache_read, self.cache_write, self.output

    def cost(self, usage: Usage) -> Decimal:
        return (
            self.input * usage.input
            + self.cache_read * usage.cache_read
            + self.cache_write * usage.cache_write
            + self.output * usage.output
        ).scaleb(-6)

    def most_cost(self, ceiling: Usage) -> Decimal:
        """The cost if every input token is billed at the dearest input rate."""
        dearest = max(self.input, self.cache_read, self.cache_write)
        return (dearest * (ceiling.total - ceiling.output) + self.output * ceiling.output).scaleb(-6)


FREE = Price(ZERO, ZERO, ZERO, ZERO)


def exact(amount: Decimal) -> str:
    """An amount in full, with no exponent and no trailing zeros."""
    return format(amount.normalize(), "f")


def dollars(amount: Decimal | float) -> str:
    """An amount for people: cents, or three significant digits below a dollar."""
    value = Decimal(str(amount))
    if not value or abs(value) >= 1:
        return f"${value:,.2f}"
    whole, _, cents = exact(Decimal(f"{value:.3g}")).partition(".")
    return f"${whole}.{cents:0<2}"
