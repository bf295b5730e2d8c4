"""The manual's example of the library passes a user's strict mypy."""

import doctest

from mypy import api

from tests.service import ROOT


def test_the_example_passes_strict_mypy(tmp_path):
    examples = doctest.DocTestParser().get_examples((ROOT / "docs" / "python.md").read_text())
    assert len(examples) > 5
    (tmp_path / "example.py").write_text("".join(example.source for example in examples))
    report, _, status = api.run(["--strict", "--config-file=", str(tmp_path / "example.py")])
    assert status == 0, report
