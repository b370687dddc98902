"""The commands that start a script again, in processes of their own."""

import json
from pathlib import Path

import pytest
from steps import EXAMPLES, script


def test_gate_compares_two_scripts_and_report_draws_it(tmp_path: Path) -> None:
    source = (EXAMPLES / "fft_solver.py").read_text()
    (tmp_path / "base.py").write_text(source)
    (tmp_path / "head.py").write_text(source.replace("1e-3", "2e-3"))
    options = ("--strategies=graph-step", "--set=soliton.steps=40", "--threshold=1000", "--seconds=2")
    same = script("-m", "lockstep", "gate", "base.py", "base.py", *options, "--out=gate.json", cwd=tmp_path)
    assert same.returncode == 0, same.stdout + same.stderr
    assert script("base.py", "report", "gate.json", "--out=page.html", cwd=tmp_path).returncode == 0
    assert "soliton" in (tmp_path / "page.html").read_text()
    changed = script("head.py", "gate", "base.py", "head.py", *options, cwd=tmp_path)
    assert (changed.returncode, "hash" in changed.stdout) == (1, True), changed.stdout + changed.stderr


@pytest.mark.parametrize("name", ["dropout", "training"])
def test_profile_traces_a_script(name: str, tmp_path: Path) -> None:
    options = (name, "--strategies=stream,graph-step", f"--set={name}.steps=40", "--out=traces")
    result = script(EXAMPLES / f"{name}.py", "profile", *options, cwd=tmp_path)
    logs = "".join(log.read_text() for log in tmp_path.glob("traces/*.log"))
    assert result.returncode == 0, result.stdout + result.stderr + logs
    findings = json.loads((tmp_path / "traces/findings.json").read_text())["findings"]
    assert [(one["kernels"] >= 16, one["mismatches"]) for one in findings] == [(True, [])] * 2
