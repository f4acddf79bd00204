"""From the search's choice to the final models, and to the held-out scores that set their limit."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sklearn.pipeline import Pipeline

from svdd_opt.detection import folds
from svdd_opt.detection.backtest import Backtest
from svdd_opt.detection.blend import Blend
from svdd_opt.detection.judging import Judge
from svdd_opt.detection.lasting_faults import row_settings, time_settings
from svdd_opt.detection.over_time import ViewModels
from svdd_opt.detection.scorer import Looks, Scorer
from svdd_opt.detection.training_rows import TrainingRows
from svdd_opt.search.space import Params
from svdd_opt.threads import thread_map

_FORECAST_ROWS = 4000  # enough to measure a tenth of the scores


def fit_and_backtest(
    rows: TrainingRows, configured: Callable[[Params], Pipeline], params: Params, max_rows: int, seed: int
) -> tuple[Judge, Backtest]:
    span, smoothing = time_settings(params)

    def fit_on(positions: np.ndarray) -> Scorer:
        # Thinned for the row's own model only: the views need unbroken rows.
        few = folds.spaced(positions, max_rows, np.random.default_rng([seed, 2]))
        pipeline = configured(row_settings(params))
        scorer = Scorer.for_rows(pipeline, rows.course.filled[few], rows.weights[few], rows.anomalies)
        if not rows.dynamic:
            return scorer
        views = ViewModels(span).fit(rows.course.values, rows.course.follows, positions, rows.facts.drifting)
        return replace(scorer, views=views)

    final = fit_on(rows.final)

    def held_out(split: folds.Split) -> Looks:
        return (final if split[0] is rows.final else fit_on(split[0])).held_out(rows.course, split[1])

    halves = [
        (rows.normal[train], rows.normal[test[folds.pieces(len(test), _FORECAST_ROWS, folds.FOLDS)]])
        for train, test in (folds.halves(len(rows.normal)) if rows.facts.ordered and not rows.given_splits else [])
    ]
    looks = thread_map(held_out, [*rows.splits, *halves])
    judge = Judge(final, rows.categories, rows.filler, None, rows.pace)
    if final.views is not None:
        scores, depths = zip(*((look.scores, look.depths) for look in looks[: len(rows.splits)]), strict=True)
        blend = Blend(smoothing).fit(np.vstack(scores), np.concatenate(depths))
        judge = replace(judge, blend=blend)
    blended = [judge.blended(look, judge.new_stream()) for look in looks]
    source = "other rows" if rows.splits[0][0] is rows.final else "folds"
    count = len(rows.splits)
    return judge, Backtest.of(blended[:count], source, rows.facts.ordered, blended[count:], bool(rows.facts.drifting))  # type: ignore[arg-type]
