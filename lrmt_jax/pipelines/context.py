"""What a pipeline is given."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from lrmt_jax.data.folder import CorpusFiles
from lrmt_jax.pipelines import resuming
from lrmt_jax.storage.files import write_json
from lrmt_jax.storage.journal import Journal
from lrmt_jax.storage.remote import LISTING
from lrmt_jax.storage.run_folder import stage, write_record
from lrmt_jax.storage.saved_model import SavedModel


@dataclasses.dataclass(frozen=True)
class Run:
    """A claimed folder, whose settings and data are known to agree with any earlier command's."""

    config: ConfigDict
    folder: Path
    corpus: CorpusFiles
    data: dict[str, str]  # each part's fingerprint
    parent: SavedModel | None
    request: dict[str, Any]  # the settings that the first command changed
    begun: bool  # whether an earlier command has committed
    until: str  # the stage to stop after
    journal: Journal
    launch: Callable[[ConfigDict, Path, str], dict[str, Any] | None]  # `lrmt_jax.run`, for runs within this one

    def commit(self) -> None:
        """Up to here, a mistake can be mended in the same folder. From here on, the folder belongs to this run."""
        for stale in ("results.json", "report.html", "dev.hyp", "test.hyp", LISTING):
            (self.folder / stale).unlink(missing_ok=True)
        write_json(self.folder / "config.json", self.config.to_dict())
        write_record(self.folder, request=self.request, data=self.data)
        self.journal.mark_time()

    def deadline(self, name: str, share: float) -> float | None:
        """The minute on the run's clock by which a stage has had its share of what is left. It is decided once."""
        if not (minutes := self.config.minutes):
            return None
        now = self.journal.seconds() / 60
        return stage(self.folder / name / "deadline", minutes, lambda _: now + share * max(minutes - now, 0))

    def within(self, name: str, config: ConfigDict) -> "Run":
        """A run in a subfolder, with this one's data and clock: its `minutes` are a deadline."""
        folder = self.folder / name
        folder.mkdir(parents=True, exist_ok=True)
        request, journal = resuming.request(config), self.journal.within(folder)
        return Run(config, folder, self.corpus, self.data, None, request, False, "evaluate", journal, self.launch)
