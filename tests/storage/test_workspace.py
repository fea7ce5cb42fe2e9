import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from mtbayes.settings import Settings
from mtbayes.storage.datasets import DATASETS, Dataset
from mtbayes.storage.workspace import Storage, Workspace
from mtbayes.tables.table import Table


def test_callers_that_arrive_together_share_one_read(tmp_path):
    storage, name, reads = Storage(Settings(data_dir=tmp_path, store_url=None)), "a" * 32, []
    Workspace(storage, "someone").save(DATASETS, name, Dataset({}, Table(np.eye(3))))

    def slowly(archive):
        reads.append(archive)
        time.sleep(0.05)
        return DATASETS.from_archive(archive)

    kind = replace(DATASETS, from_archive=slowly)
    with ThreadPoolExecutor(8) as threads:
        loaded = list(threads.map(lambda _: Workspace(storage, "someone").load(kind, name), range(8)))
    assert len(reads) == 1
    assert all(one is loaded[0] for one in loaded)
