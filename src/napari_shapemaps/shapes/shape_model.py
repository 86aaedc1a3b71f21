"""The statistical shape model: generalised Procrustes, then PCA in the tangent space."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from napari_shapemaps.errors import InputError
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.progress import Progress, part, silent
from napari_shapemaps.shapes.completion import complete_alignment, complete_shapes
from napari_shapemaps.shapes.matching import matched_coords
from napari_shapemaps.shapes.mirrors import mirrored_examples, mirrors_of, reflected
from napari_shapemaps.shapes.pca import Components, principal_components
from napari_shapemaps.shapes.procrustes import align, centroid_size, fit_similarity
from napari_shapemaps.wording import listed

if TYPE_CHECKING:
    import pandas as pd

Tangent = Literal["orthogonal", "scaled"]

FALSE_ALARMS = 0.05
"""The chance that any example of a clean Gaussian sample is called unusual."""


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """shape = mean + scores · modes, in data units, lying where the first example lies."""

    components: Components
    consensus: np.ndarray
    """(landmark, d): the Procrustes mean, at which the tangent plane touches."""
    landmarks: LandmarkSequence
    """The landmarks and examples that were modelled, as given."""
    members: np.ndarray
    """Index of each modelled landmark among all that were given."""
    examples: np.ndarray
    """Index of each modelled example among all that were given."""
    sizes: np.ndarray
    """Centroid size of each example."""
    scale: bool
    tangent: Tangent
    notes: Sequence[str] = ()
    reflected: Sequence[int] = ()
    """Which of the modelled examples were mirror images of the others, and were reflected."""

    @property
    def mean(self) -> np.ndarray:
        """(landmark, d)"""
        return self.reconstruct([])

    @property
    def modes(self) -> np.ndarray:
        """(mode, landmark, d), each of unit length."""
        return self.components.axes.reshape(-1, *self.mean.shape)

    @property
    def variances(self) -> np.ndarray:
        return self.components.variances

    @property
    def variance_ratio(self) -> np.ndarray:
        return self.components.variance_ratio

    @property
    def scores(self) -> np.ndarray:
        """(example, mode)"""
        return self.components.scores

    @property
    def aligned(self) -> np.ndarray:
        """(example, landmark, d): the examples in the tangent space, with gaps estimated."""
        return self.reconstruct(self.scores)

    @property
    def landmark_covariances(self) -> np.ndarray:
        """(landmark, d, d): how each aligned landmark scatters."""
        return np.einsum("k,kmi,kmj->mij", self.variances, self.modes, self.modes)

    @property
    def mirrored(self) -> np.ndarray:
        """True for each example that was reflected to match the others."""
        return np.isin(np.arange(len(self.examples)), self.reflected)

    @property
    def unusual(self) -> np.ndarray:
        """True for each example that lies too far along the main modes, or too far off them."""
        return _unusual(self.scores, self.modes_for(0.95))

    @property
    def summary(self) -> str:
        return (
            f"{self.modes_for(0.95)} of {len(self.variances)} modes explain 95% of the variance "
            f"of {len(self.members):,} landmarks in {len(self.examples):,} examples"
        )

    def modes_for(self, share: float) -> int:
        """How many modes it takes to explain a share of the variance.

        Parameters
        ----------
        share
            From 0 to 1.

        Returns
        -------
        int
            The fewest that do.
        """
        return self.components.modes_for(share)

    def completed(self, landmarks: LandmarkSequence) -> np.ndarray:
        """Estimate the gaps of some examples.

        Parameters
        ----------
        landmarks
            Matched to the modelled ones by name.

        Returns
        -------
        numpy.ndarray
            (example, landmark, d): the modelled landmarks, where the examples lie.
        """
        coords = matched_coords(landmarks, self.landmarks)
        shapeless = np.flatnonzero(centroid_size(coords) == 0)
        if len(shapeless):
            name = landmarks.example_names[shapeless[0]]
            raise InputError(f"Example {name} has no two landmarks apart, so it has no shape.")
        if np.isnan(coords).any():
            mirrors = self._mirrors(coords)
            whole, _ = complete_shapes(self.components, reflected(coords, mirrors), self.scale)
            coords = reflected(whole, mirrors)
        return coords

    def _mirrors(self, coords: np.ndarray) -> np.ndarray:
        """A model that was made of both hands takes both."""
        return mirrors_of(coords, self.consensus) if self.reflected else np.zeros(len(coords), bool)

    def project(self, landmarks: LandmarkSequence, modes: int | None = None) -> np.ndarray:
        """Score examples on the modes.

        Parameters
        ----------
        landmarks
            In any pose, with or without gaps.
        modes
            How many of the first modes. By default all.

        Returns
        -------
        numpy.ndarray
            (example, mode)
        """
        coords = self.completed(landmarks)
        coords = reflected(coords, self._mirrors(coords))
        vectors = _tangent_vectors(coords, self.consensus, self.scale, self.tangent)
        return self.components.project(vectors, modes)

    def reconstruct(self, scores: ArrayLike) -> np.ndarray:
        """Turn scores back into shapes.

        Parameters
        ----------
        scores
            (..., mode), on the first modes.

        Returns
        -------
        numpy.ndarray
            (..., landmark, d)
        """
        vectors = self.components.reconstruct(scores)
        return vectors.reshape(*vectors.shape[:-1], *self.landmarks.coords.shape[1:])

    def shape_at(self, deviations: ArrayLike) -> np.ndarray:
        """The shape at a place along the modes.

        Parameters
        ----------
        deviations
            Standard deviations along each of the first modes.

        Returns
        -------
        numpy.ndarray
            (landmark, d)
        """
        return self.reconstruct(self.components.scores_at(deviations))

    def sample(self, count: int, seed: int = 0, modes: int | None = None) -> LandmarkSequence:
        """Draw synthetic examples from the model's Gaussian.

        Parameters
        ----------
        count
            How many.
        seed
            Of the random draws.
        modes
            How many of the first modes vary. By default all.

        Returns
        -------
        LandmarkSequence
            The examples, as specimens.
        """
        draws = np.random.default_rng(seed).normal(size=(count, len(self.variances[:modes])))
        known = self.landmarks
        return LandmarkSequence(
            self.shape_at(draws), known.names, known.units, known.labels, ordering="specimens"
        )

    def table(self) -> "pd.DataFrame":
        """The examples and their scores.

        Returns
        -------
        pandas.DataFrame
            Name, centroid size, whether it is unusual or was mirrored, and each mode.
        """
        import pandas as pd

        columns = {
            "example": self.landmarks.example_names,
            "centroid_size": self.sizes,
            "unusual": self.unusual,
            **({"mirrored": self.mirrored} if self.reflected else {}),
        }
        scores = {f"mode_{mode}": score for mode, score in enumerate(self.scores.T, 1)}
        return pd.DataFrame(columns | scores)


def fit_shape_model(
    landmarks: LandmarkSequence,
    members: ArrayLike | None = None,
    *,
    scale: bool = True,
    tangent: Tangent = "orthogonal",
    unmirror: bool = True,
    progress: Progress = silent,
) -> ShapeModel:
    """Find the modes in which shape varies. Gaps are estimated from the other examples.

    Parameters
    ----------
    landmarks
        At least two examples.
    members
        Indices or a mask of the landmarks to model, such as one segment. By default all.
    scale
        Take size out. Otherwise it stays in the model.
    tangent
        Each aligned shape is dropped at right angles onto the plane that touches the mean
        ("orthogonal"), or stretched until it meets that plane ("scaled").
    unmirror
        Reflect the examples that are mirror images of the rest, such as left bones among right
        ones. Otherwise their side becomes the first mode.
    progress
        Called with the share done and the step.

    Returns
    -------
    ShapeModel
        Its `notes` say what was left out, estimated or reflected.
    """
    if tangent not in ("orthogonal", "scaled"):
        raise InputError(f"The tangent must be 'orthogonal' or 'scaled', not {tangent!r}.")
    columns, rows, notes = _usable(landmarks, members)
    used = landmarks.select(columns, rows)
    progress(0.0, "Aligning")
    mirrors = mirrored_examples(used.coords) & (used.ordering != "cycle")
    if mirrors.any():
        fate = "were reflected to match the others" if unmirror else "were left as they are"
        notes.append(f"Mirror images {fate} ({mirrors.sum()}): {_numbers(rows[mirrors])}.")
    mirrors &= unmirror
    alignment = align(replace(used, coords=reflected(used.coords, mirrors)), scale=scale)
    sizes = alignment.sizes
    if used.missing.any():
        notes.append(f"{used.missing.sum():,} missing positions were estimated by the model.")
        filled = complete_alignment(alignment, part(progress, 0.1, 0.9))
        sizes = centroid_size(filled) / alignment.transforms.scale
        alignment = align(LandmarkSequence(filled), scale=scale)
    progress(0.9, "Finding modes")
    components = principal_components(
        _tangent_vectors(alignment.coords, alignment.mean, scale, tangent)
    )
    if len(components.axes) == 0:
        raise InputError("All examples have the same shape, so there is no variation to model.")
    facts = tuple(notes), tuple(np.flatnonzero(mirrors).tolist())
    return ShapeModel(
        components, alignment.mean, used, columns, rows, sizes, scale, tangent, *facts
    )


def _usable(
    landmarks: LandmarkSequence, members: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The landmarks and examples that can be modelled, with notes on those that cannot."""
    asked = np.arange(landmarks.n_landmarks)
    if members is not None:
        try:
            asked = np.unique(asked[np.asarray(members)]) if np.size(members) else asked[:0]
        except IndexError as error:
            raise InputError(
                f"Members must be indices or a mask of the {len(asked)} landmarks."
            ) from error
    seen = ~landmarks.missing[:, asked]
    has_shape = centroid_size(landmarks.coords[:, asked]) > 0
    enough = has_shape & (seen.sum(1) >= min(3, seen.any(0).sum()))
    columns, rows = asked[seen[enough].any(0)], np.flatnonzero(enough)
    if len(rows) < 2 or len(columns) < 2:
        raise InputError(
            "A shape model needs at least 2 examples that each show 3 landmarks apart; "
            f"{len(rows)} of {landmarks.n_examples} do."
        )
    notes = []
    if unseen := [landmarks.names[i] for i in np.setdiff1d(asked, columns).tolist()]:
        notes.append(f"Left out landmarks that are never seen ({len(unseen)}): {listed(unseen, 5)}")
    if len(few := np.flatnonzero(~enough)):
        notes.append(f"Left out examples with too few landmarks ({len(few)}): {_numbers(few)}")
    return columns, rows, notes


