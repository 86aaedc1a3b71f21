"""Until the docks have moved to `charts`."""

from napari_shapemaps.report.charts import (  # noqa: F401
    draw_confusion,
    draw_curves,
    draw_description_lengths,
    draw_eigenvalues,
    draw_markov_matrix,
)
