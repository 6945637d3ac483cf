import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hcd

HEADER = "from hcd.kernels.jit import kernel\n"


@pytest.fixture
def kernels(tmp_path):
    """A package whose kernel `outer` calls one in inner.py, which the test writes."""
    folder = tmp_path / "hcd" / "kernels"
    folder.mkdir(parents=True)
    (tmp_path / "hcd" / "__init__.py").touch()
    shutil.copy(Path(hcd.__file__).parent / "kernels" / "jit.py", folder)
    (folder / "outer.py").write_text(
        f"{HEADER}from hcd.kernels.inner import inner\n@kernel\ndef outer():\n    return inner()\n"
    )
    return folder


def answer_and_cache_hits(folder, **options):
    program = "from hcd.kernels.outer import outer; print(outer(), len(outer.stats.cache_hits))"
    return subprocess.check_output([sys.executable, "-B", "-c", program], cwd=folder, text=True, **options).split()


def test_a_cached_kernel_follows_a_change_to_its_callee_in_another_file(tmp_path, kernels):
    for value, hits in (("1", "0"), ("1", "1"), ("2", "0")):
        (kernels / "inner.py").write_text(f"{HEADER}@kernel\ndef inner():\n    return {value}\n")
        assert answer_and_cache_hits(tmp_path) == [value, hits]


@pytest.mark.parametrize(("temporary", "hits"), [("free", "1"), ("open to all", "0"), ("a link", "0"), ("a file", "0")])
def test_kernels_run_where_neither_the_installation_nor_a_home_can_be_written(tmp_path, kernels, temporary, hits):
    (kernels / "__pycache__").touch()  # unlike a folder's mode, this stops root too
    (kernels / "inner.py").write_text(f"{HEADER}@kernel\ndef inner():\n    return 7\n")
    folder, elsewhere = tmp_path / f"hcd-kernels-{os.geteuid()}", tmp_path / "elsewhere"
    elsewhere.mkdir(0o700)
    if temporary == "open to all":
        folder.mkdir()
        folder.chmod(0o777)
    elif temporary == "a link":
        folder.symlink_to(elsewhere)
    elif temporary == "a file":
        folder.touch()
    environment = {"HOME": os.devnull, "TMPDIR": str(tmp_path)}
    assert [answer_and_cache_hits(tmp_path, env=environment) for _ in range(2)] == [["7", "0"], ["7", hits]]
