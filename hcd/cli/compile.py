from hcd.cli.foreground import progress_line


def compile() -> None:
    """Compile every kernel now, so that no later run waits for it."""
    from consumers.files.cells import compile_kernels
    from hcd.daemon.compiling import compile_all

    with progress_line(lambda: "compiling"):
        compile_all()
        compile_kernels()
