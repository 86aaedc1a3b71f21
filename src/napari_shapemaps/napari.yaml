name: napari-shapemaps
