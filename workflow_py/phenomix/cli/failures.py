"""How a command ends when it is stopped or fails: cleanly, and with the cause in words."""

import errno
import re
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from phenomix.io.errors import InputError
from phenomix.io.scratch import remove_leftovers, temporary_folder

OUT_OF_MEMORY = "The command ran out of memory. Give it more, or use fewer patients, conditions or --threads."
# Under a cap on memory, loading a library or starting a thread fails in these words and not with a MemoryError.
NO_MEMORY = r"failed to map segment|cannot allocate memory|can't start new thread|failed to launch worker|bad_alloc"


@contextmanager
def guarded() -> Iterator[None]:
    """Around a whole command."""
    with suppress(FileNotFoundError):  # There is no temporary folder at all, and this command may need none.
        remove_leftovers(temporary_folder())
    with _stopping_as_on_ctrl_c():
        try:
            yield
        except (click.ClickException, BrokenPipeError):
            raise
        except Exception as error:
            if _is_out_of_memory(error):
                raise click.ClickException(OUT_OF_MEMORY) from error
            if isinstance(error, InputError | OSError):
                raise click.ClickException(str(error)) from error
            raise


def _is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return True
    if re.search(NO_MEMORY, str(error), re.IGNORECASE):
        return True
    return error.__cause__ is not None and _is_out_of_memory(error.__cause__)


@contextmanager
def _stopping_as_on_ctrl_c() -> Iterator[None]:
    """`kill`, a scheduler's time limit and a closed terminal unwind the command, so that its working folders go."""
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # A second signal must not cut the cleaning short.
            raise KeyboardInterrupt

    in_main_thread = threading.current_thread() is threading.main_thread()
    # One that is ignored, as under nohup, stays so.
    numbers = [n for n in (signal.SIGTERM, signal.SIGHUP) if in_main_thread and signal.getsignal(n) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, stop)
    try:
        yield
    except BaseException:  # A library may have turned the interrupt into an error of its own.
        if received:
            raise SystemExit(128 + received[0]) from None
        raise
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
