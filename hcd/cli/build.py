from functools import partial

from consumers.files.limits import READER_BYTES
from hcd.cli.foreground import foreground
from hcd.cli.options import FieldOptions, FileOptions
from hcd.cli.status import print_status
from hcd.errors import HcdError
from hcd.settings import Pipeline


def build(files: FileOptions, pipeline: Pipeline, reading: FieldOptions) -> None:
    """Add edge files to a store, each once, and publish its tree."""
    from consumers.files.source import FileSource
    from hcd.daemon.roles import Feed, run_roles

    source = partial(FileSource, files.files, reading.fields(), files.header, pipeline.skip_bad)
    with foreground() as (vitals, stop):
        run_roles(pipeline, ["ingest", "build"], Feed(source, READER_BYTES), None, vitals, stop, until_end=True)
    if stop:
        raise HcdError("stopped before the tree was published: run the same command to go on")
    print_status(pipeline.store)