def _numbers(examples: np.ndarray) -> str:
    """Notes are saved and exported, so they leave out names, which can come from files."""
    return "number " + listed([str(row + 1) for row in examples], 10)


def _tangent_vectors(
    coords: np.ndarray, mean: np.ndarray, scale: bool, tangent: Tangent
) -> np.ndarray:
    """Examples turned onto the mean and brought into the tangent plane there, as (n, m * d)."""
    centre = mean.mean(0)
    pole = (mean - centre).ravel()
    vectors = fit_similarity(coords, mean - centre, scale=False).apply(coords)
    vectors = vectors.reshape(len(coords), -1)
    if scale:
        vectors *= np.linalg.norm(pole) / np.linalg.norm(vectors, axis=1, keepdims=True)
        cosines = (vectors @ pole / (pole @ pole))[:, None]
        vectors = vectors / cosines if tangent == "scaled" else vectors + (1 - cosines) * pole
    return vectors + np.tile(centre, len(mean))


def _unusual(scores: np.ndarray, main: int) -> np.ndarray:
    count = len(scores)
    if count < 5:
        return np.zeros(count, dtype=bool)
    chance = FALSE_ALARMS / 2 / count
    main = min(main, (count - 1) // 3)
    # Mahalanobis distances of fitted examples follow a beta law (Wilks 1963).
    leverage = (scores[:, :main] ** 2 / (scores[:, :main] ** 2).sum(0)).sum(1) * count / (count - 1)
    along = special.betaincc(main / 2, (count - main - 1) / 2, leverage.clip(0, 1)) < chance
    # The squared distance off them is near a chi-squared law with the same three moments.
    squares = scores[:, main:] ** 2
    if squares.size == 0:
        return along
    first, second, third = ((squares.mean(0) ** power).sum() for power in (1, 2, 3))
    freedom = second**3 / third**2
    limit = first + (special.chdtri(freedom, chance) - freedom) * np.sqrt(second / freedom)
    return along | (squares.sum(1) > limit)
