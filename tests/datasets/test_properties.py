"""What holds of a dataset after any history of writes and crashes."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from unlens.datasets.index import Entry
from unlens.datasets.inspection import verify
from unlens.datasets.manifest import SPLITS, Manifest, Stream
from unlens.datasets.store import Dataset
from unlens.datasets.writer import DatasetWriter, create_dataset
from unlens.frame import Frame

STREAMS = {role: Stream(role=role, shape=(2, 3), bit_depth=8) for role in ("lensless", "truth")}
steps = st.tuples(
    st.sampled_from(["take", "take", "withdraw", "crash"]),
    st.sampled_from([0, 1, 2, 999, 1000, 5000]),
    st.sampled_from(SPLITS),
    st.text(max_size=8),
    st.integers(0, 255),
)


@given(st.lists(steps, min_size=3, max_size=12))
def test_each_id_has_its_last_whole_sample_in_one_split(tmp_path_factory, history):
    folder, expected = tmp_path_factory.mktemp("set"), {}
    create_dataset(folder, Manifest(origin="test", streams=STREAMS), {})
    for action, sample, split, source, level in history:
        with DatasetWriter(folder, durable=False) as dataset:
            entry = Entry(id=sample, split=split, source=source)
            if action == "take":
                frame = Frame(np.full((2, 3), level, np.uint8), 8)
                dataset.append(entry, dict.fromkeys(STREAMS, frame))
                expected[sample] = split, source, level
            elif action == "withdraw":
                dataset.withdraw([sample], source)
                expected.pop(sample, None)
            else:
                line = entry.model_dump_json().encode()
                with dataset.index.path.open("ab") as file:
                    file.write(line[: level % len(line)])
    dataset = Dataset(folder)
    found = {
        sample: (split, entry.source, dataset.frame(entry, "truth").pixels[0, 0])
        for split in SPLITS
        for sample in dataset.index.ids(split)
        for entry in [dataset.index[sample]]
    }
    assert found == expected
    assert verify(folder) == (len(expected), [], [], [])
