"""The files behind the examples: the pictures they were marked on, and those they are named after.

A study stores references to both, but no names: a file can be named after a patient.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from napari_shapemaps.landmarks import ExampleImage, LandmarkSequence, example_name
from napari_shapemaps.study.references import FileReference, digest, find, refer_to
from napari_shapemaps.wording import counted

Detail = TypeVar("Detail")
References = Mapping[int, tuple[FileReference, Detail]]
"""By example, a reference and what else is stored with it."""


@dataclass(frozen=True, eq=False)
class LostFiles:
    """References that led nowhere on opening. Saving keeps them, for the files may come back."""

    pictures: References[list] = field(default_factory=dict)
    """With `ExampleImage.to_pixels`."""
    names: References[str] = field(default_factory=dict)
    """With the digest of the example's name, in lower case."""

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.pictures:
            notes.append(f"{counted(len(self.pictures), 'picture')} could not be found.")
        if self.names:
            examples = counted(len(self.names), "example")
            notes.append(
                f"The files that gave {examples} a name could not be found, so numbers stand in."
            )
        return [f"{note} Put them back and open the study again." for note in notes]

    def following(self, old: LandmarkSequence | None, new: LandmarkSequence) -> Self:
        """For landmarks whose examples may have been reordered or left out."""
        if old is None or old.example_names == new.example_names:
            return self
        rows = {name: row for row, name in enumerate(new.example_names)}

        def moved(references: References[Detail]) -> References[Detail]:
            by_name = {old.example_names[row]: entry for row, entry in references.items()}
            return {rows[name]: entry for name, entry in by_name.items() if name in rows}

        return replace(self, pictures=moved(self.pictures), names=moved(self.names))

    def named_from(self, landmarks: LandmarkSequence, texts: Iterable[str]) -> LandmarkSequence:
        """The landmarks with those lost names that are among `texts`, with or without a suffix."""
        guesses = {guess for text in texts for guess in (text.strip(), example_name(Path(text)))}
        salts = {reference.salt for reference, _ in self.names.values()}
        known = {digest(guess.casefold(), salt): guess for guess in guesses for salt in salts}
        found = {
            # Marked as a file's name again, so that it is never written out.
            row: reference.start / f"{known[name]}.away"
            for row, (reference, name) in self.names.items()
            if name in known
        }
        return _named_after(landmarks, found)


def file_records(
    landmarks: LandmarkSequence | None, lost: LostFiles, folder: Path
) -> dict[str, list]:
    """The parts "images" and "named_after" of the document of a study in `folder`."""
    if landmarks is None:
        return {"images": [], "named_after": []}
    images = {row: image for row, image in enumerate(landmarks.images) if image}
    files = {row: path for row, path in enumerate(landmarks.named_after) if path}
    to_images = refer_to([image.path for image in images.values()], folder)
    pictures = {
        row: (reference, images[row].to_pixels.tolist())
        for row, reference in zip(images, to_images, strict=True)
    }
    names = {
        row: (reference, digest(landmarks.example_names[row].casefold(), reference.salt))
        for row, reference in zip(files, refer_to([*files.values()], folder), strict=True)
    }

    def records(references: References[Any], key: str) -> list:
        return [
            {key: entry[1], **entry[0].record(folder)} if (entry := references.get(row)) else None
            for row in range(landmarks.n_examples if references else 0)
        ]

    return {
        "images": records({**lost.pictures, **pictures}, "to_pixels"),
        "named_after": records({**names, **lost.names}, "name"),
    }


def with_files_found(
    landmarks: LandmarkSequence, document: Mapping[str, Any], folder: Path
) -> tuple[LandmarkSequence, LostFiles]:
    """The landmarks with the pictures and names that `file_records` refer to, and what is away."""
    pictures, picture_paths = _followed(document["images"], "to_pixels", folder)
    names, name_paths = _followed(document.get("named_after", []), "name", folder)
    images = [
        ExampleImage(picture_paths[row], np.array(pictures[row][1], float).reshape(3, 3))
        if row in picture_paths
        else None
        for row in range(len(document["images"]))
    ]
    return _named_after(replace(landmarks, images=images), name_paths), LostFiles(
        {row: entry for row, entry in pictures.items() if row not in picture_paths},
        {row: entry for row, entry in names.items() if row not in name_paths},
    )


def _followed(records: list, key: str, folder: Path) -> tuple[References[Any], dict[int, Path]]:
    entries = {
        row: (FileReference.from_record(record, folder), record[key])
        for row, record in enumerate(records)
        if record
    }
    paths = find([reference for reference, _ in entries.values()])
    return entries, {row: path for row, path in zip(entries, paths, strict=True) if path}


def _named_after(landmarks: LandmarkSequence, files: Mapping[int, Path]) -> LandmarkSequence:
    if not files:
        return landmarks
    names = list(landmarks.example_names)
    named_after = list(landmarks.named_after or [None] * landmarks.n_examples)
    for row, path in files.items():
        names[row], named_after[row] = example_name(path), path
    return replace(landmarks, example_names=names, named_after=named_after)
