"""Gated scans in DICOM.

`headers` reads the few fields that matter, and `images` makes a slice of each frame. `grouping`
sorts slices into scans, `phases` splits a scan by the vendors' `clues`, `grid` checks that the
phases fill one even grid, and `pixels` decodes on demand. `scans` runs these in turn.
"""
