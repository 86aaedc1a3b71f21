"""Gated scans in DICOM.

`headers` reads the few fields that matter, `images` makes a slice of each frame, and `copies` drops
those that are there twice. `grouping` sorts slices into scans, each from one of the `acquisitions`.
`phases` splits a series by the vendors' `clues`, or else by `ranking`. `grid` checks that the
phases fill one even grid, and `pixels` decodes on demand. `scans` runs these in turn.
"""
