"""From voxels to landmarks and back: detection, tracking, snapping and painting."""
