"""From the search's choice to the final models, and to the held-out scores that set their limit."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sklearn.pipeline import Pipeline

from svdd_opt.detection import folds
from svdd_opt.detection.backtest import Backtest, Source
from svdd_opt.detection.blend import Blend
from svdd_opt.detection.judging import Judge
from svdd_opt.detection.lasting_faults import row_settings, time_settings
from svdd_opt.detection.over_time import ViewModels
from svdd_opt.detection.scorer import Looks, Scorer
from svdd_opt.detection.training_rows import TrainingRows
from svdd_opt.detection.wide_fits import WideFits
from svdd_opt.features.sample import rows_at
from svdd_opt.progress import stage
from svdd_opt.search.space import Params
from svdd_opt.threads import thread_map

_FORECAST_ROWS = 4000  # enough to measure a tenth of the scores


def fit_and_backtest(
    rows: TrainingRows, configured: Callable[[Params], Pipeline], params: Params, max_rows: int, seed: int
) -> tuple[Judge, Backtest]:
    span, smoothing = time_settings(params)

    def pipeline() -> Pipeline:
        return configured(row_settings(params))

    def thinned(positions: np.ndarray) -> np.ndarray:
        """For the row's own model only: the views need unbroken rows."""
        return folds.spaced(positions, max_rows, np.random.default_rng([seed, 2]))

    def data(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return rows_at(rows.course.filled, positions), rows.weights[positions], rows.anomalies

    def with_views(scorer: Scorer, positions: np.ndarray) -> Scorer:
        if not rows.dynamic:
            return scorer
        views = ViewModels(span).fit(rows.course.values, rows.course.follows, positions, rows.facts.drifting)
        return replace(scorer, views=views)

    fitted, wide = thinned(rows.final), None
    with stage("Fitting the detector"):
        if WideFits.suits(pipeline(), len(fitted) + len(rows.labelled), rows.course.filled.shape[1]):
            wide = WideFits(pipeline(), *data(fitted))
        final = with_views(wide.final if wide else Scorer.for_rows(pipeline(), *data(fitted)), rows.final)

    def fit_on(positions: np.ndarray) -> Scorer:
        if wide is None:
            return with_views(Scorer.for_rows(pipeline(), *data(thinned(positions))), positions)
        return with_views(wide.on_part(pipeline(), np.isin(fitted, positions)), positions)

    def held_out(split: folds.Split) -> Looks:
        looks = (final if split[0] is rows.final else fit_on(split[0])).held_out(rows.course, split[1])
        advance(1)
        return looks

    halves = [
        (rows.normal[train], rows.normal[test[folds.pieces(len(test), _FORECAST_ROWS, folds.FOLDS)]])
        for train, test in (folds.halves(len(rows.normal)) if rows.facts.ordered and not rows.given_splits else [])
    ]
    with stage("Setting the limit", len(rows.splits) + len(halves), "folds") as advance:
        looks = thread_map(held_out, [*rows.splits, *halves])
    judge = Judge(final, rows.categories, rows.filler, None, rows.pace)
    if final.views is not None:
        scores, depths = zip(*((look.scores, look.depths) for look in looks[: len(rows.splits)]), strict=True)
        blend = Blend(smoothing).fit(np.vstack(scores), np.concatenate(depths))
        judge = replace(judge, blend=blend)
    blended = [judge.blended(look, judge.new_stream()) for look in looks]
    source: Source = "other rows" if rows.splits[0][0] is rows.final else "folds"
    count = len(rows.splits)
    return judge, Backtest.of(blended[:count], source, rows.facts.ordered, blended[count:], bool(rows.facts.drifting))
