"""Between voxels and landmarks: detection, tracking and painting."""
