"""The errors that reach users as a message and an exit code, with no traceback."""

from threading import Event

#: Set once the user has asked to stop. The KeyboardInterrupt alone is not enough, since Python drops one that is
#: raised inside a finaliser.
stopping = Event()


class ResightError(Exception):
    """Something failed that is not the fault of the input, such as a write."""

    exit_code = 1


class InputError(ResightError):
    """The input is at fault. The message names the cause."""

    exit_code = 2


class WorkerDied(ResightError):
    """A worker process was killed. The work done so far is cached, so the same command resumes it."""
