"""Keeps our frames out of a traceback."""

_PACKAGE = __name__.removesuffix("runtime.binding.frames")  # an exported package has its own copy


def drop_own_frames(error: BaseException) -> None:
    """Takes those that lead to the user's code off its traceback. A bare `raise` adds none."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith(_PACKAGE):
        frames = frames.tb_next
    error.__traceback__ = frames


def drop_last_frames(error: BaseException | None) -> None:
    """Takes those in which a call was refused off the end of its traceback."""
    frames = last = error.__traceback__ if error else None
    while frames:
        if not frames.tb_frame.f_globals.get("__name__", "").startswith(__package__):
            last = frames
        frames = frames.tb_next
    if last:
        last.tb_next = None
