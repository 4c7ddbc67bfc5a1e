"""Size limits on inputs. Each is checked against the size that a file declares, before memory is allocated."""

from engine.core.errors import InputError

GIB = 1 << 30
MAX_STATE_COUNT = 5_000_000
MAX_ARRAY_BYTES = 16 * GIB  # uncompressed, in one file; a memory-mapped .npy file has no limit
MAX_TEXT_BYTES = 4 * GIB  # uncompressed; also applies to a pickle
MAX_LINE_BYTES = 1 << 26
MAX_NESTING_DEPTH = 32


def check_byte_count(size: int, limit: int = MAX_ARRAY_BYTES) -> None:
    if size > limit:
        raise InputError(
            f"The data size of at least {size / GIB:,.1f} GiB exceeds the limit of {limit // GIB} GiB."
            " State trajectories in .npy files have no size limit."
        )


def check_state_count(count: int) -> None:
    if count > MAX_STATE_COUNT:
        raise InputError(f"The declared state count, {count:,}, exceeds the limit of {MAX_STATE_COUNT:,}.")


def check_nesting_depth(depth: int) -> None:
    if depth > MAX_NESTING_DEPTH:
        raise InputError(f"The nesting depth exceeds the limit of {MAX_NESTING_DEPTH} levels.")
