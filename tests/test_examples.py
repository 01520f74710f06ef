"""The programs in examples/, and the code in docs/python.md."""

import re
import subprocess
import sys

from harness import ROOT


def output_of(program, hutch):
    env = hutch.env | {"PYTHONPATH": str(ROOT / "python")}
    command = [sys.executable, "-W", "error", program]
    return subprocess.check_output(command, env=env, cwd=hutch.folder, text=True)


def test_web_service(coding):
    output = output_of(ROOT / "examples/web-service/call.py", coding)
    assert 'It answers {"the": 4, "cat": 2, "saw": 2}' in output
    assert '"POST / HTTP/1.1" 200' in output


def test_evaluation(coding):
    output = output_of(ROOT / "examples/evaluation/evaluate.py", coding)
    *verdicts, total = [line.strip() for line in output.splitlines()]
    assert verdicts == ["160 passed", "24 wrong answer", "12 crashed", "4 too slow"]
    assert total.startswith("200 programs")


def test_the_code_in_the_guide(coding, tmp_path):
    first, *rest = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    (tmp_path / "guide.py").write_text("\n".join([first, "env = Sandbox()", *rest]))
    assert "Linux" in output_of(tmp_path / "guide.py", coding)
