"""The plain arrays that the planner, the scan and the summary exchange."""

BLOCK = 1024
"""Neighbouring float32 inputs that are judged together. A block never crosses a binade."""
BINADE = 2**23

# A span is a run of blocks on which the exact answer is a cubic in t = (bits - START) / LENGTH,
# with coefficients from column C0 on, and on which the budget and the accurate bound are lines.
START, LENGTH, MODE, ULP, DIRECTION, BUDGET, BUDGET_SLOPE, BOUND, BOUND_SLOPE, C0 = range(10)
SPAN_COLUMNS = C0 + 4
FITTED, POINTWISE, MUST_BE_NAN, UNJUDGED = range(4)

# What is known of each block. Positions count from the start of the block.
STATISTICS = 11
ULPS, USED, FAILED, LOUD, LOOSE, FIRST_FAILED, LAST_FAILED = range(7)
BREAKS, FIRST_BREAK, FIRST_GOT, LAST_GOT = range(7, STATISTICS)
