"""The `sctopoprop` command."""

from collections.abc import Sequence

from sctopoprop._utils.caches import ensure_writable_caches
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.logging import logger
from sctopoprop.cli._console import format_os_error, log_to_stderr
from sctopoprop.cli._exit_status import ExitStatus, ReferenceMismatchError, TerminationRequest, raise_on_sigterm
from sctopoprop.cli._parser import build_parser

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command.

    Parameters
    ----------
    arguments
        The command and its arguments. The default is ``sys.argv[1:]``.

    Returns
    -------
    The exit status. ``--help`` and a usage error raise :class:`SystemExit`.

    Examples
    --------
    >>> main(["annotate", "pbmc.h5ad", "--labels", "labels.csv", "-o", "output.h5ad"])  # doctest: +SKIP
    0
    """
    args = build_parser().parse_args(arguments)
    with log_to_stderr(quiet=args.quiet):
        try:
            with raise_on_sigterm():
                ensure_writable_caches()
                from sctopoprop.cli._commands import COMMAND_HANDLERS  # slow, and `--help` does not need it

                COMMAND_HANDLERS[args.command](args)
        except (InputError, ImportError) as error:
            logger.error("%s", error)
            return ExitStatus.FAILURE
        except ReferenceMismatchError as error:
            logger.error("%s", error)
            return ExitStatus.REFERENCE_MISMATCH
        except OSError as error:
            logger.error("%s", format_os_error(error))
            return ExitStatus.FAILURE
        except MemoryError as error:
            logger.error("Out of memory. %s", error)
            return ExitStatus.FAILURE
        except TerminationRequest:
            logger.error("Terminated.")
            return ExitStatus.TERMINATED
        except KeyboardInterrupt:
            logger.error("Interrupted.")
            return ExitStatus.INTERRUPTED
    return ExitStatus.SUCCESS
