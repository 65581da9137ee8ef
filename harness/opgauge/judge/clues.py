"""What the numbers of one result show of its cause."""

from opgauge.core.faults import Word


class Clue(Word):
    sentence: str

    def __new__(cls, value: str, sentence: str = "") -> "Clue":
        clue = str.__new__(cls, value)
        clue._value_, clue.sentence = value, sentence
        return clue

    NONE = ""
    UNEXPLAINED = "unexplained", "the error is past the budget"
    NAN_LOST = "nan-lost", "a NaN input does not give NaN"
    OVERFLOW_LOST = "overflow-lost", "a finite number where the result should overflow"
    INFINITY_OF_WRONG_SIGN = "infinity-of-wrong-sign", "an infinity of the wrong sign"
    FALSE_INFINITY = "false-infinity", "an infinity where the exact answer is finite"
    OVERFLOW = "overflow", "overflow: an infinity where the exact answer is finite"
    NAN_FROM_INFINITY = "nan-from-infinity", "NaN from an infinite input, as in 0·inf or inf - inf"
    NAN_FROM_OVERFLOW = (
        "nan-from-overflow",
        "NaN where the exact answer is a number, as after an overflow",
    )
    FALSE_NAN = "false-nan", "NaN where the exact answer is a number"
    FLOAT32_PRECISION = (
        "float32-precision",
        "float32 precision: a value or a constant is rounded to float32",
    )
    BFLOAT16_PRECISION = "bfloat16-precision", "16-bit precision: the result is rounded to bfloat16"
    FLOAT16_PRECISION = "float16-precision", "16-bit precision: the result is rounded to float16"
    LAST_ELEMENTS = (
        "last-elements",
        "only the last elements are wrong, as when a partial block is mishandled",
    )
    ENDS_OF_ROWS = (
        "ends-of-rows",
        "only the ends of rows are wrong, as when a partial block is mishandled",
    )
    ZERO_AT_KINK = "zero-at-kink", "the gradient at the kink is 0, which is not a subgradient there"
    ZERO_AT_ZERO = (
        "zero-at-zero",
        "the gradient is 0 at an input of exactly 0, where the function is smooth",
    )
    UNDERFLOW = "underflow", "underflow or cancellation: a small result comes back as 0"
    FALSE_ZERO = "false-zero", "0 where the exact answer is not"
    WRONG_SIGN = "wrong-sign", "the wrong sign"
    CONSTANT_FACTOR = "constant-factor", "off by a constant factor"
    CANCELLATION = (
        "cancellation",
        "cancellation: the result is a small difference of much larger terms",
    )
    TRUNCATION = "truncation", "truncation: results are cut towards zero, not rounded to nearest"
    FLUSHED_INPUT = "flushed-input", "subnormal inputs are flushed to zero"
    SUBNORMAL_RESULT = "subnormal-result", "a subnormal result loses digits or is flushed to zero"
    ABSORBED = "absorbed", "a small result is lost beside larger terms, and comes back as 0"
    DIGITS_LOST = "digits-lost", "digits are lost, within the budget"
