from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from mipbss import BestSubset, BestSubsetCV, instances


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(80, 6)), columns=list("abcdef"))
    return X, 3 * X.b - 2 * X.e + 0.5 * rng.normal(size=80)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [BestSubset(), BestSubset("bic"), BestSubsetCV()])
def test_scikit_learns_own_checks(estimator):
    outcomes = check_estimator(estimator)
    assert sum(outcome["status"] == "passed" for outcome in outcomes) > 50


def test_bic_on_hitters():
    hitters = instances.load("hitters")
    model = BestSubset("bic").fit(hitters.X, hitters.y)
    names = ["AtBat", "Hits", "Walks", "CRBI", "DivisionW", "PutOuts"]
    assert (model.k_, list(model.get_feature_names_out())) == (6, names)
    assert model.intercept_ == pytest.approx(91.5117981)


def test_in_a_pipeline_and_a_grid_search(data):
    X, y = data
    pipeline = make_pipeline(StandardScaler(), BestSubset(), LinearRegression())
    search = GridSearchCV(pipeline.set_output(transform="pandas"), {"bestsubset__k": [1, 2]})
    best = search.fit(X, y).best_estimator_
    assert list(best[-1].feature_names_in_) == ["b", "e"]
    np.testing.assert_allclose(best.predict(X), BestSubset(2).fit(X, y).predict(X))


def test_selects_whole_factors_and_groups(data):
    X, y = data
    X = X.assign(town=np.resize(["u", "v", "w"], 80))
    model = BestSubset(2, groups={"pair": ["b", "e"]}).fit(X, y + 5 * (X.town == "v"))
    assert model.result_.names == ["pair", "town"]
    selected = model.set_output(transform="pandas").transform(X)
    pd.testing.assert_frame_equal(selected, X[["b", "e", "town"]])


def test_each_fold_repeats_the_search():
    rng = np.random.default_rng(3)
    X, y, w = rng.normal(size=(40, 6)), rng.normal(size=40), rng.uniform(0.5, 2, 40)
    expected = np.empty((3, 4))
    for fold, (train, test) in enumerate(KFold(4).split(X)):
        for k in range(3):
            fits = []
            for columns in combinations(range(6), k):
                A = np.column_stack([np.ones(40), X[:, columns]])
                root = np.sqrt(w[train])
                coef = np.linalg.lstsq(A[train] * root[:, None], y[train] * root, rcond=None)[0]
                squares = w * (y - A @ coef) ** 2
                fits.append((squares[train].sum(), squares[test].sum() / w[test].sum()))
            expected[k, fold] = min(fits)[1]
    model = BestSubsetCV(2, 4).fit(X, y, sample_weight=w)
    np.testing.assert_allclose(model.mse_path_, expected)
    assert model.k_ == expected.mean(axis=1).argmin()


def test_a_level_in_one_row_does_not_fail_its_fold(data):
    X, y = data
    X = X.assign(town=["rare", *np.resize(["u", "v"], 79)])
    model = BestSubsetCV(4, GroupKFold(4), rule="1se", include=["town"], ridge=0.1)
    model.fit(X, y, row_groups=np.arange(80) // 5)
    assert (list(model.ks_), model.result_.names) == ([1, 2, 3, 4], ["b", "e", "town"])


def test_exact_fits_choose_the_smallest_k(data):
    X, _ = data
    assert BestSubsetCV().fit(X, X.a - X.c).k_ == 2


def test_a_choice_at_max_k_warns(data):
    with pytest.warns(UserWarning, match="max_k"):
        BestSubsetCV(1).fit(*data)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (BestSubset("r2"), "bic, aic"),
        (BestSubset("bic", ridge=1.0), "BestSubsetCV"),
        (BestSubsetCV(rule="max"), "min, 1se"),
    ],
)
def test_bad_parameters(data, estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*data)
