import pytest
from pydantic import ValidationError

from lux.spec.objectives import Confidence, Constraint, MetricSpec, Objectives, Promotion


def test_short_forms():
    assert Promotion.model_validate({"confidence": "0.99"}).confidence == Confidence(level=0.99)
    assert Promotion.model_validate({"confidence": "hoeffding"}).confidence == Confidence(method="hoeffding")
    objectives = Objectives.model_validate(
        {"minimize": "tokens", "constraints": {"metric": "score", "min": 1}}
    )
    assert objectives == Objectives(minimize=("tokens",), constraints=(Constraint(metric="score", min=1),))


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (Constraint, {"metric": "score"}, "limits nothing"),
        (Constraint, {"metric": "score", "min": 0.9, "max": 0.1}, "Swap them"),
        (Constraint, {"metric": "score", "min": 0.9, "split": "train"}, "'validation' or 'test'"),
        (MetricSpec, {"min": 1, "max": 1}, "cannot vary"),
        (Confidence, {"level": 95}, "less than"),
        (Confidence, {"level": 0.05}, "greater than"),
        (Promotion, {"top_k": 0}, "greater than"),
        (Promotion, {"min_gain": float("nan")}, "finite"),
    ],
)
def test_refusals(model, data, message):
    with pytest.raises(ValidationError, match=message):
        model.model_validate(data)
