"""One module for each volume format. `file_formats` lists them; all read their voxels on demand."""
