"""What the user's rows weigh in the loss of a patch."""

import pytest

from despur.core.repair.patch.counterfactuals import Counterfactuals
from despur.core.repair.patch.labelled_rows import LabelledRows
from despur.core.repair.patch.patch_data import PatchData
from despur.core.workspace.project import Project
from tests.support.biased_reviews import in_production


@pytest.mark.parametrize(("good_rows", "weight"), [(0, 0.14), (1, 0.28), (4, 0.6), (100, 0.6)])
def test_the_rows_of_one_label_weigh_only_what_those_of_the_other_can_counterweigh(audited, good_rows, weight):
    project = Project.open(audited.workspace)
    corpus = project.workspace.corpus
    model = project.models.get(project.models.resolve(None))
    traffic = in_production(1_000, 5)
    good = [row for row in traffic if row[1] == "good"][:good_rows]
    bad = [row for row in traffic if row[1] == "bad"][: 200 - good_rows]
    taught = LabelledRows.of(corpus, [], good + bad, ())

    data = PatchData(model, corpus, taught, Counterfactuals(model, corpus, (), {}), corpus.classes.index("good"))
    stay, learn = data.loss(taught.sees[-1])

    assert (stay.weights.sum(), learn.weights.sum()) == pytest.approx((1, weight))
