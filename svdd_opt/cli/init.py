"""svdd-opt init"""

import shlex
from argparse import Namespace
from pathlib import Path

from svdd_opt.cli.terminal import say
from svdd_opt.files import write_bytes


def run(options: Namespace) -> None:
    for template in sorted(Path(__file__).with_name("templates").glob("*.toml")):
        target = options.folder / template.name
        if target.exists():
            say(f"Kept  {target}, which is already there")
        else:
            write_bytes(target, template.read_bytes())
            say(f"Wrote {target}")
    say(f"Next: svdd-opt compare {shlex.quote(str(options.folder / 'quickstart.toml'))}")
