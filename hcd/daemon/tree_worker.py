"""The process that builds trees. Its first line of input holds the settings, and each later one asks for a build."""

import contextlib
import os
import queue
import sys
import threading
from pathlib import Path

import msgspec

from hcd.daemon.tree_supervisor import Note
from hcd.errors import HcdError, SketchTooSmall
from hcd.settings import Pipeline


def _tell(note: Note) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(note) + b"\n")
    sys.stdout.buffer.flush()


def _follow_parent(requests: queue.SimpleQueue[bytes]) -> None:
    for line in sys.stdin.buffer:
        requests.put(line)
    os._exit(0)  # the parent is gone, however it died, and a build cut short harms nothing


def _yield_to_ingest() -> None:
    os.nice(5)
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def main() -> None:
    _yield_to_ingest()
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_follow_parent, args=(requests,), daemon=True).start()
    pipeline = msgspec.json.decode(requests.get(), type=Pipeline)

    # Imported only now, because threads that libraries start keep the priority that they were born with.
    from hcd.daemon.compiling import on_first_compile, warm_tree_builder
    from hcd.daemon.tree_job import TreeJob

    on_first_compile(lambda: _tell(Note("compiling")))
    warm_tree_builder()
    job = None
    while requests.get():
        try:
            job = job or TreeJob(pipeline, lambda warning: _tell(Note("warning", warning)))
            _tell(Note("done", published=job.catch_up()))
        except SketchTooSmall as error:
            _tell(Note("refused", str(error)))
        except HcdError as error:
            _tell(Note("failed", str(error)))


if __name__ == "__main__":
    main()
