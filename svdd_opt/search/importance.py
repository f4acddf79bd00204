"""Which parameters mattered, by Optuna's evaluators."""

from collections.abc import Sequence

import optuna
import pandas as pd
from optuna.importance import BaseImportanceEvaluator, MeanDecreaseImpurityImportanceEvaluator
from scipy.stats import rankdata

from svdd_opt.checks import check_count
from svdd_opt.search.journal import Trial
from svdd_opt.search.optuna_bridge import as_optuna_trial, quiet_optuna
from svdd_opt.search.selection import commonest, losses_of
from svdd_opt.search.space import SearchSpace

_MOST_TRIALS = 2000


def importances(
    trials: Sequence[Trial], space: SearchSpace, evaluator: BaseImportanceEvaluator | None = None, loss: int = 0
) -> pd.Series:
    """Each parameter's share in the differences between the trials' losses, the largest first.

    The trials have stored parameters. It takes the successful ones at the most common fidelity.
    """
    done = commonest(trials)
    done = done[:: 1 + len(done) // _MOST_TRIALS]
    losses = [losses_of(trial)[check_count("loss", loss, 0, len(losses_of(trial)) - 1)] for trial in done]
    if len(set(losses)) < 2:
        raise ValueError("Importances need successful trials whose losses differ. Run more trials.")
    # The forests take only parameters that every trial has, so one that is switched off stays in its middle.
    middle = space.to_stored({name: dimension.decode(0.5) for name, dimension in space.items()})
    with quiet_optuna():
        study = optuna.create_study()
        # By rank, since a few very bad trials would otherwise decide.
        ranked = zip(done, rankdata(losses).tolist(), strict=True)
        study.add_trials(as_optuna_trial(space, middle | trial.params, value=rank) for trial, rank in ranked)
        chosen = evaluator or MeanDecreaseImpurityImportanceEvaluator(n_trees=32, seed=0)
        shares = optuna.importance.get_param_importances(study, evaluator=chosen)
    series = pd.Series(shares, name="importance", dtype=float).reindex(list(space), fill_value=0.0)
    return series.sort_values(ascending=False, kind="stable")
