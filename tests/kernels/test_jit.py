import shutil
import subprocess
import sys
from pathlib import Path

import hcd


def test_a_cached_kernel_follows_a_change_to_its_callee_in_another_file(tmp_path):
    kernels = tmp_path / "hcd" / "kernels"
    kernels.mkdir(parents=True)
    (tmp_path / "hcd" / "__init__.py").touch()
    shutil.copy(Path(hcd.__file__).parent / "kernels" / "jit.py", kernels)
    header = "from hcd.kernels.jit import kernel\n"
    (kernels / "outer.py").write_text(
        f"{header}from hcd.kernels.inner import inner\n@kernel\ndef outer():\n    return inner()\n"
    )

    def answer_and_cache_hits(value):
        (kernels / "inner.py").write_text(f"{header}@kernel\ndef inner():\n    return {value}\n")
        program = "from hcd.kernels.outer import outer; print(outer(), len(outer.stats.cache_hits))"
        return subprocess.check_output([sys.executable, "-B", "-c", program], cwd=tmp_path, text=True).split()

    assert [answer_and_cache_hits(value) for value in (1, 1, 2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
