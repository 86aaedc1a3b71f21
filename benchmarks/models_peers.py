"""The peers' side of models.py, which runs it in an environment that has them.

python models_peers.py JOB DATA.npz RESULT.npz
"""

import sys
import time

import numpy as np


def ktch(coords):
    from ktch.landmark import GeneralizedProcrustesAnalysis

    analysis = GeneralizedProcrustesAnalysis(n_dim=coords.shape[2])
    return lambda: analysis.fit_transform(coords.reshape(len(coords), -1)).reshape(coords.shape)


def menpo(coords):
    from menpo.shape import PointCloud
    from menpo.transform import GeneralizedProcrustesAnalysis

    clouds = [PointCloud(shape) for shape in coords]
    return lambda: [
        transform.aligned_source().points
        for transform in GeneralizedProcrustesAnalysis(clouds).transforms
    ]


def morphops(coords):
    from morphops import gpa

    return lambda: gpa(coords.copy(), no_reflect=True)["aligned"]


def menpo_appearance(coords, images, spacing):
    """Align, warp to the mean shape, normalise, and fit shape, texture and combined models."""
    from menpo.image import BooleanImage, Image
    from menpo.model import PCAVectorModel
    from menpo.shape import PointCloud
    from menpo.transform import PiecewiseAffine

    pictures = [Image(np.moveaxis(image, -1, 0).astype(np.float32)) for image in images]
    align = menpo(coords[..., ::-1])

    def fit():
        aligned = np.array(align())
        mean = aligned.mean(0) / spacing
        reference = PointCloud(mean - mean.min(0) + 1)
        mask = BooleanImage.init_blank(np.ceil(reference.range()) + 3)
        mask = mask.constrain_to_pointcloud(reference)
        warp = PiecewiseAffine(reference, reference)  # keeps each pixel's triangle between images
        textures = []
        for picture, shape in zip(pictures, coords, strict=True):
            warp.set_target(PointCloud(shape[:, ::-1]))
            texture = picture.warp_to_mask(mask, warp, warp_landmarks=False).as_vector()
            textures.append((texture - texture.mean()) / texture.std())
        vectors = aligned.reshape(len(aligned), -1), np.array(textures)
        models = [PCAVectorModel(data, inplace=False) for data in vectors]
        scores = [
            model.project_vectors(data) / np.sqrt(model.variance())
            for model, data in zip(models, vectors, strict=True)
        ]
        return PCAVectorModel(np.hstack(scores)).eigenvalues_ratio()

    return fit


def timed(job):
    """The least CPU time of a few runs, and the result."""
    times = []
    while len(times) < 50 and sum(times) < 3:
        start = time.process_time()
        result = job()
        times.append(time.process_time() - start)
    return min(times), result


if __name__ == "__main__":
    name, source, target = sys.argv[1:]
    jobs = {job.__name__: job for job in (ktch, menpo, morphops, menpo_appearance)}
    seconds, result = timed(jobs[name](**np.load(source)))
    np.savez(target, seconds=seconds, result=result)
