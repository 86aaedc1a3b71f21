"""One module for each volume format. `table` lists them; all read their voxels on demand."""
