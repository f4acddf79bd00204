"""svdd-opt export"""

import shlex
from argparse import Namespace

from svdd_opt.cli.terminal import say
from svdd_opt.search.export import export_to_optuna


def run(options: Namespace) -> None:
    names = export_to_optuna(options.folder, options.optuna)
    address = "URL" if "@" in options.optuna else shlex.quote(options.optuna)  # it may hold a password
    say(f"Exported {len(names):,} study(s). To browse them: pip install optuna-dashboard && optuna-dashboard {address}")
