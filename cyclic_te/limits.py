"""Sizes past which a fit is refused before it allocates."""

MAX_BINS = 65_000
MAX_SPECIAL_CODES = 500  # with the bins, they share 16 bits
MAX_LEVELS = 20_000_000
MAX_CELLS = 50_000_000
MAX_BASIS_SIZE = 128
MAX_SUMS = 1_000_000_000  # numbers in one term's or one tree level's table of sums
MAX_FILE_BYTES = 8_000_000_000  # of a model file, and of its arrays once unpacked
MAX_MAGNITUDE = 1e50  # of a target, a weight, a time or a basis column; and its inverse the smallest
MAX_TREE_DEPTH = 16
MAX_TREE_LEVELS = 65_000  # not refused: trees treat the rarer categories as one


def require_at_most(size: float, limit: int, what: str, remedy: str) -> None:
    if size > limit:
        raise ValueError(f"{what} is {int(size):,}, above the limit of {limit:,}. {remedy}")


def require_few_levels(count: int, name: object) -> None:
    require_at_most(count, MAX_LEVELS, f"The number of categories of {name!r}", "If it is a row id, leave it out.")
