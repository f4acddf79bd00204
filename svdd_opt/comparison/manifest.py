"""comparison.json: the experiment, what it ran on, and its scores."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from svdd_opt.checks import listed
from svdd_opt.comparison.experiment import Experiment, parse_experiment, with_files
from svdd_opt.comparison.own import Own
from svdd_opt.comparison.plan import Plan
from svdd_opt.comparison.scores import Scores
from svdd_opt.comparison.tasks import TASK_KEYS, UNTUNED, Job, Task, scored_jobs, strays, tasks
from svdd_opt.files import StrPath, absolute_from, read_versioned, relative_to, write_versioned
from svdd_opt.search import Mismatch
from svdd_opt.search.fingerprint import Json, library_versions
from svdd_opt.search.optimizers import optimizer_names

MANIFEST = "comparison.json"
FORMAT = "svdd_opt comparison"
FORMAT_VERSION = 2


@dataclass(frozen=True)
class Manifest:
    folder: Path
    experiment: Experiment
    hashes: dict[str, str]  # of each data set
    libraries: dict[str, str]
    scores: list[Scores] | None  # a row per study and untuned model; None until the run has finished
    own: dict[str, list[str]]  # the names of what Python supplied
    left_out: list[str]  # stored studies of earlier runs that the experiment no longer asks for
    first_version: int  # of the format, when the comparison began
    version: int

    def scores_by_study(self) -> dict[Job, Scores]:
        """Exactly one row for each study and untuned model of the experiment."""
        path, remedy = self.folder / MANIFEST, "Run compare again to restore them."
        if self.scores is None:
            raise ValueError(
                f"The comparison in {self.folder} has not finished. Run the same compare command to resume it."
            )
        try:
            jobs = [Job(Task(*(row[key] for key in TASK_KEYS)), row["optimizer"]) for row in self.scores]
            counts = Counter(jobs)
            if not all(isinstance(row["trials"], int) and isinstance(row["params"], dict) for row in self.scores):
                raise TypeError
        except (KeyError, TypeError):
            raise ValueError(f"The scores in {path} are damaged. {remedy}") from None
        wanted = dict.fromkeys(job for task in tasks(self.experiment) for job in scored_jobs(self.experiment, task))
        for job in wanted | counts:
            if counts[job] != (job in wanted):
                should = "one" if job in wanted else "none, since the experiment has no such study"
                raise Mismatch(f"The scores in {path} have {counts[job]} row(s) for {job}, and need {should}. {remedy}")
        return dict(zip(jobs, self.scores, strict=True))

    def plan(self, own: Own, data: StrPath | None = None) -> Plan:
        """The experiment with its data, which must be as recorded. `data` is their new folder, or the one file."""
        own.require(self.own)
        experiment = self.experiment if data is None else _moved(self.experiment, Path(data))
        for spec in experiment.datasets:
            for name in filter(None, (spec.file, spec.test_file)):
                if not Path(name).exists() and not set(name) & set("*?["):
                    raise ValueError(
                        f"There is no data file {name}. Say where the data files are now with --data (data= in Python)."
                    )
        needed = {section: {name: getattr(own, section)[name] for name in names} for section, names in self.own.items()}
        plan = Plan(experiment, replace(Own(), **needed), self.first_version == 1)
        plan.check_data(self.hashes)
        return plan


def _moved(experiment: Experiment, place: Path) -> Experiment:
    names = {name for spec in experiment.datasets for name in (spec.file, spec.test_file) if name}
    if place.is_file() and len(names) == 1:
        return with_files(experiment, lambda _: str(place))
    if not place.is_dir():
        files = listed(sorted(Path(name).name for name in names)) or "none"
        raise ValueError(f"{place} is no folder. Give the folder that holds the comparison's data files ({files}).")

    def find(name: str) -> str:
        # The longest end of the old path that is there, since files in different folders may share a name.
        parts = Path(name).parts
        found = (place.joinpath(*parts[start:]) for start in range(1, len(parts)))
        return str(next((path for path in found if path.exists()), name))

    return with_files(experiment, find)


def write_manifest(folder: Path, plan: Plan, scores: list[Scores] | None) -> None:
    content = {
        "experiment": with_files(plan.experiment, lambda name: relative_to(folder, name)).model_dump(),
        "hashes": plan.hashes(),
        "libraries": library_versions(),
        "own": plan.own.names,
        "left_out": strays(plan.experiment, folder),
        "first_version": 1 if plan.began_in_version_1 else FORMAT_VERSION,
        "scores": scores,
    }
    write_versioned(folder / MANIFEST, FORMAT, FORMAT_VERSION, content)


def _from_version_1(content: dict[str, Json]) -> None:
    """Change the content in place. Its scores lack the winners' figures until `compare` runs again."""
    experiment = content["experiment"]
    names = [spec["name"] for spec in experiment["optimizers"] if spec["name"] not in optimizer_names()]
    content |= {"own": {"optimizers": names}, "left_out": [], "first_version": 1}
    for row in content["scores"] or ():
        ended = "budget" if row["trials"] == experiment["budget"] else "time_limit"
        row["ended"] = None if row["optimizer"] == UNTUNED else ended


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    content = read_versioned(path, FORMAT, FORMAT_VERSION, ["experiment", "hashes", "libraries", "scores"])
    try:
        if content["version"] == 1:
            _from_version_1(content)
        own = {section: list(content["own"].get(section, ())) for section in Own().names}
        facts = dict(content["hashes"]), dict(content["libraries"]), content["scores"], own, list(content["left_out"])
        versions = content["first_version"], content["version"]
    except (KeyError, TypeError, AttributeError, ValueError):
        raise ValueError(f"{path} is damaged. Restore it from a copy.") from None
    experiment = parse_experiment(content["experiment"], str(path), own)
    located = with_files(experiment, lambda name: absolute_from(folder, name, content.get("made_in")))
    return Manifest(folder, located, *facts, *versions)
