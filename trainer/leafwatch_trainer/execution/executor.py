"""Gets work on photos done: from the cache where it can, and else on this machine's cores or on a cluster."""

import hashlib
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from pathlib import Path

from leafwatch_trainer.execution.cache import Arrays, code_version, content_hash, open_cache
from leafwatch_trainer.execution.jobs import Job, run_job
from leafwatch_trainer.execution.parallel import map_with_progress


@dataclass
class Executor:
    cluster: str | None = None  # a Dask scheduler's address
    audited: set[Path] = field(default_factory=set)  # those of them that are unusable have been named
    _hashes: dict[Path, str] = field(default_factory=dict)
    _worked_on: set[tuple[str, Path]] = field(default_factory=set)

    @property
    def computed(self) -> Counter[str]:
        """The photos whose results were not in the cache, by the work's description."""
        return Counter(description for description, _ in self._worked_on)

    def hash_of(self, path: Path) -> str:
        if path not in self._hashes:
            self._hashes[path] = content_hash(path)
        return self._hashes[path]

    def results(
        self,
        description: str,
        work: Callable[..., Arrays],
        version: str,
        jobs: Sequence[Job],
        shared: Sequence[Path] = (),
    ) -> Iterator[Arrays | str]:
        """One at a time, in the jobs' order. A text says why the photo cannot be used.

        `version` stands for what is bound in `work`.
        """
        prefix = repr((code_version(), description, version, [self.hash_of(path) for path in shared]))
        keys = [
            hashlib.sha256(repr((prefix, [*map(self.hash_of, job.files)], job.details)).encode()).digest()
            for job in jobs
        ]
        with open_cache() as cache:
            is_due = [not cache.has(key) for key in keys]
            with closing(self._run(description, work, shared, [*compress(jobs, is_due)])) as fresh:
                for job, key, due in zip(jobs, keys, is_due, strict=True):
                    if not due and (stored := cache.get(key)) is not None:
                        yield stored
                        continue
                    result = next(fresh) if due else run_job(work, shared, job)  # another run trimmed the cache
                    if not isinstance(result, str):  # a photo may be readable with more memory, or another library
                        self._worked_on.add((description, job.files[0]))
                        cache.put(key, result)
                    yield result
                next(fresh, None)  # lets the workers end in order

    def _run(
        self, description: str, work: Callable[..., Arrays], shared: Sequence[Path], jobs: list[Job]
    ) -> Generator[Arrays | str, None, None]:
        if jobs and self.cluster:
            from leafwatch_trainer.execution.cluster import map_on_cluster  # Dask is optional

            yield from map_on_cluster(self.cluster, work, shared, jobs, description)
        elif jobs:
            yield from map_with_progress(partial(run_job, work, shared), jobs, description)
