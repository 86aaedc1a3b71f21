"""Gated scans in DICOM.

`headers` reads the few fields that matter, `images` makes a slice of each frame, and `copies` drops
those that are there twice. `grouping` sorts slices into `series`, and those by their
`acquisitions`. `phases` splits one series by the vendors' `clues`, or else by `ranking`, and
`phase_series` joins several. `grid` checks that the phases fill one even grid, and `pixels` decodes
on demand. `purposes` tells which scan is meant, and `scans` runs these in turn.
`seg` reads a segmentation.
"""
