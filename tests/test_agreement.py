"""`faithfulness` agrees with people as far as the manual says."""

import pytest

from benchmarks.agreement import agreement
from tests.pretrained import small_nli


@pytest.mark.slow
def test_faithfulness_agrees_with_people_more_than_the_matcher_alone(public_data, capsys):
    agreement(public_data, "fact_errors,faithfulness", small_nli())
    lines = capsys.readouterr().out.splitlines()[-2:]
    matcher, joined = (list(map(float, line.split("|")[2:4])) for line in lines)
    assert joined[0] >= 0.60 and joined[1] >= 0.80
    assert joined[0] > matcher[0] and joined[1] > matcher[1]
