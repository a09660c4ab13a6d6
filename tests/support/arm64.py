"""What the tests in tests/arm64 share."""
ROOT = ("_start", "__libc_start_main", "main")
FRAME_POINTERS = "-fno-omit-frame-pointer"
NO_TABLES = "-fno-asynchronous-unwind-tables -fno-unwind-tables"
SIGNED = "-mbranch-protection=pac-ret+leaf"


def from_main(folded):
    """The user part of each stack that has main, from there on."""
    return {tuple(frame for frame in stack[stack.index("main"):] if not frame.endswith("_[k]"))
            for stack in folded.through("main").stacks}
