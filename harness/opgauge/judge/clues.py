"""What the numbers of a result show, and what a probe of it finds. Some have a remedy."""

from opgauge.core.faults import Word


class Clue(Word):
    sentence: str
    remedy: str

    def __new__(cls, value: str, sentence: str = "", remedy: str = "") -> "Clue":
        clue = str.__new__(cls, value)
        clue._value_, clue.sentence, clue.remedy = value, sentence, remedy
        return clue

    NONE = ""

    # What a loose result shows.
    FLUSHED_INPUT = "flushed-input", "subnormal inputs are flushed to zero"
    SUBNORMAL_RESULT = "subnormal-result", "a subnormal result loses digits or is flushed to zero"
    ABSORBED = "absorbed", "a small result is lost beside larger terms, and comes back as 0"
    DIGITS_LOST = "digits-lost", "digits are lost, within the budget"

    # What a wrong one shows.
    UNEXPLAINED = "unexplained", "the error is past the budget, and its cause is not known"
    NAN_LOST = (
        "nan-lost",
        "a NaN input does not give NaN",
        "Look for a max, min or comparison that drops NaN. It would hide a run that has diverged.",
    )
    OVERFLOW_LOST = "overflow-lost", "a finite number where the result should be infinite"
    INFINITY_OF_WRONG_SIGN = "infinity-of-wrong-sign", "an infinity of the wrong sign"
    FALSE_INFINITY = "false-infinity", "an infinity where the exact answer is finite"
    NAN_FROM_INFINITY = "nan-from-infinity", "NaN from an infinite input, as in 0·inf or inf - inf"
    FALSE_NAN = "false-nan", "NaN where the exact answer is a number"
    FLOAT32_PRECISION = (
        "float32-precision",
        "float32 precision: a value or a constant is rounded to float32",
        "Widen to the input's dtype, not to float32, and keep constants in float64.",
    )
    BFLOAT16_PRECISION = "bfloat16-precision", "16-bit precision: the result is rounded to bfloat16"
    FLOAT16_PRECISION = "float16-precision", "16-bit precision: the result is rounded to float16"
    LAST_ELEMENTS = (
        "last-elements",
        "only the last elements are wrong",
        "Check the last, partial block: its mask, and a division that rounds down.",
    )
    ENDS_OF_ROWS = (
        "ends-of-rows",
        "only the ends of rows are wrong",
        "Check each row's last, partial block: its mask, and a division that rounds down.",
    )
    ZERO_AT_KINK = "zero-at-kink", "the gradient at the kink is 0, which is not a subgradient there"
    ZERO_AT_ZERO = (
        "zero-at-zero",
        "the gradient is 0 at an input of exactly 0, where the function is smooth",
        "Autodiff through abs, max or sign gives that. Branch with `where`, or write the backward.",
    )
    AT_ZERO = (
        "at-zero",
        "the gradient is wrong at an input of exactly 0",
        "Autodiff through abs or clamp gives that. Branch with `where`, or write the backward.",
    )
    AT_THE_EDGE = (
        "at-the-edge",
        "only inputs that equal a parameter are wrong",
        "Check which side the edge belongs to: < or <=.",
    )
    FALSE_ZERO = "false-zero", "0 where the exact answer is not"
    TRUNCATION = (
        "truncation",
        "truncation: results are cut towards zero, not rounded to nearest",
        "Convert with rounding to nearest even, and not by a shift or a mask.",
    )
    WRONG_SIGN = "wrong-sign", "the wrong sign"
    CONSTANT_FACTOR = "constant-factor", "off by a constant factor"

    # What a probe finds: the same call is right once one thing about it is changed.
    UNSTEADY = (
        "unsteady",
        "not on every call: the same call was right when it was repeated",
        "Look for warm-up, autotuning on live buffers, or state that an earlier call left.",
    )
    INTERLEAVED = (
        "interleaved",
        "only when another call comes between: calls share a buffer or other state",
        "Allocate each result afresh, and save what the backward pass needs with its own call.",
    )
    BACKWARD_TWICE = (
        "backward-twice",
        "only when the backward pass runs twice: the first changes what the second needs",
        "Do not change saved tensors in place.",
    )
    EDITED = (
        "edited",
        "only when the result is changed in place before the backward pass, which then reads it",
        "Save the result with `save_for_backward`, which notices, or save a copy.",
    )
    FROZEN = (
        "frozen",
        "only when the other inputs need no gradient",
        "Test `needs_input_grad` for each input apart.",
    )
    INFERENCE = "inference", "only without gradients, as in inference", "Check that path."
    TRAINING = "training", "only while gradients are recorded", "Check that path's forward pass."
    REFILLED = (
        "refilled",
        "only when an input's buffer held other values in an earlier call",
        "Do not cache by a tensor's address or identity.",
    )
    STRAY_LOAD = (
        "stray-load",
        "a stray load: the result depends on memory past the end of a buffer",
        "Mask the loads of the last block.",
    )
    OFFSET = (
        "offset",
        "only when a tensor does not start at the beginning of its buffer",
        "Start at the tensor's own pointer, and do not assume that it is aligned.",
    )
    STRIDED = (
        "strided",
        "only when strided",
        "Use each tensor's own strides, the upstream's too, or make it contiguous first.",
    )
    STRIDE_ZERO = (
        "stride-zero",
        "only with a stride of 0, as the upstream has after `.sum()`",
        "Use each tensor's own strides, the upstream's too, or make it contiguous first.",
    )
    DISTANT = "distant", "only when rows lie 2³¹ elements apart", "Compute offsets in 64 bits."
    LOSS_SCALE = (
        "loss-scale",
        "only under a loss scale, which makes the upstream large",
        "Multiply by the upstream before the gradient is rounded to 16 bits, and do not clip it.",
    )
    LEADING_MASK = (
        "leading-mask",
        "only when a row starts with masked classes, as in a leading masked block",
        "While the running maximum is still -inf, subtract 0 in its place.",
    )
    MASKS = "masks", "only with masked classes", "Select with `where`: 0·inf is NaN."
    IGNORED_ROWS = (
        "ignored-rows",
        "only with ignored rows",
        "Give them no loss and no gradient, and leave them out of the mean.",
    )
    UNSHIFTED = (
        "unshifted",
        "overflow or underflow of exp: it is right once each row's maximum is subtracted",
        "Subtract the maximum before exp.",
    )
    SHARED_OFFSET = (
        "shared-offset",
        "only when logits are far from 0: it is right once each row's maximum is subtracted",
        "Subtract the maximum first, and keep it apart from anything that is rounded.",
    )
    EXP_OVERFLOW = (
        "exp-overflow",
        "overflow: it starts just where exp overflows",
        "Take exp of -|x| alone, in both branches of any `where`.",
    )
    SQUARE_OVERFLOW = (
        "square-overflow",
        "overflow: it starts just where a square overflows",
        "Square in a wider dtype, or clamp first.",
    )
    ZEROS = (
        "zeros",
        "only with exact zeros: it is right once those are replaced",
        "Look for a division by an input or a norm, and for the gradient of sqrt or abs at 0.",
    )
    TINY_VALUES = (
        "tiny-values",
        "only with small values: it is right once each row is scaled up",
        "Hold each epsilon and floor against the reference's: its size, and where it is added.",
    )
    LARGE_VALUES = (
        "large-values",
        "only with large values: it is right once each row is scaled down",
        "Look for a step that overflows, underflows or is clamped, such as exp or a square.",
    )
    SHARED_MEAN = (
        "shared-mean",
        "only when a row lies far from 0: it is right once its mean is subtracted",
        "Subtract the mean before anything is squared, summed or rounded.",
    )
    ARGUMENT = "argument", "only with {}"
    UPSTREAM = (
        "upstream",
        "the upstream is mishandled: the gradient is right when it is all ones",
        "Multiply each element's gradient by its own upstream, once.",
    )
    ACCUMULATION = (
        "accumulation",
        "16-bit accumulation: only in long sums, and the same inputs are right in float32",
        "Keep sums and counts in float32.",
    )
    SIZE = "size", "only past a size"
    RANK = "rank", "only at rank {} and above"
    CANCELLATION = (
        "cancellation",
        "cancellation: the result is a small difference of much larger terms",
        "Rearrange the formula, as with expm1 or log1p.",
    )
    NOT_ROUNDING = (
        "not-rounding",
        "the error is as large in a wider dtype, and its cause is not known",
        "Hold the formula, its constants, and any clamp or cast against the definition.",
    )
    SIXTEEN_BITS = (
        "sixteen-bits",
        "only in 16 bits: the same inputs are right in float32",
        "Compute in float32, and round once at the end.",
    )
